"""A sibling hyperthread, on a simulated host."""

import pytest
from helpers import codes
from simulated.host import Body, SimulatedHost
from simulated.jobs import compare, run, run_on
from simulated.noise import CLEAN_CANARY, Noise

from cyclebench.sampling.calibration import Calibrator
from cyclebench.sampling.host import Remembered
from cyclebench.stats.chains import multiply_cycles

LOOP = Body(60_000)
ALWAYS_BUSY = Noise(busy_share=0.999999, busy_spell_s=1e3)


def test_only_samples_from_an_idle_core_count():
    benchmark, _ = run(LOOP, Noise(busy_share=0.7))
    assert benchmark.cycles.value == pytest.approx(LOOP.cycles, rel=0.002) and not codes(benchmark)
    assert any(each.excluded for each in benchmark.samples)


@pytest.mark.parametrize("trials", [None, 1000])
def test_a_run_that_is_shared_throughout_is_flagged_and_reaches_down_to_the_truth(trials):
    benchmark, host = run(LOOP, ALWAYS_BUSY, trials=trials)
    assert codes(benchmark) == {"shared-core"} and benchmark.canary_level.source == "published"
    for figure in (benchmark.cycles, *benchmark.percentiles.get("cycles", {}).values()):
        assert figure.low is None or figure.low <= LOOP.cycles < 1.7 * LOOP.cycles < figure.value
    assert trials or host.started == 6, "workers that met a shared core try again, and no more are started"


UNPINNED_OR_SELF_TIMED = {
    "times itself": Body(30e6, is_command=True, times_itself=True),
    "times itself in several threads": Body(30e6, is_command=True, times_itself=True, others_share=1.0),
    "a command with threads": Body(30e6, is_command=True, others_share=1.0),
    "a function with threads": Body(3e6, others_share=1.0),
}


@pytest.mark.parametrize("body", UNPINNED_OR_SELF_TIMED.values(), ids=UNPINNED_OR_SELF_TIMED)
def test_threads_and_launches_are_flagged_too_and_reach_down_to_the_truth(body):
    idle, shared = run(body)[0], run(body, ALWAYS_BUSY)[0]
    assert "shared-core" in codes(shared) - codes(idle) and idle.ns.low > 0.9 * idle.ns.value
    assert shared.ns.low <= idle.ns.value < shared.ns.value / 1.5
    for side in compare(body, body, ALWAYS_BUSY)[0].benchmarks:
        assert side.ns.low <= idle.ns.value


def test_a_function_is_not_blamed_for_a_sibling_that_its_own_threads_may_keep_busy():
    with SimulatedHost(
        {"body": UNPINNED_OR_SELF_TIMED["a function with threads"]}, ALWAYS_BUSY
    ).installed() as host:
        host.machine = host.machine._replace(cores=[[0, 1]])
        assert "shared-core" not in codes(run_on(host))


def test_a_launch_that_times_itself_reaches_down_past_its_waits_for_a_cpu():
    body = UNPINNED_OR_SELF_TIMED["times itself"]
    idle, loaded = run(body)[0], run(body, Noise(preemptions_per_s=1000))[0]
    assert "shared-core" in codes(loaded) and loaded.ns.low <= idle.ns.value < loaded.ns.value / 3


@pytest.mark.slow
def test_a_few_quiet_moments_give_the_figure():
    found = [run(LOOP, Noise(busy_share=0.97, busy_spell_s=0.3), seed)[0] for seed in range(20)]
    assert all(
        each.cycles.low <= LOOP.cycles * 1.001 and LOOP.cycles * 0.999 <= each.cycles.high for each in found
    )
    assert sum(each.cycles.value < 1.01 * LOOP.cycles for each in found) >= 18


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.slow
def test_sides_that_a_sibling_slows_unequally_get_no_verdict(seed):
    chain = Body(1.2 * LOOP.cycles, feels_sibling=False)
    (comparison,) = compare(LOOP, chain, Noise(busy_share=0.6), seed)[0].comparisons
    assert comparison.ratio.high == pytest.approx(1.2, rel=0.1) and comparison.ratio.value < 1
    assert comparison.verdict == "unresolved" and codes(comparison) == {"shared-core"}


def test_sides_that_it_slows_alike_keep_their_ratio():
    (comparison,) = compare(LOOP, Body(1.2 * LOOP.cycles), Noise(busy_share=0.6))[0].comparisons
    assert 1.15 < comparison.ratio.low < 1.2 < comparison.ratio.high and not codes(comparison)


def test_an_unknown_core_learns_the_idle_level_from_earlier_runs():
    host = SimulatedHost({}, remembered=Remembered([0.05, CLEAN_CANARY, 0.5]))
    host.machine = host.machine._replace(core=None)
    calibrator = Calibrator(host)
    calibrator.observe([0.45] * 200)
    level = calibrator.calibration.canary_level
    assert (level.value, level.source) == (CLEAN_CANARY, "remembered")
    calibrator.remember()
    assert host.remembered.levels[-1] == 0.45


@pytest.mark.parametrize(
    ("ratio", "latency"), [(2.98, 3), (2.03, 2), (4.9, 5), (2.5, None), (1.0, None), (9.0, None)]
)
def test_the_multiply_must_take_a_whole_number_of_adds(ratio, latency):
    assert multiply_cycles([0.8] * 20, [0.8 * ratio] * 20, "aarch64") == latency


def x86_host(chains):
    host = SimulatedHost({})
    host.machine = host.machine._replace(architecture="x86_64")
    host.time_chains = lambda turns, count: [next(chains) for _ in range(count)]
    return host


def test_a_spell_of_slow_adds_on_x86_is_waited_out_and_never_taken_for_a_quick_multiply():
    adds = [1.5] * 1009 + [1.2] * 1000 + [1.0] * 100
    assert Calibrator(x86_host((add, 3.0, 1.0, 2.0) for add in adds)).calibration.multiply_cycles == 3


def test_each_loop_counts_once_it_has_been_seen_at_full_speed():
    def weighed(branch_cycles, jump_cycles, *seen_before):
        host = x86_host(iter([(1.0, 3.0, branch_cycles, jump_cycles)] * 200))
        host.remembered = Remembered(loops=list(seen_before))
        return [weight > 0 for weight in Calibrator(host).loop_weights]

    assert [weighed(2, 21), weighed(2, 2), weighed(1, 21, "jump")] == [
        [False, False],
        [False, True],
        [True, True],
    ]
