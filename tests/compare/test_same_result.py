"""Whether both sides give the same result, in real workers."""

import json
import shutil

import pytest
from helpers import codes, only

import cyclebench as cb

HASH_C = """
#include <stddef.h>
#include <stdint.h>
uint64_t whole(const uint8_t *data, size_t size) {
    uint64_t hash = 5381;
    for (size_t i = 0; i < size; i++) hash = hash * 33 + data[i];
    return hash;
}
uint64_t shifted(const uint8_t *data, size_t size) {
    uint64_t hash = 5381;
    for (size_t i = 0; i < size; i++) hash = (hash << 5) + hash + data[i];
    return hash;
}
uint64_t skipping(const uint8_t *data, size_t size) { return whole(data, size - 64); }
"""

SCALE_C = """
#include <stddef.h>
void divided(float *out, const float *in, size_t size) { while (size--) out[size] = in[size] / 3; }
void multiplied(float *out, const float *in, size_t size) { while (size--) out[size] = in[size] * (1.0f / 3); }
void halved(float *out, const float *in, size_t size) { while (size--) out[size] = in[size] / 2; }
"""

HASH_PY = """
def digest(data):
    total = 0
    for start in range(0, len(data) - {}, 64):
        total = (total * 33 + sum(data[start : start + 64])) % 2**61
    return total
"""

QUERY = """
import random, sqlite3
database = sqlite3.connect(":memory:")
database.execute("create table prices (price)")
database.executemany("insert into prices values (?)", [(random.random(),) for _ in range(50)])
def query(order): return database.execute("select price from prices " + order).fetchall()
"""


def answers(document):
    return [each["same_result"] for each in document["comparisons"]]


def statements(*texts):
    return [word for text in texts for word in ("-c", text)]


def test_a_c_hash_that_skips_a_block_differs(write, document):
    write("hash.c", HASH_C)
    targets = (f"hash.c:{name}" for name in ("whole", "shifted", "skipping"))
    assert answers(document("compare", *targets, "--size", 512)) == [True, False]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("valgrind"), reason="needs Valgrind")
def test_simulated_sides_are_compared_too(write, document):
    write("hash.c", HASH_C)
    targets = (f"hash.c:{name}" for name in ("whole", "shifted", "skipping"))
    assert answers(document("compare", *targets, "--size", 512, "--simulate", budget=None)) == [True, False]


def test_a_c_function_is_judged_by_its_buffers_with_rounding_allowed(write, document):
    write("scale.c", SCALE_C)
    targets = (f"scale.c:{name}" for name in ("divided", "multiplied", "halved"))
    assert answers(document("compare", *targets, "--size", 512)) == [True, False]


def test_a_query_that_drops_its_ordering_differs_on_random_data(document):
    texts = statements("query('order by price')", "sorted(query(''))", "query('')")
    assert answers(document("compare", "--setup", QUERY, *texts)) == [True, False]


def test_an_order_that_follows_the_hash_seed_differs_from_a_sorted_one(document):
    texts = statements("sorted(set(words))", "list(set(words))")
    assert answers(document("compare", "--setup", "words = [*map(str, range(40))]", *texts)) == [False]


@pytest.mark.parametrize(
    "text",
    [
        "time.time()",
        "time.perf_counter()",
        "datetime.datetime.now()",
        "os.getpid()",
        "SECRET",
        "id([])",
        "None",
    ],
)
def test_a_side_that_does_not_agree_with_itself_gives_null(document, text):
    setup = "import datetime, os, time; SECRET = os.urandom(8)"
    assert answers(document("compare", "--setup", setup, *statements(text, f"({text})"))) == [None]


def test_a_clock_whose_readings_sometimes_agree_never_differs(document):
    texts = statements("int(time.monotonic() * 30)", "int(30 * time.monotonic())")
    assert only(answers(document("compare", "--setup", "import time", *texts))) is not False


def test_an_argument_that_the_call_changed_is_a_result():
    result = cb.compare_all(
        lambda items: items.sort(),
        lambda items: items.sort(key=abs),
        lambda items: items.reverse(),
        setup=lambda: [2, 3, 1],
        fresh=True,
        budget=0.3,
    )
    assert [each.same_result for each in result.comparisons] == [True, False]


def test_commands_are_judged_by_their_output(document):
    commands = ["echo 0.30000000000000004 s", "echo 0.3 s", "echo 0.4 s", "date +%N"]
    found = document("compare", *(word for each in commands for word in ("--command", each)))
    assert answers(found) == [True, False, None]


def test_a_difference_comes_first_in_every_report_and_voids_a_gate_only_on_request(cli, tmp_path):
    gate = [
        "compare",
        *statements("sum(range(99))", "sum(range(98))"),
        "--trials",
        60,
        "--fail-above",
        "100000%",
    ]
    assert "The results differ. sum(range(98))" in cli(*gate, "-o", "saved.json").stdout
    for name in ("report.md", "report.html"):
        cli("report", "saved.json", "-o", name)
        assert "The results differ. sum(range(98))" in (tmp_path / name).read_text()
    strict = json.loads(cli(*gate, "--require-same-result", "--json", status=3).stdout)
    assert strict["gate"]["outcome"] == "undecided"
    assert "different-result" in codes(only(strict["comparisons"]))


@pytest.mark.slow
def test_a_python_hash_that_skips_a_block_differs_across_revisions(repo):
    tests = (
        "import lib\nDATA = bytes(range(256)) * 4\n"
        "def test_digest(benchmark): benchmark(lib.digest, DATA)\n"
        "def test_path(benchmark): benchmark(lambda: [lib.digest(b''), lib.__file__])\n"
        "def test_rounds(benchmark): benchmark.pedantic(lib.digest, (DATA,), rounds=20)\n"
    )
    repo.commit({"lib.py": HASH_PY.format(0), "test_lib.py": tests})
    repo.write({"lib.py": HASH_PY.format(64)})
    found = repo.compare("--pytest", "test_lib.py", "--budget", 0.3, status=None)
    by_name = {each["candidate"].rpartition("::")[2]: each["same_result"] for each in found["comparisons"]}
    assert by_name == {"test_digest": False, "test_path": True, "test_rounds": False}
    (repo.root.parent / "saved.json").write_text(json.dumps(found))
    rows = [
        line for line in repo.cli("report", "saved.json").stdout.splitlines() if "the results differ" in line
    ]
    assert len(rows) == 2
    assert all(row.split()[1:4] == ["the", "results", "differ"] for row in rows)
