import os
import re
import time

import pytest
from helpers import codes, only

import cyclebench as cb
from cyclebench.analysis.raw_samples import COLUMNS
from cyclebench.targets.bodies import Body
from cyclebench.worker.commands import Commands
from cyclebench.worker.messages import Channel, Sample

# A loaded machine needs this long to get its workers. A clear verdict stops far sooner.
PATIENT = 8

WORK = """
    def small(size=1000): return sum(range(size))
    def large(size=1000): return sum(range(3 * size))
    def broken(): raise ValueError("oops")
"""


def small():
    return sum(range(1000))


def twin():
    return sum(range(1000))


def large():
    return sum(range(3000))


@pytest.mark.slow
def test_the_verdicts_follow_the_work():
    result = cb.compare_all(small, large, twin, lambda: sum(range(99)), threshold="30%", budget=PATIENT)
    assert [each.verdict for each in result.comparisons] == ["slower", "same", "faster"]
    slower = result.comparisons[0]
    assert 2 < slower.ratio.value < 5 and slower.ratio.low <= slower.ratio.value <= slower.ratio.high
    assert slower.difference.value > 0 and slower.metric == "ns"
    assert slower.confidence > 1 - 0.05 / 3


@pytest.mark.slow
def test_a_comparison_prints_a_sentence_for_a_review():
    sentence = str(cb.compare(small, large, budget=PATIENT))
    assert re.search(r"large takes [\d.,]+% more time than small \(time \+.*, 9[\d.]+% interval", sentence)


def test_sides_of_like_cost_get_one_batch_size():
    first, second = cb.compare_all(small, twin, budget=0.3).benchmarks
    assert [each.calls for each in first.samples] == [each.calls for each in second.samples]


def test_nothing_against_a_millisecond_is_slower_with_no_ratio(document):
    result = document(
        "compare", "-c", "pass", "-c", "time.sleep(0.001)", "--setup", "import time", budget=PATIENT
    )
    comparison = only(result["comparisons"])
    assert (comparison["ratio"], comparison["verdict"]) == (None, "slower")
    assert comparison["difference"]["value"] >= 1e6 and "below-resolution" in codes(comparison)


def test_nothing_against_nothing_has_no_ratio(document):
    comparison = only(document("compare", "-c", "pass", "-c", "pass", budget=1)["comparisons"])
    assert comparison["ratio"] is None and comparison["verdict"] in ("same", "unresolved")
    assert comparison["baseline"] != comparison["candidate"]


@pytest.mark.slow
def test_an_added_sleep_is_slower_in_time_but_not_in_cycles():
    def working():
        return sum(range(50_000))

    def sleeping():
        return time.sleep(0.025) or sum(range(1000))

    # The sleep is longer than a time slice, which the work may lose to other processes.
    assert cb.compare(working, sleeping, budget=PATIENT).verdict == "slower"
    by_cycles = cb.compare(working, sleeping, metric="cycles", budget=PATIENT)
    assert by_cycles.verdict == "faster" or "unavailable" in codes(by_cycles)


@pytest.mark.slow
def test_an_event_as_the_metric(document):
    touch = "m = mmap.mmap(-1, {0} * mmap.PAGESIZE); m[::mmap.PAGESIZE] = b'x' * {0}; m.close()"
    statements = "-c", touch.format(10), "-c", touch.format(15), "--setup", "import mmap"
    with cb.Counters("page-faults") as counters:
        pass
    if counters["page-faults"] is None:
        pytest.skip("perf is not allowed here")
    comparison = only(
        document("compare", *statements, "--metric", "page-faults", budget=PATIENT)["comparisons"]
    )
    assert (comparison["ratio"]["value"], comparison["verdict"]) == (pytest.approx(1.5, abs=0.02), "slower")


def test_a_metric_that_the_machine_lacks_is_refused(cli):
    done = cli(
        "compare",
        "-c",
        "1",
        "-c",
        "2",
        "--metric",
        "instructions",
        env={"CYCLEBENCH_DISABLE": "pmu"},
        status=3,
    )
    assert "--simulate" in done.stderr


@pytest.mark.slow
def test_languages_mix_at_each_size_in_the_order_given(document, write):
    write("work.py", WORK)
    write(
        "work.c", "long total(long size) { volatile long sum = 0; while (size--) sum += size; return sum; }"
    )
    result = document("compare", "work.py:large", "work.c:total", "--size", "1000,2000", budget=PATIENT)
    assert [
        (each["baseline"], each["candidate"], each["size"], each["verdict"]) for each in result["comparisons"]
    ] == [("work.py:large", "work.c:total", size, "faster") for size in (1000, 2000)]


def test_too_few_workers_give_no_interval_and_no_verdict():
    comparison = cb.compare(small, large, budget=0.001)
    assert (comparison.ratio.low, comparison.verdict) == (None, "unresolved") and "few-replicates" in codes(
        comparison
    )


def test_a_side_that_fails_does_not_stop_the_others(document, write):
    write("work.py", WORK)
    result = document("compare", "work.py:small", "work.py:broken", "work.py:large", status=3)
    assert [each["status"] for each in result["benchmarks"]] == ["ok", "failed", "ok"]
    assert only(result["comparisons"])["candidate"] == "work.py:large"


@pytest.mark.slow
def test_the_gate_trips_only_on_a_certain_slowdown(cli, write, tmp_path):
    write("work.py", WORK)
    done = cli("compare", "work.py:small", "work.py:large", "--fail-above", "2 %", "-o", "out.json", status=1)
    assert "gate failed" in done.stdout and cb.load(tmp_path / "out.json").gate.tripped == [0]
    assert "gate passed" in cli("compare", "work.py:large", "work.py:small", "--fail-above", "2%").stdout
    unsure = "compare", "work.py:small", "work.py:large", "--fail-above", "2%", "--budget", 0.001
    assert "gate is undecided" in cli(*unsure, status=3).stdout
    cli(*unsure, "--fail-unresolved", status=1)


def test_a_sides_notices_are_on_the_comparison():
    assert "lazy-result" in codes(cb.compare(small, lambda: (n for n in range(1000)), budget=0.2))


def test_no_untimed_batch_is_longer_than_a_timed_one():
    """A body with a set-up for every call would otherwise be called twice after one."""
    batches, (read, write) = [], os.pipe()
    os.write(write, b"g" * 200)
    commands = Commands(bytearray(16), Channel(0, -1, -1, -1, read, None), hand_to=(write, write))
    commands.body = Body({"body": (list, lambda loops: batches.append(loops) or ())})
    commands.sample(Sample(bytes([1, 0] * 100), 2, 1, 99, rewarm_loops=1))
    os.close(read), os.close(write)
    assert len(batches) > 2 * 99 and set(batches) == {1}


def test_the_core_times_warming_calls_and_tells_their_sleep_from_their_work():
    (read, write), hz = os.pipe(), cb.timebase().hz
    os.write(write, b"g" * 6)
    commands = Commands(bytearray(16), Channel(0, -1, -1, -1, read, None), hand_to=(write, write))
    commands.body = Body({"body": (lambda loops: [time.sleep(0.005) for _ in loops], range)})
    request = Sample(bytes([1, 0] * 4), 2, 2, 3, rewarm_loops=1, microsecond_ticks=round(hz / 1e6))
    table = memoryview(commands.sample(request).rows).cast("d")
    os.close(read), os.close(write)
    batches, ticks, cpu_ticks = (
        table[COLUMNS.index(f"warming_{name}") :: len(COLUMNS)] for name in ("batches", "ticks", "cpu_ticks")
    )
    assert len(batches) == 3 and set(batches) <= {0.5, 1.0}
    assert max(ticks) / hz > 0.004 > min(cpu_ticks) / hz
