"""Snapshots, resets, periodic reports, the switch and the limit on names."""

import logging
import sys
import threading
import time

import pytest

import cyclebench as cb
from cyclebench import _core


def enter(name="x", times=1, **options):
    for _ in range(times):
        with cb.region(name, **options):
            pass


def counts():
    return {name: each.count for name, each in cb.region_stats().items()}


def test_a_snapshot_is_of_one_instant():
    stop, has_gil = threading.Event(), getattr(sys, "_is_gil_enabled", lambda: True)()

    def work():
        while not stop.is_set():
            with cb.region("outer"):
                enter("inner")

    enter("outer"), enter("inner")
    thread = threading.Thread(target=work)
    thread.start()
    try:
        snapshots = [time.sleep(0.001) or cb.region_stats() for _ in range(20)]
    finally:
        stop.set()
        thread.join()
    for each in snapshots:
        assert not has_gil or each["inner"].count - each["outer"].count in (0, 1)
        outer = each["outer"]
        assert outer.min_ns <= outer.p50_ns <= outer.p90_ns <= outer.p99_ns <= outer.max_ns


def test_reset_one_or_all_and_remove():
    enter("a", 2), enter("b", 3), enter("c", 4)
    before = cb.region_stats()
    cb.reset_regions("a")
    cb.reset_regions("b", remove=True)
    cb.reset_regions("never entered")
    assert counts() == {"a": 0, "c": 4}
    assert cb.region_stats()["a"].mean_ns is None
    enter("d")
    cb.reset_regions()
    assert counts() == {"a": 0, "c": 0, "d": 0}
    assert before["a"].count == 2


@pytest.mark.parametrize("remove", [False, True])
def test_open_entries_and_decorators_outlive_a_reset(remove):
    function = cb.region("f")(lambda: None)
    function(), enter("x", 5)
    with cb.region("x"):
        time.sleep(0.01)
        cb.reset_regions(remove=remove)
    function()
    assert counts() == {"x": 1, "f": 1}
    assert cb.region_stats()["x"].min_ns >= 9e6


def test_a_given_overhead_is_subtracted_and_a_mean_below_it_is_flagged():
    cb.configure_regions(overhead={"ns": 1e9})
    enter(times=20_000)
    found = cb.region_stats()["x"]
    assert found.overhead_ns == 1e9
    assert -1e9 <= found.mean_ns < -0.99e9
    assert [notice.code for notice in found.notices] == ["below-overhead"]
    assert cb.region_status().events[0].overhead_source == "given"
    assert "below-overhead" in repr(cb.region_stats())


def test_the_calibrated_overhead_is_subtracted():
    enter(times=20_000)
    found = cb.region_stats()["x"]
    assert found.overhead_ns > 0
    assert found.min_ns < found.overhead_ns
    assert "calibrated overhead: block" in repr(cb.region_status())


def test_report_every_logs_each_window(caplog):
    with caplog.at_level(logging.INFO, "cyclebench.regions"):
        with cb.region("x", report_every=10):
            time.sleep(0.05)
        enter(times=9)
        cb.configure_regions(overhead={"ns": 1e9})
        enter(times=15, report_every=10)
    first, second = caplog.messages
    assert first.startswith("region 'x', mean of 10 entries: ") and first.endswith(" ms")
    assert ": -" in second and second.endswith("(below the probe's overhead)")
    assert counts() == {"x": 25}


@pytest.mark.parametrize("setup", ["", "import logging; logging.basicConfig()"])
def test_reports_show_however_logging_is_set_up(script, run, setup):
    done = run(script(f"{setup}\nf = cb.region('x', report_every=2)(lambda: 0)\nfor _ in range(5): f()"))
    assert done.stderr.count("mean of 2 entries") == 2


def test_a_failing_log_handler_does_not_reach_the_program_but_an_exit_does(script, run):
    source = """
        import logging
        class Failing(logging.Handler):
            def emit(self, record): raise errors.pop()
        errors = [SystemExit(0), OSError("disk")]
        logging.getLogger().addHandler(Failing())
        for turn in range(3):
            print(turn)
            with cb.region("x", report_every=1): pass
    """
    assert run(script(source)).stdout.split() == ["0", "1"]


def test_the_switch_leaves_open_entries_alone():
    kept, function = cb.region("x"), cb.region("f")(lambda: 5)
    with kept:
        cb.configure_regions(enabled=False)
        assert not cb.region_status().enabled
        enter(times=3)
        assert function() == 5
        with kept:
            cb.configure_regions(enabled=True)
    assert counts() == {"x": 1}


def test_the_environment_turns_regions_off_for_good(script, run):
    source = """
        cb.configure_regions(enabled=True, summary=True)
        with cb.region("x", events="page-faults"): pass
        print(cb.region_stats())
    """
    done = run(script(source), CYCLEBENCH_REGIONS="off")
    assert (done.stdout, done.stderr) == ("{}\n", "")


def test_the_summary_at_exit_comes_only_on_request(script, run):
    command = script("for _ in range(1234):\n  with cb.region('[red]parse'): pass")
    assert run(command).stderr == ""
    done = run(command, CYCLEBENCH_REGIONS="summary")
    assert "[red]parse  1,234" in done.stderr and done.stdout == ""


def test_bad_variables_only_warn(script, run):
    variables = {
        "CYCLEBENCH_REGIONS": "maybe",
        "CYCLEBENCH_REGION_EVENTS": "page-fults",
        "CYCLEBENCH_REGION_OVERHEAD": "ns=fast",
    }
    command = script("with cb.region('x'): pass\nprint(cb.region_stats()['x'].count)")
    done = run(command, PYTHONWARNINGS="error", **variables)
    assert done.stdout == "1\n"
    assert all(f"{name} is ignored" in done.stderr for name in variables)


def test_names_past_the_limit_are_counted_together():
    with pytest.warns(RuntimeWarning, match="more than 10,000 region names") as warnings:
        for number in range(10_050):
            enter(f"user {number}")
        enter("user 0")
    found = counts()
    assert (len(warnings), len(found), found["user 0"], found[_core.OTHER_REGIONS]) == (1, 10_001, 2, 50)
    cb.reset_regions("user 1", remove=True)
    enter("late")
    assert counts()["late"] == 1
