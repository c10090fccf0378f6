"""Hundreds of seeded runs for each kind of noise, through the real scheduler and analysis."""

import pytest
import scipy.stats
from simulated.host import Body
from simulated.jobs import compare, run
from simulated.noise import KINDS, Noise

RUNS = 200
LOOP = Body(1_500_000)


def holds(figure, truth):
    return figure.low is not None and figure.low <= truth <= figure.high


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow
def test_a_figures_interval_holds_the_true_cost(kind):
    figures = [run(LOOP, KINDS[kind], seed, budget=0.25)[0].cycles for seed in range(RUNS)]
    assert sum(holds(each, LOOP.cycles) for each in figures) >= 0.93 * RUNS
    assert sorted(abs(each.value / LOOP.cycles - 1) for each in figures)[RUNS // 4] < 0.01


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow
def test_identical_code_is_called_different_once_in_a_hundred_at_most(kind):
    found = [
        compare(LOOP, LOOP, KINDS[kind], seed, 0.005, budget=0.22)[0].comparisons[0] for seed in range(RUNS)
    ]
    assert sum(holds(each.ratio, 1) for each in found) >= 0.93 * RUNS
    assert sum(each.verdict in ("slower", "faster") for each in found) <= RUNS / 100


def test_stopping_early_is_paid_for():
    """A clear change stops at its first look, which leaves most of the 5% for those that could have followed."""
    (comparison,) = compare(Body(6e6), Body(12e6), Noise(process_bias=0.01), budget=8)[0].comparisons
    assert comparison.verdict == "slower" and 1 - comparison.confidence < 0.05 / 10
    assert comparison.ratio.high / comparison.ratio.low > plain_width(comparison.ratios) ** 1.3


def plain_width(ratios):
    low, high = scipy.stats.ttest_1samp(ratios, 0).confidence_interval()
    return high / low
