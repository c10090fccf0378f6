"""`--kernel` from end to end in the arm64 guest, where an instruction takes 2 cycles and 2 ns."""

from pathlib import Path

import pytest

from cyclebench.tuning import CALL_OVERLAP_CYCLES

pytestmark = pytest.mark.emulated

SOURCES = Path(__file__).with_name("kernel")

# The guest's timer interrupts every 4 ms, and this many turns take 10.
LONG = 2_500_000
SCRIPT = f"""
test -e /GUEST
export CYCLEBENCH_CACHE=/tmp/cache
dmesg -c > /dev/null
cyclebench run --kernel broken.c 2> broken.txt || echo $? > broken.status
cyclebench run --kernel loops.c --size 1000,{LONG} --trials 15 --json > run.json
cat /proc/modules > modules-between.txt
cyclebench compare --kernel loops.c --size 100 --json > compare.json
cat /proc/modules > modules-after.txt

env --default-signal=INT cyclebench run --kernel loops.c --size 10,{LONG} --trials 1500 --json > stopped.json &
until [ "$(cat /tmp/cyclebench-kernel-*/samples.txt 2> /dev/null | grep -c ^end)" -ge 15 ]; do
    kill -0 $!
    sleep 0.5
done
cat /proc/modules > modules-during.txt
kill -INT $!
wait $! || echo $? > stopped.status
cat /proc/modules >> modules-after.txt
dmesg > dmesg.txt
"""


@pytest.fixture(scope="module")
def run(arm64_guest):
    files = {"loops.c": SOURCES / "loops.c", "broken.c": "int bench_f(void) { oops }"}
    return arm64_guest.run(SCRIPT, files, timeout_s=1800)


def loop_at(run, size):
    return next(
        each
        for each in run.json("run.json")["benchmarks"]
        if (each["name"], each["size"]) == ("bench_loop", size)
    )


def test_a_failed_build_shows_the_compilers_message(run):
    assert run.text("broken.status") == "2\n"
    assert "broken.c does not compile as kernel code" in run.text("broken.txt")
    assert "oops" in run.text("broken.txt")


def test_a_loop_of_known_length_gives_its_exact_count(run):
    loop = loop_at(run, 1000)
    assert (loop["runner"], loop["mode"], loop["status"]) == ("kernel", "latency", "ok")
    assert loop["cycles"] == {
        "value": 4000,
        "low": 4000,
        "high": 4000 + CALL_OVERLAP_CYCLES,
        "source": "counted",
    }
    assert loop["ns"]["value"] == pytest.approx(4000, abs=16)
    assert loop["call"] == "bench_loop(size=1000)"
    assert loop["build"]["compiler"].startswith("gcc ")


def test_a_loop_that_spans_timer_ticks_gains_nothing_from_interrupts(run):
    loop = loop_at(run, LONG)
    assert loop["ns"]["value"] > 2 * 4e6
    assert [cycles for each in loop["samples"] for cycles in each["cycles"]] == [4 * LONG] * 15


def test_a_second_run_compares_30000_calls_of_each_side(run):
    result = run.json("compare.json")
    for benchmark in result["benchmarks"]:
        assert sum(len(each["cycles"]) for each in benchmark["samples"]) == 30_000
        assert benchmark["percentiles"]["cycles"]["p99.9"]["value"] == benchmark["cycles"]["value"]
    [comparison] = result["comparisons"]
    assert (comparison["metric"], comparison["verdict"]) == ("cycles", "slower")
    # One more instruction doubles the size.
    assert comparison["difference"] == {"value": 402, "low": 402, "high": 402, "source": "paired"}
    assert comparison["ratio"]["value"] == pytest.approx(802 / 400)


def test_ctrl_c_keeps_the_finished_results(run):
    assert "cyclebench" in run.text("modules-during.txt")
    assert run.text("stopped.status") == "130\n"
    assert [each["cycles"]["value"] for each in run.json("stopped.json")["benchmarks"]] == [40]


def test_the_module_is_gone_after_each_run_and_the_log_is_clean(run):
    assert "cyclebench" not in run.text("modules-between.txt") + run.text("modules-after.txt")
    assert [line for line in run.text("dmesg.txt").splitlines() if "taint" not in line] == []
