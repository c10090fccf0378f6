"""The changed code must have been timed."""

import pytest
from compare.repos import BENCH, codes

STORE = "calls = 0\ndef work():\n    global calls\n    calls += 1\n"
CACHED = "import functools\n{}\ndef work():\n    return sum(range({}))\n"


def least_calls(project):
    (work,) = project.discover("bench_it.py").work
    return work.comparison[0].least_calls


def test_a_changed_line_that_runs_in_every_call_needs_no_more_calls(project):
    project.commit({"lib.py": STORE, "bench_it.py": BENCH})
    project.write({"lib.py": STORE + "    if calls < 0:\n        raise ValueError\n"})
    assert least_calls(project) == 0


def test_a_changed_line_that_never_runs_gets_thousands_of_calls(project):
    project.commit({"lib.py": STORE, "bench_it.py": BENCH})
    project.write({"lib.py": STORE + "    if calls < 0:\n        print(calls)\n"})
    assert least_calls(project) == 834


@pytest.mark.parametrize("compaction", ["sum(range(9))", "compact()"], ids=["inline", "called"])
def test_every_replicate_meets_a_changed_line_that_runs_rarely(project, compaction):
    rare = f"    if calls % 2500 == 0:\n        {compaction}\ndef compact():\n    sum(range(9))\n"
    project.commit({"lib.py": STORE + rare, "bench_it.py": BENCH})
    project.edit("lib.py", "9", "99")
    assert 3 * 2500 <= least_calls(project) <= 4 * 2500


@pytest.mark.slow
def test_a_rare_compaction_fails_the_gate(project):
    steady = STORE + "    sum(range(2000))\n"
    others = "".join(f"def bench_{at}(): abs({at})\n" for at in range(9))
    project.commit({"lib.py": steady, "bench_it.py": BENCH + others})
    project.write({"lib.py": steady + "    if calls % 2500 == 0:\n        sum(range(5_000_000))\n"})
    (comparison,) = project.compare("bench_it.py", limit="2%", status=1)["comparisons"]
    assert comparison["calls"] >= 6 * 2500


@pytest.mark.slow
def test_a_function_behind_a_cache_fails_on_its_first_calls(project):
    project.commit({"lib.py": CACHED.format("@functools.cache", 20_000), "bench_it.py": BENCH})
    project.edit("lib.py", "20000", "180000")
    document = project.compare("bench_it.py", limit="50%", status=1)
    assert [document["comparisons"][at]["first_call"] for at in document["gate"]["tripped"]] == [True]


@pytest.mark.slow
def test_a_new_cache_gains_only_on_repeated_calls(project):
    project.commit({"lib.py": CACHED.format("", 100_000), "bench_it.py": BENCH})
    project.write({"lib.py": CACHED.format("@functools.cache", 300_000)})
    later, first = project.compare("bench_it.py", limit="20%", status=1)["comparisons"]
    assert (later["verdict"], first["verdict"]) == ("faster", "slower")
    assert "Only repeated calls gain" in later["notices"][codes(later).index("first-call")]["message"]


def test_every_benchmark_that_could_run_a_rare_function_is_searched(project):
    library = "def image(): return 1\ndef render(kind):\n    sum(range(3000))\n    if kind == 200: image()\n"
    benchmarks = (
        "import itertools, lib\nKINDS = itertools.count()\n"
        "def bench_same(): lib.render(0)\ndef bench_varied(): lib.render(next(KINDS)); sum(range(9000))"
    )
    project.commit({"lib.py": library, "bench_it.py": benchmarks})
    project.edit("lib.py", "return 1", "return 2")
    found = project.discover("bench_it.py")
    assert found.change.not_run == [] and found.work[1].comparison[0].least_calls >= 3 * 200


def test_the_first_calls_of_each_benchmark_behind_a_cache_are_compared(project):
    benchmarks = BENCH.replace("work()\n", "work(); sum(range(99999))\n") + "def bench_quick(): lib.work()"
    project.commit({"lib.py": CACHED.format("@functools.cache", 20), "bench_it.py": benchmarks})
    project.edit("lib.py", "20", "2000")
    assert [each.first_calls.function for each in project.discover("bench_it.py").work] == ["work", "work"]


@pytest.mark.parametrize(
    ("old", "new", "may_miss"), [("9)", "99)", False), ("= 1", "= 2", True)], ids=["function", "constant"]
)
def test_a_first_call_can_hide_only_a_change_that_it_may_meet(project, old, new, may_miss):
    library = "SIZE = 1\ndef rare(): return sum(range(9))\ndef work(): return SIZE or rare()\n"
    project.commit({"lib.py": library, "bench_it.py": BENCH})
    project.edit("lib.py", old, new)
    (work,) = project.discover("bench_it.py").work
    assert work.may_miss_change == may_miss


def test_a_changed_library_that_no_benchmark_loads_is_listed(project):
    library = "import ctypes, os\nused = ctypes.CDLL(os.path.dirname(__file__) + '/used.so')\ndef work(): used.f()\n"
    project.commit(
        {"lib.py": library, "bench_it.py": BENCH, "f.c": "int f(void) { return 1; }", ".gitignore": "*.so"}
    )
    project.edit("f.c", "1", "2")
    found = project.discover("bench_it.py", build="cc -shared -fPIC f.c -o used.so && cp used.so unused.so")
    assert found.change.not_loaded == ["unused.so"]
