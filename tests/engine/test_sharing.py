"""The choice of samples and the intervals on a shared core, on synthetic workers."""

import os
import random

import pytest
from cyclebench.engine import selection
from cyclebench.engine.crew import Row
from cyclebench.engine.figures import add_figures, check_resolution
from cyclebench.engine.pilot import without_unpredicted
from cyclebench.engine.replicate import Replicate
from cyclebench.engine.ruler import Ruler, multiply_cycles
from cyclebench.engine.sharing import allow_for_sharing
from helpers import allowed_cpus, codes

from cyclebench import _core
from cyclebench.model import Benchmark, Samples

CLEAN, LIMIT = 0.168, 0.177


def interpreter(canary):
    return 1000 if canary < LIMIT else 600 + 4500 * canary


def chain(canary):
    return 1000 + 10 * (canary - CLEAN)


def worker(source, cost, clean_samples):
    canaries = [CLEAN] * clean_samples + [source.uniform(0.22, 0.33) for _ in range(48 - clean_samples)]
    cycles = [cost(canary) * source.gauss(1, 0.001) for canary in canaries]
    return Replicate(
        1,
        0,
        ns=[each / 3 for each in cycles],
        estimated=cycles,
        canary=canaries,
        preempted=[False] * 48,
        asleep_share=[0] * 48,
    )


def analyse(cost, clean_counts, native=True):
    source = random.Random(1)
    workers = [worker(source, cost, count) for count in clean_counts]
    chosen = selection.select(workers, LIMIT)
    samples = [
        Samples(calls=1, ns=each.ns, cycles=each.estimated, excluded=sorted(set(range(48)) - set(kept)))
        for each, kept in zip(workers, chosen.kept, strict=True)
    ]
    benchmark = Benchmark(id="a", name="a", samples=samples)
    add_figures(benchmark, "estimated")
    allow_for_sharing(benchmark, workers, chosen, native)
    return benchmark.cycles, codes(benchmark)


def test_only_samples_beside_a_clean_canary_count():
    figure, notices = analyse(interpreter, [10] * 6 + [0] * 6)
    assert figure.value == pytest.approx(1000, rel=0.002) and not notices


def test_one_clean_worker_gives_the_figure_with_a_notice():
    figure, notices = analyse(interpreter, [0, 0, 20, 0, 0, 0])
    assert figure.value == pytest.approx(1000, rel=0.002) and notices == {"shared-core"}
    assert figure.low <= 991 and figure.high >= 1009


@pytest.mark.parametrize(("cost", "lowest"), [(interpreter, 700), (chain, 950)])
def test_a_run_shared_throughout_is_flagged_and_reaches_down_to_the_truth(cost, lowest):
    figure, notices = analyse(cost, [0] * 6)
    assert notices == {"shared-core"}
    assert lowest < figure.low <= 1000 < figure.value


def test_every_percentile_of_a_shared_run_reaches_down():
    source = random.Random(1)
    workers = [worker(source, interpreter, 0) for _ in range(6)]
    samples = [Samples(calls=1, ns=each.ns, cycles=each.estimated) for each in workers]
    benchmark = Benchmark(id="a", name="a", mode="latency", estimator="median", samples=samples)
    add_figures(benchmark, "estimated")
    allow_for_sharing(benchmark, workers, selection.select_all(workers, LIMIT), native=False)
    percentiles = benchmark.percentiles["cycles"]
    assert percentiles["p50"] == benchmark.cycles and benchmark.percentiles["ns"]["p50"] == benchmark.ns
    assert percentiles["p50"].low <= 1000 and percentiles["p90"].low <= 1000 < percentiles["p90"].value


def test_the_median_of_an_empty_body_reaches_to_nothing():
    samples = [Samples(calls=1, ns=[0.5, 0.6, 0.7], resolution_ns=2) for _ in range(6)]
    benchmark = Benchmark(id="a", name="a", mode="latency", estimator="median", samples=samples)
    add_figures(benchmark, "")
    check_resolution(benchmark, "")
    assert benchmark.percentiles["ns"]["p50"] == benchmark.ns
    assert (benchmark.ns.low, benchmark.ns.high) == (0, 2)


def test_steadiness_never_narrows_the_interval_of_python_code():
    figure, _ = analyse(chain, [0] * 6, native=False)
    assert figure.low < figure.value / 2


def test_a_sample_is_never_left_out_for_its_own_value():
    replicate = worker(random.Random(1), chain, 48)
    replicate.estimated[5] = replicate.ns[5] = 1e9
    assert selection.select([replicate], LIMIT).kept == [list(range(48))]


@pytest.mark.parametrize(
    ("ratio", "latency"), [(2.98, 3), (2.03, 2), (4.9, 5), (2.5, None), (1.0, None), (9.0, None)]
)
def test_the_multiply_must_take_a_whole_number_of_adds(ratio, latency):
    assert multiply_cycles([0.8] * 20, [0.8 * ratio] * 20, "aarch64") == latency


def test_a_spell_of_slow_adds_on_x86_is_waited_out_and_never_taken_for_a_quick_multiply(
    monkeypatch, tmp_path
):
    monkeypatch.setenv("CYCLEBENCH_CACHE", str(tmp_path))
    adds, x86 = iter([1.5] * 1000 + [1.2] * 1000), os.uname_result([*os.uname()[:4], "x86_64"])
    monkeypatch.setattr("os.uname", lambda: x86)
    monkeypatch.setattr("cyclebench.engine.ruler.X86_PATIENCE_NS", 600e9)
    monkeypatch.setattr("cyclebench._core.time_chains", lambda turns: (next(adds, 1.0), 3.0, 1.0, 2.0))
    assert Ruler(allowed_cpus()[0]).latency == 3


def test_a_run_that_is_shared_throughout_learns_the_clean_level_from_earlier_runs(monkeypatch, tmp_path):
    monkeypatch.setenv("CYCLEBENCH_CACHE", str(tmp_path))
    for level in (0.05, 0.05, 0.3):
        ruler = Ruler(allowed_cpus()[0])
        if not ruler.latency:
            pytest.skip(ruler.why_not)
        ruler.observe([level] * 200)
        ruler.remember()
    assert ruler.level == 0.05


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the loops are weighed on x86 alone")
def test_each_loop_counts_from_the_first_run_that_sees_it_at_full_speed(monkeypatch, tmp_path):
    monkeypatch.setenv("CYCLEBENCH_CACHE", str(tmp_path))
    monkeypatch.setattr("cyclebench.engine.ruler.core_of", lambda cpu: "Skylake")

    def weighed(branch_cycles, jump_cycles):
        ticks = (1.0, 3.0, branch_cycles, jump_cycles)
        monkeypatch.setattr("cyclebench._core.time_chains", lambda turns: ticks)
        return [weight > 0 for weight in Ruler(allowed_cpus()[0]).probes()["loop_weights"]]

    assert weighed(2.0, 21.0) == [False, False]
    assert weighed(2.0, 2.0) == [False, True]
    assert weighed(1.0, 21.0) == [True, True]
    assert weighed(2.0, 21.0) == [True, True]


@pytest.mark.parametrize("weights", [(1e9, 0.0), (0.0, 1e9)], ids=["branch", "jump"])
def test_a_slow_loop_alone_keeps_a_core_from_being_free(weights):
    if not _core.time_chains(2000)[1]:
        pytest.skip("there are no reference chains for this architecture")

    def is_free(weights):
        return _core.await_free_core(2000, weights, 1e3, 100_000)

    assert sum(is_free((0.0, 0.0)) for _ in range(9)) > 4 > sum(is_free(weights) for _ in range(9))


def test_only_a_spike_beside_unpredicted_jumps_is_levelled():
    def rows(jumps):
        return [Row(0, 0, 0, False, False, 3.0, 2.0, 3.0, after, None) for after in jumps]

    values = [10, 70, 10, 70, 10, 70, 10]
    assert without_unpredicted(values, rows([2, 21, 2, 2, 2, 4.5, 2])) == [10, 10, 10, 70, 10, 70, 10]
    unprobed = [Row(0, 0, 0, False, False, 0.0, 0.0, 0.0, 0.0, None)] * 7
    assert without_unpredicted(values, unprobed) == values


@pytest.mark.parametrize(("spike_at", "uneven"), [(40, False), (5, True)], ids=["shared", "clean"])
def test_spikes_are_the_bodys_own_only_on_a_free_core(spike_at, uneven):
    workers = [worker(random.Random(seed), chain, 30) for seed in range(6)]
    for each in workers:
        each.overhead_ns = [1.0] * 48
        each.ns[spike_at] *= 20
    assert selection.is_uneven(workers, LIMIT, False) == uneven
