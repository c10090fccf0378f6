"""Hundreds of seeded runs for each kind of noise, through the real scheduler and analysis."""

from statistics import median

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
    # On Zen 3 no call this long escapes interruptions, and it loses 2% more to them than the idle loop does.
    most = 0.02 if kind == "zen 3" else 0.01
    assert sorted(abs(each.value / LOOP.cycles - 1) for each in figures)[RUNS // 4] < most


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow
def test_identical_code_is_called_different_once_in_a_hundred_at_most(kind):
    found = [
        compare(LOOP, LOOP, KINDS[kind], seed, 0.005, budget=0.22)[0].comparisons[0] for seed in range(RUNS)
    ]
    assert sum(holds(each.ratio, 1) for each in found) >= 0.93 * RUNS
    assert sum(each.verdict in ("slower", "faster") for each in found) <= RUNS / 100


def width(figure):
    return (figure.high - figure.low) / figure.value


def test_an_interval_is_that_of_the_workers_values_and_its_listed_allowances():
    for seed in range(5):
        benchmark, _ = run(LOOP, Noise(process_bias=0.01), seed)
        for name in ("ns", "cycles"):
            figure, allowed = getattr(benchmark, name), benchmark.allowances[name]
            values = [each.values[name] for each in benchmark.samples]
            statistical = (
                figure.low + sum(each.below for each in allowed),
                figure.high - sum(each.above for each in allowed),
            )
            assert statistical == pytest.approx(scipy.stats.quantile_test(values).confidence_interval())


@pytest.mark.parametrize(
    ("body", "kind", "widest"),
    [
        (Body(3200), "zen 3", 0.00125),
        (Body(3200), "interrupts", 0.0009),
        (LOOP, "process bias", 0.018),
        (Body(570_000, 10, 285_000), "interrupts", 0.043),
        (Body(60e6, is_command=True), "interrupts", 0.113),
    ],
)
def test_a_figures_interval_holds_the_truth_and_is_no_wider_than_it_must_be(body, kind, widest):
    """Each bound is about a tenth above the median width, so that widening is not a free mend."""
    figures = [run(body, KINDS[kind], seed)[0].cycles for seed in range(20)]
    assert sum(holds(each, body.mean_cycles) for each in figures) >= 17
    assert median(map(width, figures)) < widest


def test_a_ratios_interval_is_students_at_the_confidence_that_it_states():
    for seed in range(5):
        result, _ = compare(LOOP, Body(1.2 * LOOP.cycles), Noise(process_bias=0.01), seed, budget=1)
        (comparison,) = result.comparisons
        low, high = scipy.stats.ttest_1samp(comparison.ratios, 0).confidence_interval(comparison.confidence)
        assert comparison.ratio.high - comparison.ratio.low == pytest.approx(high - low, rel=0.05)


@pytest.mark.parametrize("kind", ["skylake idle", "busy sibling", "process bias", "zen 3"])
@pytest.mark.parametrize("trials", [None, 2000])
def test_a_ratio_is_that_of_its_columns(kind, trials):
    for seed in range(3):
        new = Body(0.97 * LOOP.cycles, 10, LOOP.cycles, feels_sibling=False)
        result, _ = compare(LOOP, new, KINDS[kind], seed, budget=1, trials=trials)
        before, after = (each.ns.value for each in result.benchmarks)
        assert result.comparisons[0].ratio.value == pytest.approx(after / before, rel=1e-6)


def test_stopping_early_is_paid_for():
    """A clear change stops at its first look, which leaves most of the 5% for those that could have followed."""
    (comparison,) = compare(Body(6e6), Body(12e6), Noise(process_bias=0.01), budget=8)[0].comparisons
    assert comparison.verdict == "slower" and 1 - comparison.confidence < 0.05 / 10
    assert comparison.ratio.high / comparison.ratio.low > plain_width(comparison.ratios) ** 1.3


def plain_width(ratios):
    low, high = scipy.stats.ttest_1samp(ratios, 0).confidence_interval()
    return high / low
