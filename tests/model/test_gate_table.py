"""The gate's outcome and exit status, from results that are written by hand."""

import json

import pytest

from cyclebench.analysis.gate import judge_gate
from cyclebench.model import Benchmark, Comparison, Figure, Notice, Result
from cyclebench.model.file import decode, encode

LIMIT = 0.02


def result_with(value=1.0, low=0.99, high=1.01):
    return Result(
        benchmarks=[Benchmark(id="old", name="old"), Benchmark(id="new", name="new")],
        comparisons=[Comparison(baseline="old", candidate="new", ratio=Figure(value, low, high, "paired"))],
    )


def notices_of(result, owner):
    owners = {
        "result": result,
        "baseline": result.benchmarks[0],
        "candidate": result.benchmarks[1],
        "comparison": result.comparisons[0],
    }
    return owners[owner].notices


every_owner = pytest.mark.parametrize("owner", ["result", "baseline", "candidate", "comparison"])


@every_owner
@pytest.mark.parametrize(
    ("effect", "outcome", "passed"),
    [("informs", "passed", True), ("widens", "passed", True), ("voids", "undecided", False)],
)
def test_the_effect_of_a_notice_decides_whatever_its_code(owner, effect, outcome, passed):
    result = result_with()
    notices_of(result, owner).append(Notice("never-seen-before", "Something happened.", effect))
    gate = judge_gate(result, LIMIT)
    assert (gate.outcome, gate.passed) == (outcome, passed)


def test_a_notice_must_state_its_effect():
    with pytest.raises(TypeError, match="effect"):
        Notice("code", "Message.")


@every_owner
@pytest.mark.parametrize(
    ("code", "effect"), [("not-judged", "voids"), ("shared-core", "widens"), ("uneven", "informs")]
)
def test_a_notice_in_an_older_file_gets_the_effect_that_its_code_had(owner, code, effect):
    result = result_with()
    notices_of(result, owner).append({"code": code, "message": "Old."})
    assert b"effect" not in encode(result)
    assert notices_of(decode(encode(result), "old.json"), owner) == [Notice(code, "Old.", effect)]


def test_an_upgrade_leaves_the_users_own_data_alone():
    info = {"notices": [{"code": "not-judged"}]}
    result = Result(benchmarks=[Benchmark(id="f", name="f", info=info)])
    assert json.loads(encode(decode(encode(result), "r")))["benchmarks"][0]["info"] == info
