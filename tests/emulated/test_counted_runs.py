"""`cyclebench run` on the arm64 guest's PMU, where an instruction takes 2 cycles."""

import pytest

pytestmark = pytest.mark.emulated

SOURCE = r"""
void bench_loop(unsigned long size) { __asm__ volatile("1: subs %0, %0, #1\n\tb.ne 1b" : "+r"(size) : : "cc"); }
"""
# The emulated PMU counts little but instructions, so these are twelve spellings of that one event.
TWELVE = ["instructions", *(f"r{'0' * zeros}8:u" for zeros in range(11))]
SCRIPT = f"""
export CYCLEBENCH_CACHE=/tmp/cache
run="cyclebench run loop.c --budget 0.05 --json"
as_user="setpriv --reuid=65534 --regid=65534 --clear-groups"
setting() {{ test -e /GUEST && echo $2 > /proc/sys/kernel/$1; }}

$as_user $run --size 1000 --events instructions > paranoid-3.json
setting perf_event_paranoid 2
$as_user $run --size 1000,11000 --events instructions,cycles > paranoid-2.json
setting perf_user_access 1
setting perf_event_paranoid 1
$as_user $run --size 1000,11000 --events {",".join(TWELVE)} > twelve.json
"""


@pytest.fixture(scope="module")
def run(arm64_guest):
    return arm64_guest.run(SCRIPT, {"loop.c": SOURCE})


def test_cycles_are_counted(run):
    assert {benchmark["cycles"]["source"] for benchmark in run.json("twelve.json")["benchmarks"]} == {
        "counted"
    }
    # In user mode alone, where no interrupt is counted.
    small, large = (benchmark["cycles"] for benchmark in run.json("paranoid-2.json")["benchmarks"])
    assert small["source"] == large["source"] == "counted"
    assert large["value"] - small["value"] == pytest.approx(4 * 10_000, rel=0.005)


def test_twelve_events_are_exact_because_they_take_separate_passes(run):
    for benchmark in run.json("twelve.json")["benchmarks"]:
        counts = {name: (count["value"], count["source"]) for name, count in benchmark["counters"].items()}
        # The first includes the kernel, and so now and then an interrupt.
        with_kernel, source = counts.pop("instructions")
        assert with_kernel >= 2 * benchmark["size"] and source == "counted"
        assert counts == dict.fromkeys(TWELVE[1:], (2 * benchmark["size"], "counted"))


def test_a_user_at_paranoid_2_counts_user_mode_by_system_calls(run):
    benchmark, _ = run.json("paranoid-2.json")["benchmarks"]
    instructions = benchmark["counters"]["instructions"]
    assert (instructions["value"], instructions["scope"]) == (2000, "user")
    assert benchmark["cycles"]["source"] == "counted"
    assert benchmark["derived"]["ipc"]["value"] == pytest.approx(0.5)


def test_a_user_at_paranoid_3_gets_the_time_and_the_reason(run):
    [benchmark] = run.json("paranoid-3.json")["benchmarks"]
    assert benchmark["counters"] == {"instructions": None}
    assert benchmark["ns"]["value"] == pytest.approx(4000, rel=0.05)
    assert not benchmark["cycles"] or benchmark["cycles"]["source"] == "estimated"
    assert any("perf_event_paranoid is 3" in notice["message"] for notice in benchmark["notices"])
