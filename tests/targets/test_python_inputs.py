"""Fresh and rotating inputs in Python, and the notices about calls that are unlike each other."""

import functools
import io
import shutil

import pytest
from helpers import codes, only
from simulated import jobs
from simulated.host import Body

import cyclebench as cb


def test_each_set_up_runs_just_before_its_own_call():
    @functools.cache
    def square(number):
        return number * number

    def miss(_):
        square(3)
        assert square.cache_info()[:2] == (0, 1)

    assert cb.bench(miss, setup=square.cache_clear, fresh=True, budget=0.1).samples[0].calls > 1


def test_freeing_a_fresh_input_is_not_timed():
    benchmark = cb.bench(len, setup=lambda: [str(number) for number in range(20_000)], fresh=True)
    assert benchmark.ns.value < 40_000


@pytest.mark.skipif(not shutil.which("valgrind"), reason="needs Valgrind")
def test_the_simulator_runs_each_set_up_before_its_call_and_counts_none(document, write):
    write(
        "it.py",
        """
        import cyclebench as cb
        ready = []
        @cb.case(setup=lambda: ready.append(sum(range(5000))), fresh=True)
        def bench_it(_):
            assert len(ready) == 1
            ready.clear()
        """,
    )
    benchmark = only(document("run", "it.py", "--simulate", budget=None)["benchmarks"])
    assert 100 < benchmark["counters"]["instructions"]["value"] < 3000


@pytest.mark.parametrize("more", [(), ("--trials", 200)])
def test_inputs_come_in_turn(document, write, more):
    write(
        "it.py",
        """
        import cyclebench as cb
        calls = 0
        @cb.case(inputs=range(3), args=["then"])
        def bench_it(number, word):
            global calls
            assert (number, word) == (calls % 3, "then")
            calls += 1
        """,
    )
    benchmark = only(document("run", "it.py", *more)["benchmarks"])
    assert benchmark["samples"][0]["calls"] % 3 == bool(more)


def test_bad_inputs():
    with pytest.raises(cb.CyclebenchError, match="empty"):
        cb.case(inputs=[])
    with pytest.raises(cb.CyclebenchError, match="choose one"):
        cb.bench(len, inputs=["a"], setup=list)


NOTICES = {"lazy-result", "slow-first-call", "cached-import", "constructor"}


@pytest.mark.parametrize(
    ("statement", "setup", "expected"),
    [
        ("map(str, x)", "", "lazy-result"),
        ("y = (str(v) for v in x)", "", "lazy-result"),
        ("re.finditer('a', 'aa')", "import re; re.compile('a')", "lazy-result"),
        ("list(map(str, x))", "", None),
        ("db.execute('select 1')", "import sqlite3; db = sqlite3.connect(':memory:')", None),
        ("sum(it)", "it = iter(x)", "slow-first-call"),
        ("sum(it)", "it = map(abs, x)", "slow-first-call"),
        ("next(it)", "import itertools; it = itertools.count()", None),
        ("x.sort()", "x.reverse()", "slow-first-call"),
        ("a.sort()", "import numpy; a = numpy.array(x[::-1])", "slow-first-call"),
        ("d['rows'].sort()", "d = {'rows': x[::-1]}", "slow-first-call"),
        ("list(it)", "import re; it = re.finditer('a', 'aa')", "slow-first-call"),
        ("f.readlines()", "import io; f = io.StringIO('a\\n' * 50_000)", "slow-first-call"),
        ("f.seek(0); f.readlines()", "import io; f = io.StringIO('a\\n' * 1000)", None),
        ("x.clear()", "", "slow-first-call"),
        ("f(9)", "import functools; f = functools.cache(abs)", "slow-first-call"),
        ("sorted(x)", "x.reverse()", None),
        ("a.sum()", "import numpy; a = numpy.ones(1000)", None),
        ("json.loads(text)", "import json; text = json.dumps(x)", None),
        ("import decimal; decimal.Decimal(1)", "", None),
        ("import asyncio", "", "cached-import"),
    ],
)
def test_each_notice_fires_on_its_case_alone(document, statement, setup, expected):
    arguments = "-c", statement, "--setup", f"x = list(range(1000)); {setup}"
    assert codes(only(document("run", *arguments, budget=0.1)["benchmarks"])) & NOTICES == {expected} - {None}


def test_a_callables_result_and_its_input():
    assert "lazy-result" in codes(cb.bench(zip, args=("ab", "cd"), budget=0.05))
    assert "lazy-result" not in codes(cb.bench(io.StringIO, budget=0.05))
    spent = iter(range(1000))
    advice = only(
        [each for each in cb.bench(lambda: sum(spent), budget=0.05).notices if each.code == "slow-first-call"]
    )
    assert "fresh=True" in advice.message and "@cb.case" not in advice.message


def test_a_class_as_the_target(document, write):
    write("it.py", "class Parser: pass")
    assert "constructor" in codes(only(document("run", "it.py:Parser", budget=0.05)["benchmarks"]))


def test_a_cost_that_drifts():
    assert "drifting-cost" in codes(jobs.run(Body(300, growth=0.05))[0])
    assert "drifting-cost" not in codes(jobs.run(Body(300))[0])
