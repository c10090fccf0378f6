"""A gate does not pass what it did not judge, unless that is accepted."""

import json
import shutil
import subprocess
import sys
import sysconfig

import pytest
from compare.repos import BENCH, WORK, codes

LIBRARY = "ROUNDS = 10\n" + WORK.format(500)
HEADER = "import pytest, lib\ndef test_kept(benchmark): benchmark(lib.work)\n"
TEST = "def test_it(benchmark): benchmark(lib.work)\n"
WITH_PARAMETERS = "@pytest.mark.parametrize('n', {})\ndef test_it(benchmark, n): benchmark(lib.work)\n"
SKIP = "@pytest.mark.skip\n"


def voided(found):
    """The codes of the notices that void each benchmark's verdict."""
    by_id = {}
    for work in found.work:
        tasks = [*work.comparison, *(task for plan in work.runs for task in plan)]
        noted = [each for task in tasks for owner in (task, *task.sides) for each in owner.notices]
        if voids := {each.code for each in noted if each.effect == "voids"}:
            by_id[work.id.rpartition(":")[2]] = voids
    return by_id


def undecided(project, *arguments, **more):
    """The first lines of the report of a gate that exits with status 3."""
    command = "compare", "--git", "HEAD", "--fail-above", "900%", *arguments
    lines = project.cli(*command, cwd=project.root, status=3, **more).stdout.splitlines()
    assert "undecided" in lines[0]
    return " ".join(lines[:6])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("before", "after", "lost"),
    [
        (TEST, "", "test_it"),
        (TEST, TEST.replace("test_it", "test_renamed"), "test_it"),
        (TEST, SKIP + TEST, "test_it"),
        (WITH_PARAMETERS.format([1, 2]), WITH_PARAMETERS.format([1, 3]), "test_it[2]"),
        (WITH_PARAMETERS.format("[lib.ROUNDS]"), WITH_PARAMETERS.format("[lib.ROUNDS]"), "test_it[10]"),
        ("", SKIP + TEST, None),
        (SKIP + TEST, SKIP + TEST + "# An edit.\n", None),
        (SKIP + TEST, "", None),
    ],
    ids=["removed", "renamed", "skipped", "parameters", "constant", "new", "always-skipped", "never-ran"],
)
def test_a_test_that_ran_at_the_baseline_must_be_compared(project, before, after, lost):
    project.commit({"lib.py": LIBRARY, "test_it.py": HEADER + before})
    project.write({"lib.py": LIBRARY.replace("10", "30"), "test_it.py": HEADER + after})
    assert voided(project.discover(pytest=".")) == ({lost: {"not-judged"}} if lost else {})


@pytest.mark.slow
@pytest.mark.parametrize("way", ["conftest", "deleted-file"])
def test_a_test_that_is_lost_with_no_edit_to_its_file(project, way):
    project.commit({"lib.py": LIBRARY, "tests/test_a.py": HEADER, "tests/test_b.py": "import lib\n" + TEST})
    if way == "conftest":
        hook = (
            "import pytest\ndef pytest_runtest_setup(item):\n    if item.name == 'test_it': pytest.skip()\n"
        )
        project.write({"tests/conftest.py": hook})
    else:
        (project.root / "tests/test_b.py").unlink()
    assert voided(project.discover(pytest="tests -o pythonpath=.")) == {"test_it": {"not-judged"}}


@pytest.mark.parametrize("folder", ["benchmarks", "."])
@pytest.mark.parametrize("is_deleted", [True, False], ids=["deleted", "emptied"])
def test_a_file_of_a_folder_cannot_take_its_benchmarks_away_unseen(project, folder, is_deleted):
    gone = f"{folder}/b.py"
    project.commit({"lib.py": LIBRARY, f"{folder}/a.py": BENCH, gone: BENCH.replace("_work", "_gone")})
    project.write({gone: "import lib\n"})
    if is_deleted:
        (project.root / gone).unlink()
    assert voided(project.discover(folder)) == {"bench_gone": {"not-judged"}}


@pytest.mark.slow
def test_a_rename_is_undecided_until_a_trailer_between_the_sides_accepts_it(project):
    project.commit({"lib.py": LIBRARY, "bench_it.py": BENCH})
    project.git("commit", "--allow-empty", "-qm", "Earlier\n\nAccept-slowdown: *")
    base = project.git("rev-parse", "HEAD").strip()
    project.edit("bench_it.py", "bench_work", "bench_renamed")
    project.git("commit", "-qam", "Rename\n\nIn a sentence, there is no Accept-slowdown: *")
    command = "compare", "--git", base, "bench_it.py", "--fail-above", "900%"
    said = project.cli(*command, "--fail-unresolved", cwd=project.root, status=1).stdout
    assert "Not judged (bench_work)" in " ".join(said.splitlines()[:3])
    project.git("commit", "--allow-empty", "-qm", "Accept\n\naccept-slowdown: *:bench_work")
    project.commit({"README": "Later."})
    gate = json.loads(project.cli(*command, "--json", cwd=project.root).stdout)["gate"]
    assert (gate["outcome"], gate["accepted"]) == ("passed", ["bench_it.py:bench_work"])


@pytest.mark.slow
def test_a_benchmark_that_imports_a_new_name_and_shrinks_its_input(project):
    library = "def work(n): return sum(range({} * n))\n"
    bench = "from lib import {}\ndef bench_work(): work({})\n"
    other = "import lib\ndef bench_other(): lib.work(9)\n"
    project.commit(
        {"lib.py": library.format(1), "bench_a.py": bench.format("work", 1000), "bench_b.py": other}
    )
    project.write({"lib.py": library.format(5) + "new = 1\n", "bench_a.py": bench.format("work, new", 100)})
    assert "because of own-file (bench_work)" in undecided(project, ".")
    assert project.compare(".", "--accept", "bench_a.py")["gate"]["outcome"] == "passed"


@pytest.mark.slow
def test_a_suite_in_a_repository_of_its_own(project, tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/lib.py").write_text(LIBRARY)
    (tmp_path / "site/lib-1.0.dist-info").mkdir()
    (tmp_path / "site/lib-1.0.dist-info/METADATA").write_text("Name: lib\nVersion: 1.0\n")
    project.commit({"bench_it.py": BENCH, "README": "Old."})
    project.write({"README": "New."})
    elsewhere = {"PYTHONPATH": str(tmp_path / "site")}
    assert "from the library's checkout" in undecided(project, "bench_it.py", env=elsewhere)
    gate = project.compare("bench_it.py", "--accept", "work", limit="2%", env=elsewhere)["gate"]
    assert (gate["outcome"], gate["not_reached"]) == ("passed", [])


def test_a_command_that_is_found_elsewhere(project):
    project.commit({"true.sh": "exit 0\n"})
    project.write({"true.sh": "sleep 1\n"})
    assert voided(project.discover(command="true")) == {"true": {"no-project-code"}}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("before", "after", "call"),
    [
        (
            "def work(): return [n for n in range(99)]",
            "def work(): return (n for n in range(999))",
            "benchmark",
        ),
        ("def work(): yield sum(range(99))", "def work(): yield sum(range(999))", "benchmark"),
        ("async def work(): sum(range(99))", "async def work(): sum(range(999))", "benchmark.pedantic"),
    ],
    ids=["list-to-generator", "generator-function", "pedantic-coroutine"],
)
def test_work_that_nothing_consumes(project, before, after, call):
    project.commit(
        {"lib.py": before, "test_it.py": f"import lib\ndef test_it(benchmark): {call}(lib.work)\n"}
    )
    project.write({"lib.py": after})
    assert "because of lazy-result" in undecided(project, "--pytest", ".", "--budget", "2")


@pytest.mark.slow
def test_a_c_benchmark_that_the_compiler_removed(project):
    header = (
        "static int work(void) {{ int sum = 0; for (int i = 0; i < {}; i++) sum += i * i; return sum; }}\n"
    )
    project.commit(
        {"work.h": header.format(99), "b.c": '#include "work.h"\nvoid bench_it(void) { work(); }\n'}
    )
    project.write({"work.h": header.format(999)})
    assert "because of below-resolution" in undecided(project, "b.c", "--budget", "2")


@pytest.mark.slow
def test_an_empty_python_benchmark_does_not_void_the_others(project):
    project.commit({"lib.py": LIBRARY, "bench_it.py": BENCH + "def bench_nothing(): pass\n"})
    document = project.compare("bench_it.py")
    assert document["gate"]["outcome"] == "passed" and "below-resolution" in codes(document["comparisons"][1])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("option", "value", "target", "code"),
    [
        ("--python", sys.executable, "b.py", "same-environment"),
        ("--toolchain", "cc -O2", "b.c", "same-build"),
    ],
    ids=["environment", "build"],
)
def test_two_sides_that_are_one(project, option, value, target, code):
    project.write({"b.py": "def bench_it(): sum(range(99))\n"})
    project.write({"b.c": "void bench_it(void) { for (volatile int i = 0; i < 99; i++); }\n"})
    done = project.cli(
        "compare", target, *[option, value] * 2, "--fail-above", "900%", cwd=project.root, status=3
    )
    assert f"because of {code}" in done.stdout


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
@pytest.mark.parametrize("is_in_place", [True, False], ids=["in-place", "installed"])
def test_changed_sources_of_a_binary_that_both_sides_load(project, tmp_path, monkeypatch, is_in_place):
    source = (
        '#include <Python.h>\nstatic PyModuleDef it = {PyModuleDef_HEAD_INIT, "speedups"};\n'
        "PyMODINIT_FUNC PyInit_speedups(void) { return PyModuleDef_Init(&it); }\n"
    )
    files = {"speedups.c": source, "Makefile": "speedups.so: speedups.c\n", ".gitignore": "*.so\n"}
    project.commit({**files, "lib.py": "import speedups\n" + LIBRARY, "bench_it.py": BENCH})
    folder = project.root if is_in_place else tmp_path / "site-packages"
    folder.mkdir(exist_ok=True)
    flags = ["-shared", "-fPIC", "-I", sysconfig.get_path("include")]
    flags += ["-undefined", "dynamic_lookup"] * (sys.platform == "darwin")
    subprocess.run(["cc", *flags, "speedups.c", "-o", folder / "speedups.so"], check=True)
    monkeypatch.setenv("PYTHONPATH", str(folder))
    project.write({"speedups.c": source + "int added;\n"})
    assert voided(project.discover("bench_it.py")) == {"bench_work": {"not-built"}}


@pytest.mark.slow
def test_a_changed_constant_that_only_a_cached_function_reads(project):
    cached = "import functools\nCOUNT = 50_000\n@functools.cache\ndef work(): return sum(range(COUNT))\n"
    project.commit({"lib.py": cached, "bench_it.py": BENCH})
    project.edit("lib.py", "50_000", "450_000")
    document = project.compare("bench_it.py", limit="50%", status=1)
    assert [document["comparisons"][at]["first_call"] for at in document["gate"]["tripped"]] == [True]
