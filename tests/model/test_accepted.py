"""What a gate excuses, and what it says when it is undecided, from results that are written by hand."""

import json

import pytest

from cyclebench.analysis.gate import judge_gate
from cyclebench.cli.targets import status_of
from cyclebench.model import Benchmark, Comparison, Figure, Machine, Result, SideDescription, notices

LIMIT = 0.02
STEADY, SLOWER, WIDE, NO_INTERVAL = (1, 0.99, 1.01), (2, 1.9, 2.1), (1.11, 0.99, 1.25), (1, None, None)


def suite(**ratios):
    sides = "main", "working tree"
    return Result(
        sides=[SideDescription(name=each) for each in sides],
        benchmarks=[Benchmark(id=name, name=name, side=side) for name in ratios for side in sides],
        comparisons=[
            Comparison(baseline=name, candidate=name, ratio=Figure(*ratio, "paired"), calls=1000 * (at + 1))
            for at, (name, ratio) in enumerate(ratios.items())
        ],
    )


def judged(result, is_strict=False, **more):
    result.gate = judge_gate(result, LIMIT, is_strict, **more)
    return result.gate.outcome, status_of(result, is_strict)


@pytest.mark.parametrize("is_strict", [False, True])
@pytest.mark.parametrize("ratio", [SLOWER, WIDE, NO_INTERVAL])
def test_an_accepted_benchmark_stays_visible_and_decides_nothing(ratio, is_strict):
    result = suite(a=STEADY, b=ratio)
    result.comparisons[1].notices.append(notices.LAZY_RESULT)
    result.benchmarks[2].notices.append(notices.LAZY_RESULT)
    assert judged(result, is_strict, accepted=["a"])[0] != "passed"
    assert judged(result, is_strict, accepted=["b"]) == ("passed", 0)
    assert any(line.startswith("b ") and line.endswith("accepted") for line in repr(result).splitlines())


def test_a_failure_comes_first_unless_it_is_accepted():
    result = suite(a=SLOWER)
    result.benchmarks.append(Benchmark(id="b", name="b", status="failed", error="It broke"))
    assert judged(result) == judged(result, is_strict=True) == ("undecided", 3)
    assert "because b failed: It broke" in " ".join(repr(result).splitlines()[:3])
    assert judged(result, accepted=["b"]) == ("failed", 1)
    assert judged(result, accepted=["a", "b"]) == ("passed", 0)


def test_accepting_everything_lifts_a_notice_on_the_result_but_not_an_interruption():
    result = suite(a=STEADY, b=STEADY)
    result.notices.append(notices.SAME_ENVIRONMENT)
    assert judged(result, accepted=["a"]) == ("undecided", 3)
    assert judged(result, accepted=["a", "b"]) == ("passed", 0)
    assert judged(result, accepted=["a", "b"], is_whole=False) == ("undecided", 3)


def test_a_new_benchmark_does_not_block_whatever_its_figure():
    result = suite(a=STEADY)
    noted = [notices.only_on_side("working tree", "it is new"), notices.LAZY_RESULT]
    result.benchmarks.append(Benchmark(id="b", name="b", notices=noted))
    assert judged(result) == ("passed", 0)
    noted.append(notices.baseline_failed("main"))
    assert judged(result) == ("undecided", 3)


def test_a_gate_of_nothing_but_empty_code_is_undecided():
    result = suite(a=STEADY)
    empty = result.comparisons[0]
    empty.ratio, empty.difference, empty.verdict = None, Figure(0, -0.1, 0.1, "paired"), "same"
    empty.notices.append(notices.NO_RATIO)
    assert judged(result) == ("undecided", 3)
    assert judged(result, not_reached=["b"]) == ("passed", 0)


@pytest.mark.parametrize(
    ("ratios", "is_whole", "reason", "remedy"),
    [
        ({"a": NO_INTERVAL}, True, "no interval for a", "--budget"),
        ({"a": WIDE}, True, "not ruled out in a", "--budget"),
        ({"a": (1.01, 0.99, 1.03)}, True, "still holds the limit", "--budget"),
        ({"a": STEADY}, False, "cut short", "Run it again"),
        ({}, True, "no benchmark did measurable work", "Name one"),
    ],
)
def test_an_undecided_gate_says_why_and_what_would_decide_it(ratios, is_whole, reason, remedy):
    result = suite(**ratios)
    assert judged(result, is_strict=True, is_whole=is_whole) == ("undecided", 1)
    first_lines = " ".join(repr(result).splitlines()[:4])
    assert reason in first_lines and remedy in first_lines


def test_the_report_gives_the_calls_that_were_timed():
    result = suite(a=STEADY, b=STEADY)
    judged(result)
    assert "Calls timed on each side: from 1,000 (a) to 2,000" in repr(result)


@pytest.fixture
def gate_on_saved(cli, tmp_path):
    def gate(old, new, *options, cpus=("one", "one"), status):
        for name, costs, cpu in zip(("old.json", "new.json"), (old, new), cpus, strict=True):
            benchmarks = [
                Benchmark(id=each, name=each, ns=ns and Figure(ns, ns - 0.1, ns + 0.1, "timer"))
                for each, ns in costs.items()
            ]
            Result(machine=Machine(cpu=cpu), benchmarks=benchmarks).save(tmp_path / name)
        return cli("compare", "old.json", "new.json", "--fail-above", "90%", *options, status=status)

    return gate


def test_saved_files_follow_the_same_rules(gate_on_saved):
    kept = {"kept": 100, "skipped": None}
    gate_on_saved(kept, {**kept, "added": 100}, status=0)
    assert "Not judged (gone)" in gate_on_saved({**kept, "gone": 100}, kept, status=3).stdout
    done = gate_on_saved(
        {**kept, "gone": 100}, {"kept": 900}, "--accept", "gone", "--accept", "k*", "--json", status=0
    )
    assert json.loads(done.stdout)["gate"]["accepted"] == ["kept", "gone"]
    assert "because of different-machines" in gate_on_saved(kept, kept, cpus=("one", "two"), status=3).stdout


def test_an_empty_pattern_or_one_with_no_gate_is_bad_usage(cli):
    assert "is empty" in cli("compare", "a.py", "b.py", "--fail-above", "2%", "--accept", "", status=2).stderr
    assert "--fail-above" in cli("compare", "a.py", "b.py", "--accept", "a", status=2).stderr
