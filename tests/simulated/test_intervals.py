"""Hundreds of seeded runs for each kind of noise, through the real scheduler and analysis."""

import pytest
from simulated.host import Body
from simulated.jobs import compare, run
from simulated.noise import KINDS, Noise

from cyclebench.api.comparisons import Question

RUNS = 200
LOOP = Body(1_500_000)


def holds(figure, truth):
    return figure.low is not None and figure.low <= truth <= figure.high


@pytest.mark.parametrize("kind", KINDS)
def test_a_figures_interval_holds_the_true_cost(kind):
    figures = [run(LOOP, KINDS[kind], seed, budget=0.25)[0].cycles for seed in range(RUNS)]
    assert sum(holds(each, LOOP.cycles) for each in figures) >= 0.93 * RUNS
    assert sorted(abs(each.value / LOOP.cycles - 1) for each in figures)[RUNS // 4] < 0.01


@pytest.mark.parametrize("kind", KINDS)
def test_identical_code_is_called_different_once_in_a_hundred_at_most(kind):
    found = [
        compare(LOOP, LOOP, KINDS[kind], seed, 0.005, budget=0.22)[0].comparisons[0] for seed in range(RUNS)
    ]
    assert sum(holds(each.ratio, 1) for each in found) >= 0.93 * RUNS
    assert sum(each.verdict in ("slower", "faster") for each in found) <= RUNS / 100


def test_stopping_early_is_paid_for():
    """A clear change stops at its first look. With none, a comparison looks a dozen times before its budget ends."""
    old, noise = Body(6e6), Noise(process_bias=0.01)
    (early,) = compare(old, Body(12e6), noise, budget=8)[0].comparisons
    (late,) = compare(old, old, noise, question=Question(threshold=0), budget=8)[0].comparisons
    assert (early.verdict, late.verdict) == ("slower", "unresolved")
    assert 1 - early.confidence < 0.05 / 10 and 1 - late.confidence < 0.05 * 0.6
