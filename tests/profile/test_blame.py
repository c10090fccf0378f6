"""Across revisions, the causes start with the functions in the diff."""

import json

import pytest
from compare.repos import BENCH

from cyclebench.analysis.causes import add_causes
from cyclebench.analysis.edits import Edits
from cyclebench.analysis.raw_samples import Frame, Readings, Stack
from cyclebench.model import Benchmark, Comparison, Figure, Samples
from cyclebench.sides.braced_functions import changed_function_lines

LINES = {"outer": 1, "f": 2, "g": 3, "helper": 4, "other": 5}


def blamed(old, new, changed):
    """Each side has the nanoseconds of its stacks, which are names with spaces between them."""

    def readings(costs):
        frames = {
            stack: tuple(Frame(each, "lib.py", LINES[each]) for each in stack.split()) for stack in costs
        }
        return Readings(calls=1, stacks=[Stack(frames[stack], 1000 * ns) for stack, ns in costs.items()])

    def exactly(ns):
        return Figure(ns, ns, ns, "timer")

    baseline = Benchmark(id="it", name="it", ns=exactly(sum(old.values())), samples=[Samples(calls=1)])
    found = Comparison(
        baseline="it", candidate="it", difference=exactly(sum(new.values()) - sum(old.values()))
    )
    edits = Edits({"src/lib.py": [range(LINES[each], LINES[each] + 1) for each in changed]}, ["src/lib.py"])
    add_causes(found, baseline, [(readings(old), readings(new))] * 6, 1, [edits, edits])
    assert found.unexplained.value == pytest.approx(0, abs=1e-6)
    return [(each.function, each.changed, round(each.difference.value)) for each in found.causes]


def test_a_caller_has_its_callees_time_once_even_if_it_recurses():
    old = {"f": 100, "f f g": 100, "other g": 100}
    assert blamed(old, {**old, "f f g": 400}, ["f"]) == [("f", True, 300), ("g", False, 300)]


def test_a_harmless_edit_to_a_caller_comes_after_the_edit_that_cost_the_time():
    old = {"outer": 100, "outer f g": 100}
    assert blamed(old, {**old, "outer f g": 400}, ["outer", "f"]) == [
        ("f", True, 300),
        ("outer", True, 300),
        ("g", False, 300),
    ]


def test_a_new_helper_comes_after_the_function_whose_work_it_took():
    found = blamed({"f": 500}, {"f": 100, "f helper": 500}, ["f", "helper"])
    assert found == [("f", True, 100), ("helper", True, 500)]


def test_a_changed_function_whose_cost_stays_is_no_cause():
    assert blamed({"f": 100, "other": 100}, {"f": 100, "other": 200}, ["f"]) == [("other", False, 100)]


def test_a_file_is_not_taken_for_another_whose_path_ends_alike():
    assert Frame("f", "lib.py", 1) not in Edits({"src/lib.py": [range(1, 2)]}, ["src/lib.py", "lib.py"])


BRACES = b"""#define OPEN {
namespace lexer {
struct Reader {
    int peek() const { return '}'; }
    int next() { return 1; }
};
static struct Reader *make(void)
{
    puts("} // {");
    return 0; /* } */
}
}
"""


@pytest.mark.parametrize(
    ("old", "new", "lines"),
    [
        (b"return 1", b"return 2", [range(5, 6)]),
        (b"// {", b"// }", [range(7, 12)]),
        (b"return 0; /* } */", b"return\n0 ;", []),
    ],
)
def test_changed_functions_between_braces(old, new, lines):
    assert changed_function_lines(BRACES.replace(old, new), BRACES) == lines


def causes(repo, *targets):
    (comparison,) = repo.compare(*targets, "--profile", status=1, limit="10%")["comparisons"]
    return [(each["function"], each["changed"]) for each in comparison["causes"]]


CALLS = (
    "def g():\n    for _ in range(500): pass\ndef f():\n    for _ in range({}): g()\ndef work():\n    f()\n"
)


@pytest.mark.slow
def test_a_function_that_calls_another_more_often_comes_first(repo):
    repo.commit({"lib.py": CALLS.format(2), "benchmarks/b.py": BENCH})
    repo.write({"lib.py": CALLS.format(20)})
    assert causes(repo, "benchmarks")[:2] == [("f", True), ("g", False)]


C_CALLS = """
__attribute__((noinline)) long g(long x) { for (int i = 0; i < 2000; i++) x = x * x + i; return x; }
long f(long x) {
    for (int i = 0; i < %d; i++) x = g(x) + 1;
    return x;
}
"""


@pytest.mark.slow
def test_bisect_blames_a_c_function_in_the_diff(repo):
    repo.commit({"lib.c": C_CALLS % 2})
    repo.commit({"lib.c": C_CALLS % 20})
    done = repo.cli("bisect", "HEAD~1..HEAD", "lib.c:f", "--profile", "--json", cwd=repo.root)
    found = json.loads(done.stdout)["comparisons"][0]["causes"]
    assert [(each["function"], each["changed"]) for each in found[:2]] == [("f", True), ("g", False)]


CYCLES = """
class Node:
    def __init__(self):
        self.links = [[], [], [], [], [], [], [], []]
def work():
    for _ in range(2000):
        node = Node()
        node.owner = {}
"""


@pytest.mark.slow
def test_reference_cycles_are_blamed_on_the_garbage_collector(repo):
    repo.commit({"lib.py": CYCLES.format("None"), "benchmarks/b.py": BENCH})
    repo.write({"lib.py": CYCLES.format("node")})
    assert causes(repo, "benchmarks")[:2] == [("work", True), ("(the garbage collector)", False)]
