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
    """Processes differ widely, so each run looks many times before its budget ends."""
    old, new, noise = Body(6e6), Body(6.3e6), Noise(process_bias=0.03)
    found = [
        compare(old, new, noise, seed, 0.1, Question(threshold=0), budget=4)[0].comparisons[0]
        for seed in range(60)
    ]
    assert sum(holds(each.ratio, 1.05) for each in found) >= 56
    # Each of these looked and stopped before its budget ended, so it may have spent only a part of the 5%.
    stopped_early = [each for each in found if each.verdict == "slower" and len(each.ratios) < 20]
    assert stopped_early and all(each.confidence > 0.995 for each in stopped_early)
