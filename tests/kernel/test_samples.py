"""From a loader's file to figures and verdicts, on seeded samples of a made-up 2 GHz timer."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cyclebench.analysis.raw_samples import Criteria
from cyclebench.analysis.results import add_recordings
from cyclebench.api.kernel import is_loader_file, load_loader_file
from cyclebench.api.keywords import new_request
from cyclebench.errors import CyclebenchError, UsageError
from cyclebench.model import Result
from cyclebench.model.file import decode, encode
from cyclebench.model.metrics import CYCLES
from cyclebench.runners.kernel.plan import KernelSymbol, module_plan
from cyclebench.runners.kernel.results import board_result, read_capture
from cyclebench.runners.kernel.samples import parse_capture
from cyclebench.sampling.plan import Task
from cyclebench.targets.target import Target

TURNS, EMPTY_CYCLES = 64, 90
POINTS = "0 0 10000000 5000000 20000000 10000000"


def capture(
    *costs,
    counter=0,
    multiply=3,
    add=1,
    step=1,
    trials=1500,
    canary=0.17,
    report="",
    expect=None,
    points=POINTS,
):
    """Each side costs its cycles. The core's clock wanders from 2 to 4 GHz between stretches."""
    lot = random.Random(7)
    sides = [Target(f"f{at}", f"f{at}", KernelSymbol(f"s{at}", expect)) for at in range(len(costs))]
    plan = module_plan([Task(sides, None)], new_request("run", (), trials=trials).settings, [])
    lines = ["cyclebench-samples 1", plan.text(None).splitlines()[1], "cpuinfo model name : Made Up"]

    def ticks(cycles):
        return int((cycles * per_cycle + lot.random() * step) // step * step)

    for turn in range(plan.rounds):
        lines += ["round 0", f"timer tsc 1900000000 {step} 1 {points}", f"cpu 1 {counter} 2 {TURNS} {add}"]
        for cost in costs:
            lines.append(f"side ok 100 {report}")
            for at in range(trials // plan.rounds):
                if at % 20 == 0:
                    per_cycle = 0.6 if step > 1 else lot.uniform(0.5, 1.0) if at else 0.75
                    cycles = (3 * add, multiply, 8 * (canary if turn else 0.17))
                    chains = " ".join(str(ticks(TURNS * 128 * each)) for each in cycles)
                    lines.append(f"chains {chains} {chains}")
                spent = EMPTY_CYCLES + cost * (3 if at % 50 == 49 else 1)
                lines.append(
                    f"{ticks(spent)} {spent * counter} {ticks(EMPTY_CYCLES)} {EMPTY_CYCLES * counter}"
                )
        lines.append("end 0")
    return "\n".join([*lines, ""]).encode()


def measured(data):
    return board_result(parse_capture(data, "samples.txt"))


def compared(data, **more):
    result = Result()
    add_recordings(
        result,
        read_capture(result, parse_capture(data, "samples.txt"), Criteria(CYCLES, comparisons=4), **more),
    )
    return result.comparisons


def test_counted_cycles_lose_the_empty_call_and_keep_their_tail():
    result = measured(capture(500, counter=1))
    [benchmark] = result.benchmarks
    assert (benchmark.cycles.value, benchmark.cycles.source, benchmark.notices) == (500, "counted", [])
    assert [figure.value for figure in benchmark.percentiles["cycles"].values()] == [500, 500, 1500, 1500]
    assert (result.machine.cpu, result.machine.timebase.hz) == ("Made Up", 2e9)
    assert decode(encode(result), "saved").benchmarks[0].cycles == benchmark.cycles


@pytest.mark.parametrize(("multiply", "add"), [(3, 1), (4, 1), (5, 2)])
def test_estimated_cycles_follow_the_cores_clock_and_say_so(multiply, add):
    [benchmark] = measured(capture(5000, multiply=multiply, add=add)).benchmarks
    assert (benchmark.cycles.value, benchmark.cycles.source) == (pytest.approx(5000, rel=0.002), "estimated")
    assert [notice.code for notice in benchmark.notices] == ["no-counter"]


def test_a_short_call_is_right_although_the_clock_moves_within_a_round():
    [benchmark] = measured(capture(60)).benchmarks
    assert benchmark.cycles.low <= 60 <= benchmark.cycles.high
    assert benchmark.percentiles["cycles"]["p90"].value == pytest.approx(60, abs=3)


def test_a_coarse_timer_is_resolved_below_its_step():
    [benchmark] = measured(capture(100, step=26)).benchmarks
    assert benchmark.cycles.value == pytest.approx(100, abs=4)


def test_chains_that_are_not_whole_give_time_and_no_cycles():
    [benchmark] = measured(capture(5000, multiply=1)).benchmarks
    assert benchmark.cycles is None and benchmark.ns.value > 0 and benchmark.has_notice("unavailable")


@pytest.mark.parametrize("counter", [0, 1])
def test_an_empty_body_is_below_resolution(counter):
    [benchmark] = measured(capture(0, counter=counter)).benchmarks
    assert benchmark.has_notice("below-resolution") and benchmark.cycles.low <= 0 < benchmark.cycles.high


def test_a_shared_core_widens_the_interval():
    [benchmark] = measured(capture(500, counter=1, canary=0.25)).benchmarks
    assert benchmark.has_notice("shared-core") and benchmark.cycles.low < 400 < benchmark.cycles.value


def test_a_failed_calibration_falls_back_to_the_kernels_rate():
    result = measured(capture(500, trials=15, points="0 0 5 5 900 10"))
    assert (result.machine.timebase.hz, result.notices[0].code) == (1.9e9, "timebase-fallback")


@pytest.mark.parametrize(
    ("report", "expect", "returned", "error"),
    [
        ("returned 7", "7", "7", None),
        ("returned double 3ff8000000000000", "1.5", "1.5", None),
        ("returned -22", "0", None, "returned -22, not the expected 0"),
        ("broken it repeats its output", None, None, "it repeats its output"),
    ],
)
def test_what_a_call_returned_is_shown_and_checked(report, expect, returned, error):
    [benchmark] = measured(capture(500, trials=15, report=report, expect=expect)).benchmarks
    assert benchmark.returned == returned
    assert (benchmark.error is None) if error is None else (error in benchmark.error and not benchmark.ns)


@pytest.mark.parametrize("counter", [0, 1])
def test_verdicts(counter):
    found = compared(capture(5000, 5000, 5050, 4000, 0, counter=counter, trials=600))
    assert [each.verdict for each in found] == ["same", "slower", "faster", "faster"]
    assert found[1].ratio.value == pytest.approx(1.01, abs=0.001)
    assert found[3].ratio is None and found[3].confidence == 1 - 0.05 / 4


def test_with_no_cycles_time_is_judged_unless_cycles_were_asked_for():
    data = capture(5000, 20000, multiply=1, trials=300)
    assert [(each.metric, each.verdict) for each in compared(data, or_time=True)] == [("ns", "slower")]
    assert compared(data)[0].difference is None


def test_too_few_trials_give_no_verdict():
    [comparison] = compared(capture(500, 900, counter=1, trials=2))
    assert (comparison.verdict, comparison.notices[0].code) == ("unresolved", "few-replicates")


SMALL = capture(500, trials=15, report="retries 1 2")


def test_a_file_from_a_serial_console_opens(tmp_path):
    path = tmp_path / "samples.txt"
    path.write_bytes(SMALL.replace(b"\n", b"\r\n"))
    assert is_loader_file(str(path)) and not is_loader_file(__file__) and not is_loader_file(str(tmp_path))
    assert load_loader_file(str(path)).benchmarks[0].info["retries"] == 0.5


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (SMALL[:30], "cut short"),
        (SMALL[:-20], "cut short before any benchmark"),
        (SMALL.replace(b"samples 1", b"samples 2"), "another version"),
        (SMALL.replace(b"round 0", b"round 5"), "damaged at line 4"),
        (SMALL.replace(b"retries 1 2", b"retries 1"), "damaged at line 7"),
    ],
    ids=["heading", "last-round", "version", "group", "report"],
)
def test_a_damaged_file_is_named(tmp_path, data, message):
    (tmp_path / "samples.txt").write_bytes(data)
    with pytest.raises(UsageError, match=f"samples.txt: .*{message}"):
        load_loader_file(str(tmp_path / "samples.txt"))


@given(
    st.integers(0, len(SMALL) - 1),
    st.integers(0, 40),
    st.sampled_from([b"", b"0", b" ", b"\n", b"-", b"\xff"]),
)
def test_damage_anywhere_gives_a_result_or_an_error_of_ours(at, length, put):
    try:
        result = measured(SMALL[:at] + put + SMALL[at + length :])
    except CyclebenchError as error:
        assert error.remedy
    else:
        assert decode(encode(result), "saved").format == "cyclebench"
