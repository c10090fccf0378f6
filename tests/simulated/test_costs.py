"""Bodies of known cost, on a simulated host."""

import re
from statistics import median

import pytest
from helpers import codes
from simulated.host import Body
from simulated.jobs import compare, run
from simulated.noise import KINDS, Noise

from cyclebench.report.sections.comparisons import sentence

CALL = 150_000
"""50 us."""


@pytest.mark.parametrize("cycles", [30, 3000, CALL, 6e6])
@pytest.mark.parametrize("kind", ["quiet", "turbo drift", "preemption", "coarse timer", "slow start"])
def test_cycles_are_right_to_a_quarter_of_a_percent(kind, cycles):
    benchmark, _ = run(Body(cycles), KINDS[kind])
    assert (benchmark.cycles.value, benchmark.cycles.source) == (
        pytest.approx(cycles, rel=0.0025),
        "estimated",
    )
    assert kind == "turbo drift" or benchmark.ns.value == pytest.approx(cycles / 3, rel=0.0025)
    assert codes(benchmark) <= {"slow-first-call"}


@pytest.mark.parametrize("noise", [KINDS["zen 3"], Noise(interrupts_per_s=650)], ids=["Zen 3", "3% lost"])
def test_a_uniform_chain_is_not_charged_for_the_hosts_interruptions(noise):
    found = [run(Body(3200), noise, seed)[0] for seed in range(20)]
    assert sum(each.cycles.value == pytest.approx(3200, rel=0.005) for each in found) >= 19
    assert not any("uneven" in codes(each) for each in found)


@pytest.mark.parametrize(("cycles", "widest"), [(300_000, 0.03), (570_000, 0.04), (800_000, 0.06)])
def test_the_interval_allows_for_what_a_long_call_loses_beyond_the_idle_loop(cycles, widest):
    """The recorded chain lost 2.7% and the idle loop 1.1%. A body whose calls vary by the rest gives the same samples."""
    found = [run(Body(cycles), KINDS["zen 3"], seed)[0].cycles for seed in range(10)]
    assert sum(each.low <= cycles <= each.high for each in found) >= 9
    assert median(each.high - each.low for each in found) < widest * cycles


@pytest.mark.parametrize(
    "body", [Body(570_000, 10, 570_000), Body(3200, 2000, 1_280_000)], ids=["every 10th", "every 2,000th"]
)
def test_a_cost_in_a_minority_of_calls_is_still_charged_on_zen_3(body):
    """The recorded chain lost 2% more than the idle loop did, and no mean can tell that from a rare cost."""
    found = [run(body, KINDS["zen 3"], seed)[0] for seed in range(9)]
    assert median(each.cycles.value for each in found) == pytest.approx(body.mean_cycles, rel=0.025)
    assert all("uneven" in codes(each) and each.cycles.low > body.cycles for each in found)


def test_the_candidate_is_judged_against_the_baseline():
    result, _ = compare(Body(CALL), Body(1.03 * CALL))
    (comparison,) = result.comparisons
    assert (comparison.baseline, comparison.candidate, comparison.verdict) == ("old", "new", "slower")
    assert comparison.ratio.value == pytest.approx(1.03, abs=0.001)
    assert comparison.difference.value == pytest.approx(0.01 * CALL, rel=0.03)


def test_a_short_call_is_warmed_up_however_slow_its_set_up():
    cold, warm = Body(CALL, set_up_s=0.1, cold_calls=2), Body(CALL, set_up_s=0.1)
    cycles = run(cold)[0].cycles
    assert cycles == run(warm)[0].cycles and cycles.low < CALL < cycles.high
    (comparison,) = compare(cold, warm)[0].comparisons
    assert comparison.ratio.low < 1 < comparison.ratio.high


@pytest.mark.parametrize("kind", ["quiet", "preemption", "coarse timer"])
def test_a_difference_from_an_empty_body_is_as_precise_as_any(kind):
    for seed in range(5):
        (comparison,) = compare(Body(0.05), Body(20 * CALL), KINDS[kind], seed)[0].comparisons
        assert (comparison.ratio, comparison.verdict) == (None, "slower")
        assert 0.98e6 < comparison.difference.low <= comparison.difference.high < 1.02e6


@pytest.mark.parametrize("kind", ["quiet", "preemption", "interrupts"])
@pytest.mark.parametrize(
    "body",
    [
        Body(CALL, 5, CALL),
        Body(CALL, 5, 5 * CALL, first_call_s=0.27),
        Body(150, 1000, 3e6),
        Body(CALL, 2, CALL),
        Body(CALL, 10, -0.9 * CALL),
    ],
    ids=[
        "twice on every 5th",
        "after a slow first call",
        "every 1000th",
        "every other",
        "cheap on every 10th",
    ],
)
def test_the_cost_of_a_call_is_its_mean_in_the_table_and_in_the_verdict(kind, body):
    benchmark, _ = run(body, KINDS[kind])
    assert benchmark.cycles.value == pytest.approx(body.mean_cycles, rel=0.04)
    # With a cost in every other batch, the typical batch has its share of it.
    assert "uneven" in codes(benchmark) or body.every in (2, 1000)
    result, _ = compare(Body(body.cycles), body, KINDS[kind], fail_above=0.02)
    old, new = (each.ns.value for each in result.benchmarks)
    truth = body.mean_cycles / body.cycles
    assert (new / old, result.comparisons[0].ratio.value) == pytest.approx((truth, truth), rel=0.04)
    assert result.gate.outcome == ("failed" if truth > 1 else "passed")


@pytest.mark.parametrize("kind", ["busy sibling", "skylake idle", "skylake loaded"])
@pytest.mark.parametrize("body", [Body(570_000, 10, 285_000), Body(CALL, 5, CALL)], ids=["5%", "20%"])
def test_intervals_hold_a_cost_in_a_minority_of_calls(kind, body):
    figures = [run(body, KINDS[kind], seed)[0].cycles for seed in range(30)]
    assert sum(each.low <= body.mean_cycles <= each.high for each in figures) >= 28


@pytest.mark.parametrize("kind", ["quiet", "skylake loaded"])
def test_a_cost_on_every_thousandth_short_call_is_in_the_figure(kind):
    body = Body(300, 1000, 3_000_000)
    found = [run(body, KINDS[kind], seed)[0] for seed in range(9)]
    assert median(each.cycles.value for each in found) == pytest.approx(body.mean_cycles, rel=0.2)
    assert all("uneven" in codes(each) and each.cycles.value > 5 * body.cycles for each in found)


@pytest.mark.slow
def test_a_cost_that_comes_once_in_a_thousand_long_calls_does_not_pass_a_gate():
    for seed in range(5):
        result, _ = compare(Body(CALL), Body(CALL, 1000, 300 * CALL), seed=seed, fail_above=0.02)
        assert result.gate.outcome == "failed"


def test_a_typical_call_that_is_faster_does_not_hide_a_mean_that_is_slower():
    result, _ = compare(Body(CALL), Body(0.97 * CALL, 50, 10 * CALL), KINDS["skylake idle"])
    assert (result.comparisons[0].verdict, result.comparisons[0].estimator) == ("slower", "mean")


def test_short_batches_give_a_tight_ratio_under_load():
    result, _ = compare(Body(2500), Body(5000), Noise(preemptions_per_s=1000))
    assert 1.99 < result.comparisons[0].ratio.low < 2 < result.comparisons[0].ratio.high < 2.01


def test_the_first_call_decides_nothing_about_batches():
    benchmark, _ = run(Body(315, first_call_s=0.3))
    assert benchmark.ns.value == pytest.approx(105, rel=0.005) and benchmark.samples[0].calls > 100


def test_single_calls_are_compared_below_the_timers_step():
    result, _ = compare(Body(240), Body(249), Noise(step_ticks=20), trials=20_000)
    assert result.comparisons[0].ratio.value == pytest.approx(1.0375, abs=0.004)
    assert list(result.benchmarks[0].percentiles["ns"]) == ["p50", "p90", "p99", "p99.9"]


@pytest.mark.parametrize("body", [Body(240e6), Body(60e6, is_command=True)], ids=["a call", "a command"])
def test_interrupts_are_not_in_the_cycles_of_a_call_too_long_to_escape_them(body):
    """They take 3.25% of the time."""
    found = [run(body, Noise(interrupts_per_s=650), seed)[0].cycles for seed in range(20)]
    assert sum(each.value == pytest.approx(body.cycles, rel=0.015) for each in found) >= 19
    assert sum(each.low <= body.cycles <= each.high for each in found) >= 18


@pytest.mark.parametrize("body", [Body(6e9), Body(CALL, load_s=5)], ids=["a 2 s call", "a slow import"])
def test_with_no_budget_everything_gets_an_interval(body):
    assert run(body)[0].ns.low is not None
    assert compare(body, body)[0].comparisons[0].ratio.low is not None


@pytest.mark.parametrize("body", [Body(1e9), Body(CALL, load_s=0.4), Body(CALL)])
def test_a_budget_that_is_too_small_names_one_that_will_do(body):
    def advice(holder):
        return next(
            float(each.message.split()[-1][:-1]) for each in holder.notices if each.code == "few-replicates"
        )

    assert run(body, budget=advice(run(body, budget=0.01)[0]))[0].ns.low is not None
    needed_s = advice(compare(body, body, budget=0.01)[0].comparisons[0])
    result, host = compare(body, body, budget=needed_s)
    assert result.comparisons[0].ratio.low is not None and host.time_s <= 1.1 * needed_s


@pytest.mark.parametrize(
    ("new", "ratio"),
    [(Body(6000, late=(20_000, 36_000)), 7), (Body(60_000, 10_000, 150e6), 1.25)],
    ids=["late", "rare"],
)
def test_short_replicates_do_not_dilute_a_cost_that_only_a_long_one_meets(new, ratio):
    result, _ = compare(Body(new.cycles), new, fail_above=0.02)
    assert result.gate.outcome == "failed"
    assert result.comparisons[0].ratio.value == pytest.approx(ratio, rel=0.2)


@pytest.mark.slow
def test_a_process_of_odd_speed_does_not_hide_that_short_replicates_miss_a_cost():
    for seed in range(5):
        result, _ = compare(
            Body(570_000), Body(570_000, 1000, 114e6), Noise(odd_processes=0.2), seed, 0.1, fail_above=0.02
        )
        ratio = result.comparisons[0].ratio
        assert result.gate.outcome == "failed" and ratio.low < 1.2 < ratio.high


def test_single_calls_do_not_pass_a_gate_on_their_median():
    result, _ = compare(Body(CALL), Body(CALL, 5, CALL), fail_above=0.02, trials=2000)
    (comparison,) = result.comparisons
    assert (result.gate.outcome, comparison.verdict) == ("failed", "slower")
    assert (comparison.ratio.value, comparison.mean_ratio.value) == pytest.approx((1, 1.2), abs=0.02)
    assert re.match(r"new takes (1[89]|2[01])\.\d+% more time .*; mean \+1", sentence(comparison))


def test_load_does_not_favour_the_side_that_has_no_threads():
    result, _ = compare(Body(20 * CALL, others_share=0.5), Body(20 * CALL), KINDS["preemption"])
    assert [each.has_notice("multi-threaded") for each in result.benchmarks] == [True, False]
    ratio = result.comparisons[0].ratio
    assert ratio.low < 1 < ratio.high
