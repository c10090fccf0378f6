"""How a launch's length is chosen, and how frameworks' output is read, on output like that of the real ones."""

import json
import re

import pytest
from helpers import only

import cyclebench as cb
from cyclebench.reach.edited_benchmarks import only_adds
from cyclebench.targets.bodies import criterion, go, google
from cyclebench.targets.bodies.pacing import Pace, Trial, counted_pace, shared_pace
from cyclebench.targets.bodies.timed import Skipped


def pace_of(each_ns, one_off_ns=0.0, untimed_ns=0.0, least_ns=10e6):
    def trial(count):
        timed_ns = one_off_ns + count * each_ns
        assert timed_ns + count * untimed_ns < 5e9 + 2 * each_ns
        return Trial(timed_ns, 3e6 + timed_ns + count * untimed_ns, least_ns)

    return counted_pace(trial)


@pytest.mark.parametrize("each_ns", [0.3, 50, 2e4, 3e6])
def test_a_launch_is_short(each_ns):
    pace = pace_of(each_ns)
    assert 10e6 <= pace.iterations * each_ns < 20e6 and not pace.has_one_off


def test_a_slow_iteration_is_made_once():
    assert pace_of(2e9).iterations == 1


def test_a_launch_drowns_its_one_off_work_as_far_as_the_framework_would():
    assert 50 * 2e6 <= 2e6 + pace_of(100, one_off_ns=2e6).iterations * 100 < 150e6
    pace = pace_of(100, one_off_ns=300e6)
    assert 1e9 <= pace.iterations * 100 < 1.5e9 and pace.has_one_off


def test_untimed_work_bounds_a_launch():
    assert pace_of(50, untimed_ns=40e3).iterations * 40e3 < 0.5e9


@pytest.mark.parametrize("later_ns", [1e3, 400e3])
def test_a_launch_is_long_if_later_iterations_cost_differently(later_ns):
    def trial(count):
        timed_ns = min(count, 1500) * 20e3 + max(count - 1500, 0) * later_ns
        return Trial(timed_ns, 3e6 + timed_ns)

    assert 0.5e9 <= trial(counted_pace(trial).iterations).timed_ns < 3e9


def test_a_busy_spell_does_not_lengthen_a_launch():
    spells = [3]

    def trial(count):
        timed_ns = count * 1e3 * (spells.pop() if count > 400_000 and spells else 1)
        return Trial(timed_ns, 3e6 + timed_ns)

    assert counted_pace(trial).iterations < 20_000 and not spells


def test_only_sides_of_like_cost_share_a_pace():
    assert shared_pace([Pace(100, 10), Pace(9000, 11, True)]) == shared_pace([Pace(9000, 11, True)])
    assert shared_pace([Pace(9000, 10), Pace(9, 1e4)]) is None


TRACE = (
    "gc 4 @0.061s 5%: 0.015+{}+0.004 ms clock, 0.03+0/1.2/0+0.009 ms cpu, 90->90->{} MB, {} MB goal, 2 P\n"
)


def test_a_go_launch_spans_several_collections_where_they_matter():
    small, large = TRACE.format(0.3, 0, 4), TRACE.format(40, 50, 64)
    assert go.collecting_span_ns(small, 1.0) == 8 * (4 << 20)
    assert go.collecting_span_ns(small + large, 1.0) == 8 * (50 << 20)
    assert go.collecting_span_ns(small, 0.01) == go.collecting_span_ns(large, 0) == 0
    assert pace_of(100, least_ns=400e6).iterations * 100 >= 400e6


def test_go_figures_are_the_last_of_the_benchmark_itself():
    line = (
        "{}-2   \tprinted\n     500\t{:>14} ns/op\t 81.20 MB/s\t  3.000 hits/op\t  16 B/op\t  1 allocs/op\n"
    )
    output = (
        line.format("BenchmarkA/b", 9.5)
        + line.format("BenchmarkA/b", 7.25)
        + line.format("BenchmarkA/b/c", 1)
    )
    figures = {"ns/op": 7.25, "MB/s": 81.2, "hits/op": 3, "B/op": 16, "allocs/op": 1}
    assert go.read_figures(output, "BenchmarkA/b") == figures and not go.read_figures("PASS\n", "BenchmarkA")


def test_a_go_benchmark_whose_name_starts_another_is_listed():
    result = "{0}\n{0}-2  \t       1\t  100.0 ns/op\t  0 B/op\t  0 allocs/op\n"
    output = (
        "BenchmarkA\n" + result.format("BenchmarkA/b") + result.format("BenchmarkA/b/c") + "BenchmarkA/d\n"
    )
    assert go.read_names(output, "BenchmarkA") == (
        ["BenchmarkA/b", "BenchmarkA/b/c", "BenchmarkA/d"],
        "BenchmarkA/d",
    )


@pytest.mark.parametrize(
    ("title", "identifier", "other"),
    [
        ("a (b)+/1", "a (b)+/1", "a (b)+/10"),
        ("x" * 100 + "...", "x" * 120, "y" + "x" * 120),
        ("twice #2", "twice", "twice more"),
        ("issue #2", "issue #2", "issue #20"),
        ("wait...", "wait...", "waiting"),
    ],
)
def test_a_criterion_title_selects_its_id(title, identifier, other):
    assert re.search(criterion.pattern_for(title), identifier) and not re.search(
        criterion.pattern_for(title), other
    )


def test_google_skips_with_a_message():
    row = {"run_name": "It", "run_type": "iteration", "skipped": True, "skip_message": "no GPU"}
    with pytest.raises(Skipped, match="no GPU"):
        google.read_runs(json.dumps({"context": {}, "benchmarks": [row]}), "It")


# What a library of that version reports of two threads that each take 1000 ns for an iteration.
GOOGLE = """#!/bin/sh
for word; do case $word in
    --help) echo '[--benchmark_list_tests] [--benchmark_min_time=`<integer>x` OR `<float>s` ]';;
    --benchmark_filter=*no?benchmark*) exit;;
    --benchmark_list_tests=*) list=It/threads:2;;
    --benchmark_out=*) echo '{"context": {"library_version": "VERSION"}, "benchmarks": [{"run_name": "It/threads:2",
        "run_type": "iteration", "threads": 2, "real_time": REAL, "cpu_time": 1000, "time_unit": "ns"}]}' > "${word#*=}";;
esac; done
echo $list
"""


def test_two_versions_of_google_benchmark_agree_on_threads(write):
    old, new = (
        write(version, GOOGLE.replace("VERSION", version).replace("REAL", real))
        for version, real in (("v1.8.5", "500"), ("v1.9.5", "1000"))
    )
    old.chmod(0o755)
    new.chmod(0o755)
    assert only(cb.compare_all(gbench=[old, new], budget=0.1).comparisons).ratio.value == pytest.approx(1)
    assert only(cb.run(gbench=new, budget=0.05).benchmarks).ns.value == pytest.approx(1000, rel=1e-4)


LOOP = "for i := 0; i < b.N; i++ {\n\tParse(text)\n}\ngroup!(all, scan);"


@pytest.mark.parametrize(
    ("old", "new", "is_added"),
    [
        ("i++", "i += 2", False),
        ("b.N", "b.N/2", False),
        ("(text)", "(text[:9])", False),
        ("(text)", "(short(text))", False),
        ("for", "b.ReportAllocs()\nfor", True),
        ("scan", "scan, parse", True),
        ("(text)", "( text ) // All of it.", True),
    ],
)
def test_any_edit_within_a_statement_rewrites_a_benchmark(old, new, is_added):
    assert only_adds(LOOP, LOOP.replace(old, new)) == is_added
