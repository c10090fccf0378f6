"""Ordinary situations that broke other tools. Accuracy under noise is tested on the simulated host."""

import os
import re
import subprocess
import sys
import time

import pytest
from helpers import allowed_cpus, codes, only

import cyclebench as cb

BUSY = """
    import time
    def wait(ns):
        end = time.thread_time_ns() + ns
        while time.thread_time_ns() < end: pass
    def bench_short(): wait(100_000)
    def bench_long(): wait(5_000_000)
"""


def test_a_busy_wait_reads_as_its_time_in_the_table_the_file_and_the_api(cli, write, tmp_path):
    path = write("busy.py", BUSY)
    table = cli("run", "busy.py", "--budget", 0.4, "-o", "out.json").stdout
    short, long = cb.load(tmp_path / "out.json").benchmarks
    assert (short.id, short.name, short.mode, short.runner) == (
        "busy.py:bench_short",
        "bench_short",
        "throughput",
        "process",
    )
    assert 99_000 < short.ns.value < 115_000 and 4_950_000 < long.ns.value < 5_500_000
    shown = float(re.search(r"bench_short .* ([\d.]+) µs", table)[1])
    assert shown == pytest.approx(short.ns.value / 1000, rel=0.01)
    assert 99_000 < cb.bench(f"{path}:bench_short", budget=0.2).ns.value < 115_000


def test_a_figure_lies_among_the_workers_own_values_that_the_file_has(tmp_path):
    cb.run(lambda: sum(range(100)), budget=0.4).save(tmp_path / "out.json")
    benchmark = only(cb.load(tmp_path / "out.json").benchmarks)
    for metric in ("ns", "cycles") if benchmark.cycles else ("ns",):
        values = [each.values[metric] for each in benchmark.samples if each.kept(each.ns)]
        figure = getattr(benchmark, metric).value
        assert min(values) * (1 - 1e-12) <= figure <= max(values) * (1 + 1e-12)


def test_sleep_is_time_but_not_cycles():
    benchmark = cb.bench(time.sleep, args=(0.002,), budget=0.3)
    assert 2e6 <= benchmark.ns.value < 4e6 and "off-cpu" in codes(benchmark)
    assert benchmark.cycles is None or benchmark.cycles.value < 1e6


def test_patched_clocks_change_nothing(monkeypatch):
    for name in ("perf_counter", "perf_counter_ns", "monotonic", "monotonic_ns", "time"):
        monkeypatch.setattr(time, name, lambda: 7)
    assert 1000 < cb.bench(lambda: sum(range(1000)), budget=0.2).ns.value < 1e6


def test_nothing_is_below_resolution(document, write):
    write("dead.c", "void bench_dead(void) { int sum = 0; for (int i = 0; i < 1000; i++) sum += i * i; }")
    statement, native = document("run", "-c", "pass", "dead.c")["benchmarks"]
    assert "below-resolution" in codes(statement) & codes(native)
    assert any("CB_KEEP" in notice["message"] for notice in native["notices"])


def shuffled():
    return [number * 7919 % 10007 for number in range(10007)]


def test_fresh_input_is_untimed_and_never_reused():
    def sort_once(data):
        assert data[1] == 7919
        data.sort()

    fresh = cb.bench(sort_once, setup=shuffled, fresh=True, budget=0.4)
    reused = cb.bench(list.sort, setup=shuffled, budget=0.4)
    assert fresh.ns.value > 2 * reused.ns.value
    assert "slow-first-call" in codes(reused) - codes(fresh)


def test_a_slow_setup_is_not_in_the_figure_and_the_budget_holds():
    start = time.monotonic()
    benchmark = cb.bench(abs, setup=lambda: time.sleep(0.02) or 1, fresh=True, budget=0.5)
    assert time.monotonic() - start < 5
    assert benchmark.ns.value < 200_000


def test_a_slow_body_gets_one_worker_and_no_interval(tmp_path):
    def slow():
        with open(tmp_path / "calls", "a") as log:
            log.write(".")
        time.sleep(0.4)

    benchmark = cb.bench(slow, budget=0.1)
    assert len((tmp_path / "calls").read_text()) <= 2
    assert 0.4e9 <= benchmark.ns.value < 2e9
    assert (benchmark.ns.low, benchmark.ns.high) == (None, None) and "few-replicates" in codes(benchmark)


def test_an_idle_thread_does_not_make_a_slow_body_multi_threaded(document):
    setup = "import threading, time; threading.Thread(target=time.sleep, args=(99,), daemon=True).start()"
    benchmark = only(document("run", "-c", "time.sleep(0.2)", "--setup", setup, budget=0.1)["benchmarks"])
    assert "multi-threaded" not in codes(benchmark)


def test_a_slow_import_gets_fewer_workers(document, write, tmp_path):
    write(
        "slow.py",
        "import time\nopen('imports', 'a').write('.')\ntime.sleep(0.6)\ndef bench_it(): return sum(range(9))",
    )
    assert only(document("run", "slow.py", budget=1)["benchmarks"])["status"] == "ok"
    assert (tmp_path / "imports").read_text() == "."


def test_a_coroutine_is_awaited_inside_one_running_loop(document, write):
    write(
        "wait.py",
        """
        import asyncio, time
        loops = set()
        async def bench_wait():
            loops.add(asyncio.get_running_loop())
            assert len(loops) == 1
            await asyncio.sleep(0)
            time.sleep(0.002)
    """,
    )
    # The loop's own timer runs to a deadline, so a wait for the CPU would be taken off it.
    statement = "-c", "await asyncio.sleep(0); time.sleep(0.002)", "--setup", "import asyncio, time"
    for benchmark in document("run", "wait.py", *statement)["benchmarks"]:
        assert 2e6 <= benchmark["ns"]["value"] < 50e6


def test_a_thread_pool_is_not_squeezed_onto_one_cpu(document, write):
    write(
        "pool.py",
        f"""
        import hashlib, os
        from concurrent.futures import ThreadPoolExecutor
        pool, data = ThreadPoolExecutor(2), bytes(1 << 18)
        def digest(_):
            assert len(os.sched_getaffinity(0)) == {len(allowed_cpus())}
            return hashlib.sha256(data)
        def bench_pool(): return list(pool.map(digest, range(4)))
    """,
    )
    benchmark = only(document("run", "pool.py", budget=1)["benchmarks"])
    assert "multi-threaded" in codes(benchmark) and benchmark["counters"]["cpu-time"]["value"] > 100_000
    assert {each.get("cpu") for each in benchmark["samples"]} == {None}


@pytest.mark.parametrize("disable", ["", "fork"])
def test_cpus_come_from_the_allowed_set_and_the_caller_keeps_its_affinity(monkeypatch, disable):
    monkeypatch.setenv("CYCLEBENCH_DISABLE", disable)
    everything = allowed_cpus()
    for allowed in (everything[-1:], everything):
        os.sched_setaffinity(0, allowed)
        try:
            benchmark = cb.bench(lambda: sum(range(99)), budget=0.15)
            assert allowed_cpus() == allowed
        finally:
            os.sched_setaffinity(0, everything)
        assert {each.cpu for each in benchmark.samples} <= set(allowed)
    assert not disable or "single-process" in codes(benchmark)


def test_a_lambda_from_stdin_with_an_unpicklable_closure_works():
    program = "import threading, cyclebench as cb; lock = threading.Lock()\n"
    program += (
        "b = cb.bench(lambda: lock.locked() or sum(range(999)), budget=0.2); print(b.ns.value > 500, b)"
    )
    printed = subprocess.run(
        [sys.executable, "-"], input=program, capture_output=True, text=True, check=True
    ).stdout
    assert printed.startswith("True") and "<lambda>" in printed


backend = "slow"


def dispatch():
    assert backend == "fast"


def test_a_changed_global_is_in_force(monkeypatch):
    monkeypatch.setitem(globals(), "backend", "fast")
    assert cb.bench(dispatch, budget=0.1).status == "ok"


RARE = """
    import itertools, time
    def every_thousandth(ns):
        calls = itertools.count(1)
        def call():
            if next(calls) % 1000 == 0:
                end = time.thread_time_ns() + ns
                while time.thread_time_ns() < end: pass
        return call
    old, new = every_thousandth(1_000_000), every_thousandth(2_000_000)
"""


@pytest.mark.slow
def test_a_cost_on_every_thousandth_call_is_in_the_verdict(document, write):
    write("rare.py", RARE)
    assert (
        only(document("compare", "rare.py:old", "rare.py:new", budget=8)["comparisons"])["verdict"]
        == "slower"
    )


def test_workers_see_pythonpath_and_the_current_folder(document, write, tmp_path):
    write("far/distant.py", "import near\ndef work(): return near.value")
    write("near.py", "value = 1")
    result = document("run", "distant:work", env={"PYTHONPATH": str(tmp_path / "far")})
    assert only(result["benchmarks"])["id"] == "distant:work"


def test_trials_time_exactly_that_many_single_calls(document, write):
    write("busy.py", BUSY)
    benchmark = only(document("run", "busy.py:bench_short", "--trials", 1001)["benchmarks"])
    assert benchmark["mode"] == "latency"
    assert sum(len(each["ns"]) for each in benchmark["samples"]) == 1001
    values = [figure["value"] for figure in benchmark["percentiles"]["ns"].values()]
    assert list(benchmark["percentiles"]["ns"]) == ["p50", "p90", "p99", "p99.9"]
    assert 99_000 < values[0] < 115_000 and values == sorted(values)


def test_one_trial_is_strict_json_with_no_interval(document):
    figure = only(document("run", "-c", "sum(range(999))", "--trials", 1)["benchmarks"])["ns"]
    assert figure["value"] > 0 and figure["low"] is None


def test_cycles_name_their_source_or_are_null_with_a_reason(document):
    command = "run", "-c", "sum(range(999))", "--events", "instructions"
    estimated = only(document(*command, env={"CYCLEBENCH_DISABLE": "pmu"})["benchmarks"])
    assert estimated["cycles"] is None or estimated["cycles"]["source"] == "estimated"
    assert estimated["counters"] == {"instructions": None} and "unavailable" in codes(estimated)
    neither = only(document(*command[:3], env={"CYCLEBENCH_DISABLE": "pmu,chains"})["benchmarks"])
    assert neither["cycles"] is None and neither["ns"]["value"] > 0 and "unavailable" in codes(neither)


def test_events_are_counted_per_call():
    import mmap

    def touch():
        with mmap.mmap(-1, 50 * mmap.PAGESIZE) as memory:
            memory[:: mmap.PAGESIZE] = b"x" * 50

    count = cb.bench(touch, events="page-faults", budget=0.3).counters["page-faults"]
    if count is None:
        pytest.skip("perf is not allowed here")
    assert (count.value, count.source) == (pytest.approx(50, abs=0.5), "counted")


def test_a_python_sweep_gives_a_fit_and_a_curve_gives_none(document, write):
    write(
        "sweep.py",
        """
        import time, cyclebench as cb
        def wait(ns):
            end = time.thread_time_ns() + ns
            while time.thread_time_ns() < end: pass
        @cb.case(setup=lambda size: size * 1000, sizes=[20, 40, 80])
        def bench_line(ns): wait(ns + 10_000)
        @cb.case(sizes=[2, 8, 32])
        def bench_square(size): wait(size * size * 500)
        @cb.case(sizes=[20, 40])
        def bench_two(size): wait(size * 1000)
    """,
    )
    line, square, two = document("run", "sweep.py", env={"CYCLEBENCH_DISABLE": "pmu,chains"})["fits"]
    assert line["sizes"] == [20, 80] and line["ns_per_unit"]["value"] == pytest.approx(1000, rel=0.1)
    for fit in (square, two):
        assert (fit["cycles_per_unit"], fit["ns_per_unit"], codes(fit)) == (None, None, {"nonlinear"})
