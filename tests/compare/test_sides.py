"""Two revisions, and several environments."""

import json
import subprocess
import sys

import pytest
from compare.repos import BENCH, WORK, codes, ratio
from helpers import find_python

import cyclebench as cb


def test_two_revisions_ignore_the_working_tree(repo, monkeypatch):
    repo.commit({"lib.py": WORK.format(500), "bench_lib.py": BENCH})
    repo.commit({"lib.py": WORK.format(4000)})
    repo.write({"lib.py": "raise SystemExit"})
    monkeypatch.chdir(repo.root)
    result = cb.compare_all("bench_lib.py", git=["HEAD~1", "HEAD"], fail_above=0.5)
    assert result.gate.outcome == "failed" and result.comparisons[0].ratio.value > 2
    assert [each.commit for each in result.sides] == repo.git("rev-parse", "HEAD~1", "HEAD").split()


def environment(folder, turns, python=sys.executable):
    """Without cyclebench, and with a version of `lib`."""
    subprocess.run([python, "-m", "venv", "--without-pip", folder], check=True)
    (packages,) = folder.glob("lib/*/site-packages")
    (packages / "lib.py").write_text(WORK.format(turns))
    (about := packages / f"lib-{turns}.dist-info").mkdir()
    (about / "METADATA").write_text(f"Name: lib\nVersion: {turns}\n")
    (about / "RECORD").write_text("lib.py,,\n")
    return folder


@pytest.mark.parametrize(
    "target", [["bench.py"], ["--setup", "import lib", "-c", "lib.work()"], ["--asv", "suite"]]
)
@pytest.mark.slow
def test_environments_that_differ_in_a_dependency(cli, write, tmp_path, target):
    old, new = environment(tmp_path / "old env", 500), environment(tmp_path / "new env", 4000)
    write("bench.py", BENCH)
    write("suite/__init__.py", BENCH.replace("bench_", "time_"))
    before = sorted(old.rglob("*"))
    document = json.loads(
        cli("compare", "--json", "--python", old, "--python", new / "bin/python", *target).stdout
    )
    assert ratio(document) > 2
    assert [each["packages"]["lib"] for each in document["sides"]] == ["500", "4000"]
    assert sorted(old.rglob("*")) == before


@pytest.mark.slow
def test_the_current_folder_may_not_hide_what_the_environments_differ_in(cli, write, tmp_path):
    for name, turns in (("old", 500), ("same", 500), ("new", 4000)):
        environment(tmp_path / name, turns)
    write("lib.py", WORK.format(9))
    command = "compare", "--setup", "import lib", "-c", "lib.work()", "--python", "old", "--python"
    assert "hides the copies" in cli(*command, "new", status=2).stderr
    assert json.loads(cli(*command, "same", "--json").stdout)["comparisons"]


@pytest.mark.slow
def test_another_version_of_python_gets_a_core_of_its_own(document, tmp_path):
    version = "3.12" if sys.version_info[:2] == (3, 13) else "3.13"
    if not (python := find_python(version)):
        pytest.skip(f"needs python{version}")
    other = environment(tmp_path / "other", 1, python)
    statement = f"sum(range(4000 if sys.version.startswith('{version}') else 500))"
    pythons = "--python", sys.executable, "--python", other
    found = document("compare", *pythons, "--setup", "import sys", "-c", statement, budget=None)
    assert ratio(found) > 2 and found["sides"][1]["python"].startswith(f"cpython {version}.")
    alone = document("run", "--python", other, "-c", "pass")
    assert alone["machine"]["python"] == alone["sides"][0]["python"] == found["sides"][1]["python"]


def test_one_environment_twice_is_noticed(document):
    assert "same-environment" in codes(
        document("compare", *["--python", sys.executable] * 2, "-c", "sum(range(99))")
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "--python", "absent"], "no interpreter"),
        (["run", "--python", "/bin/true"], "does not answer"),
        (["run", *["--python", sys.executable] * 2], "use compare"),
        (["compare", "--git", "a", *["--python", sys.executable] * 2], "the sides come from only one"),
        (["compare", *["--git", "a"] * 3], "bisect"),
    ],
)
def test_bad_sides(cli, arguments, message):
    assert message in cli(*arguments, "-c", "pass", status=2).stderr
