"""Each side is installed as the project installs itself, whatever its shape and however the user installed it."""

import shutil

import pytest
from compare.projects import (
    EXTENSION,
    IGNORED,
    INNER,
    SHAPES,
    TURNS,
    WORK,
    files_of,
    setup_py,
    setuptools,
    slower,
)
from compare.repos import ratio, voided

from cyclebench.sides.copies import end_of_build

pytestmark = pytest.mark.slow

TRACKED = "import pkg\ndef track_turns(): return pkg.work()\n"
"""An asv benchmark whose figure is the number of turns that the extension was built with."""

PACKAGE = {
    ".gitignore": IGNORED,
    "pyproject.toml": setuptools(),
    "setup.py": setup_py("packages=['pkg'], ext_modules=[Extension('pkg._inner', ['inner.c'])]"),
    "pkg/__init__.py": "from pkg import _inner\ndef work(): return 1 * _inner.work()\n",
    "inner.c": INNER,
    "b/__init__.py": TRACKED,
}
TRIPLED = {"inner.c": INNER.replace(TURNS, "60000")}


def turns(venv, repo, *arguments, status=1, **more):
    """What each side counts."""
    every = [] if status else ["--all"]
    document = venv.gate(repo, "--asv", "b", *arguments, *every, status=status, limit="2%", **more)
    return [each["counters"]["value"]["value"] for each in document["benchmarks"]]


@pytest.fixture
def compiler(tmp_path):
    """Variables that name a compiler which counts the sources that it compiles, and that count."""
    log, wrapper = tmp_path / "compiled", tmp_path / "counting-cc"
    wrapper.write_text(f'#!/bin/sh\ncase " $* " in *" -c "*) echo >> "{log}";; esac\nexec cc "$@"\n')
    wrapper.chmod(0o755)
    log.touch()
    return {"CC": str(wrapper)}, lambda: len(log.read_text())


@pytest.mark.parametrize("way", ["not-installed", "editable", "plain", "uv"])
@pytest.mark.parametrize("name", SHAPES)
def test_a_slowdown_fails_and_a_comment_passes(repo, venv, name, way):
    shape = SHAPES[name]
    if name == "maturin" and not shutil.which("cargo"):
        pytest.skip("needs cargo")
    repo.commit(files_of(shape))
    if way != "not-installed":
        # uv installs half of the shapes as editable, which is what `uv sync` does.
        is_editable = way == "uv" and list(SHAPES).index(name) % 2
        venv.install("uv-editable" if is_editable else way, repo.root / shape.folder)
    repo.write(slower(shape))
    assert 2 < ratio(venv.gate(repo, "benchmarks", status=1)) < 4.5
    comment = "// A comment.\n" if shape.changed.endswith((".c", ".rs")) else "# A comment.\n"
    repo.write({shape.changed: shape.files[shape.changed] + comment})
    assert venv.gate(repo, "benchmarks", status=0)["gate"]["outcome"] == "passed"


@pytest.mark.parametrize("way", ["editable", "plain"])
def test_only_a_changed_input_is_built_and_only_once(repo, venv, compiler, way):
    variables, compiled = compiler
    repo.commit({**PACKAGE, "README.md": "", "tests/test_other.py": "", "pkg/more/_inner.py": ""})
    venv.install(way, repo.root)
    doubled = {"pkg/__init__.py": PACKAGE["pkg/__init__.py"].replace("1 *", "2 *")}
    repo.write({**doubled, "README.md": "Words", "tests/test_other.py": "x = 1", "result.json": "{}"})
    repo.write({"pkg/more/_inner.py": "x = 1"})  # It has the name of the extension, in another package.
    assert (turns(venv, repo, env=variables), compiled()) == ([20000, 40000], 0)
    repo.write(TRIPLED)
    assert (turns(venv, repo, env=variables), compiled()) == ([20000, 120000], 2)
    repo.write({"inner.c": INNER.replace(TURNS, "30000")})
    assert (turns(venv, repo, env=variables), compiled()) == ([20000, 60000], 3)
    repo.write({"pkg/__init__.py": PACKAGE["pkg/__init__.py"]})
    assert (turns(venv, repo, env=variables), compiled()) == ([20000, 30000], 3)
    assert (turns(venv, repo, env=variables | {"CFLAGS": "-O1"}), compiled()) == ([20000, 30000], 5)


@pytest.mark.parametrize("name", ["meson-python", "scikit-build-core"])
def test_an_editable_install_that_builds_at_import_is_used_as_it_is(repo, venv, name):
    shape = SHAPES[name]
    (wrapper,) = (each for each in shape.files if each.endswith("__init__.py"))
    settings = "[tool.scikit-build]\nbuild-dir = 'build'\neditable.rebuild = true\n"
    files = {"pyproject.toml": shape.files["pyproject.toml"] + settings, "b/__init__.py": TRACKED}
    repo.commit({**files_of(shape), **files})
    venv.install("editable", repo.root)
    repo.write({wrapper: "from pkg import _inner\ndef work(): return 2 * _inner.work()\n"})
    assert turns(venv, repo, env={"CC": "false"}) == [20000, 40000]


def test_the_sides_load_one_file_when_nothing_is_built(repo, venv):
    repo.commit(
        {
            **PACKAGE,
            "b/__init__.py": "import os, pkg\ndef track_it(): return os.stat(pkg._inner.__file__).st_ino",
        }
    )
    venv.install("editable", repo.root)
    assert len(set(turns(venv, repo, status=0))) == 1


@pytest.mark.parametrize(
    "command",
    [
        "pip install --no-build-isolation .",
        "pip install --no-build-isolation -e .",
        "PYTHON -m pip install --no-build-isolation -e .",
        "uv pip install --offline --no-build-isolation -e .",
        "python setup.py build_ext --inplace",
    ],
)
@pytest.mark.parametrize("way", ["editable", "plain"])
def test_a_build_command_installs_into_its_own_side(repo, venv, way, command):
    repo.commit(PACKAGE)
    venv.install(way, repo.root)
    repo.write(TRIPLED)
    assert turns(venv, repo, "--build", command.replace("PYTHON", venv.python)) == [20000, 60000]


def test_uv_sync_leaves_the_users_environment_alone(repo, tmp_path):
    from compare.projects import Venv

    settings = "[tool.uv]\npackage = false\n"
    repo.commit(
        {"pyproject.toml": setuptools(settings), "pkg.py": "work = lambda: 1", "b/__init__.py": TRACKED}
    )
    repo.write({"pkg.py": "work = lambda: 3"})
    venv = Venv(repo.root / ".venv")
    (venv.packages / "extra-1.dist-info").mkdir()
    (venv.packages / "extra-1.dist-info/METADATA").write_text("Name: extra\nVersion: 1\n")
    (venv.packages / "extra-1.dist-info/RECORD").write_text("extra-1.dist-info/METADATA,,\n")
    assert turns(venv, repo, "--build", "uv sync --offline && .venv/bin/python -c 'import pkg'") == [1, 3]


def test_a_build_command_runs_at_the_root(repo, venv):
    repo.commit(
        {
            "tool/pkg.py": "work = int(open('../made').read()).conjugate",
            "tool/b/__init__.py": TRACKED,
            "n": "1",
        }
    )
    repo.write({"n": "3"})
    command = "compare", "--git", "HEAD", "--asv", "b", "--build", "cp n made", "--fail-above", "2%"
    repo.cli(*command, cwd=repo.root / "tool", status=1)


def test_an_optional_extension_between_two_commits(repo, venv):
    fallback = "try:\n    from pkg._inner import work\nexcept ImportError:\n    work = lambda: 1\n"
    repo.commit({**PACKAGE, "pkg/__init__.py": fallback})
    repo.commit(TRIPLED)
    command = "compare", "--git", "HEAD~1", "--git", "HEAD", "--asv", "b", "--fail-above", "2%"
    assert (
        "+200%" in repo.cli(*command, cwd=repo.root, status=1, python=venv.python, env=venv.variables).stdout
    )


@pytest.mark.parametrize("generator", ["tools/generate.py", "pkg/generate.py"])
def test_a_python_file_that_the_build_runs_is_an_input(repo, venv, generator):
    script = 'if __name__ == "__main__":\n    open("turns.h", "w").write("#define TURNS {}")\n'
    start = f"import subprocess, sys\nsubprocess.run([sys.executable, {generator!r}], check=True)\n"
    files = {
        "setup.py": start + PACKAGE["setup.py"],
        "inner.c": '#include "turns.h"\n' + INNER.replace(TURNS, "TURNS"),
        ".gitignore": IGNORED + "turns.h",
    }
    repo.commit({**PACKAGE, **files, generator: script.format(100)})
    venv.install("editable", repo.root)
    repo.write({generator: script.format(300)})
    assert turns(venv, repo) == [100, 300]


def test_what_pip_leaves_in_a_checkout_that_ignores_nothing(repo, venv):
    shape = SHAPES["mapped"]
    repo.commit({**shape.files, "lib/__init__.py": "work = lambda: 1", "b/__init__.py": TRACKED})
    venv.install("plain", repo.root)
    repo.write({"lib/__init__.py": "work = lambda: 3"})
    assert turns(venv, repo) == [1, 3]


def test_an_install_that_is_older_than_both_sides(repo, venv):
    files = {
        **SHAPES["src"].files,
        "src/pkg/__init__.py": "from pkg.it import work",
        "b/__init__.py": TRACKED,
    }
    repo.commit({**files, "src/pkg/it.py": "work = lambda: 7"})
    venv.install("plain", repo.root)
    repo.commit({"src/pkg/it.py": "work = lambda: 1"})
    repo.write({"src/pkg/it.py": "work = lambda: 3"})
    assert turns(venv, repo) == [1, 3]


def test_a_compiled_dependency_in_the_repository_is_used_as_the_wheel_that_is_installed(repo, venv, tmp_path):
    core = {
        "pyproject.toml": setuptools(name="core"),
        "setup.py": setup_py("packages=['core'], ext_modules=[Extension('core._inner', ['inner.c'])]"),
        "core/__init__.py": "from core._inner import work",
        "inner.c": INNER,
    }
    repo.commit({f"vendored/{name}": text for name, text in core.items()})
    shutil.copytree(repo.root / "vendored", tmp_path / "release")
    venv.install("plain", tmp_path / "release")
    repo.commit({"pkg.py": "import core\nwork = lambda: core.work()", "b/__init__.py": TRACKED})
    repo.write({"pkg.py": "import core\nwork = lambda: 2 * core.work()"})
    assert turns(venv, repo, env={"CC": "false"}) == [20000, 40000]


@pytest.mark.parametrize("arguments", [(), ("--build", "pip install --no-build-isolation .")])
def test_a_version_from_git(repo, venv, arguments):
    settings = setuptools("[tool.setuptools_scm]", "setuptools-scm").replace(
        "version = '1'", "dynamic = ['version']"
    )
    check = "import importlib.metadata\nassert importlib.metadata.version('pkg').startswith('7.')\n"
    repo.commit({**PACKAGE, "pyproject.toml": settings, "b/__init__.py": check + TRACKED})
    repo.git("tag", "-am", "Seven", "v7.0")
    repo.write(TRIPLED)
    assert turns(venv, repo, *arguments) == [20000, 60000]


def test_console_scripts_and_isolated_children_run_their_own_side(repo, venv):
    scripts = "[project.scripts]\ntool = 'pkg:main'"
    benchmarks = f"""
import subprocess, sys
def track_script(): return int(subprocess.check_output(["tool"]))
def track_isolated(): return int(subprocess.check_output([sys.executable, "-I", "-c", "import pkg; pkg.main()"]))
def track_by_path(): return int(subprocess.check_output([{venv.python!r}, "-c", "import pkg; pkg.main()"]))
"""
    repo.commit(
        {
            "pyproject.toml": setuptools(scripts),
            "src/pkg.py": "main = lambda: print(1)",
            "b/__init__.py": benchmarks,
        }
    )
    venv.install("plain", repo.root)
    repo.write({"src/pkg.py": "main = lambda: print(3)"})
    assert turns(venv, repo) == [1, 3] * 3


def test_a_child_that_runs_the_users_installed_copy_gives_no_figure(repo, venv):
    child = f"subprocess.check_output([{venv.python!r}, '-I', '-c', 'import pkg; print(pkg.N)'])"
    benchmark = f"import subprocess\ndef track_it(): return int({child})"
    repo.commit({"pyproject.toml": setuptools(), "src/pkg.py": "N = 1", "b/__init__.py": benchmark})
    venv.install("plain", repo.root)
    repo.write({"src/pkg.py": "N = 3"})
    assert "site-packages" in venv.gate(repo, "--asv", "b", status=3).stderr


def test_a_failed_build_names_its_side_and_leaves_nothing(repo, venv, tmp_path):
    repo.commit(PACKAGE)
    repo.write({"inner.c": "#error it is broken"})
    (scratch := tmp_path / "scratch").mkdir()
    said = venv.gate(repo, "--asv", "b", status=2, env={"TMPDIR": str(scratch)}).stderr
    assert "working tree" in said and "it is broken" in said and "--build" in said
    assert list(scratch.iterdir()) == []


def test_bisect_builds_each_commit(repo, venv):
    source = EXTENSION.replace("NAME", "_inner")
    for number, count in enumerate([TURNS, TURNS, "60000", "60000"]):
        repo.commit({**PACKAGE, "inner.c": source.replace(TURNS, count), "README.md": str(number)})
    command = "bisect", "HEAD~3..HEAD", "--asv", "b"
    said = repo.cli(*command, cwd=repo.root, python=venv.python, env=venv.variables).stdout
    assert repo.git("rev-parse", "HEAD~1")[:10] in said.partition("\n\n")[0]


def test_a_pyx_that_is_built_into_the_home_folder(repo, venv, tmp_path):
    (home := tmp_path / "home").mkdir()
    start = "import pyximport\npyximport.install(language_level=3)\n"
    repo.commit({"pkg.pyx": WORK, "b/__init__.py": start + TRACKED})
    venv.run("env", f"HOME={home}", venv.python, "-B", "-c", "import b", cwd=repo.root)
    repo.write({"pkg.pyx": "def work(): return 10**12"})
    assert turns(venv, repo, env={"HOME": str(home)}) == [sum(range(20000)), 10**12]


OPTIONAL = {
    **PACKAGE,
    "setup.py": PACKAGE["setup.py"].replace("['inner.c']", "['inner.c'], optional=True"),
    "pkg/__init__.py": "try:\n    from pkg._inner import work\nexcept ImportError:\n    work = lambda: 99999\n",
}


@pytest.mark.parametrize("way", ["editable", "plain"])
def test_an_optional_extension_that_no_longer_compiles(repo, venv, way):
    repo.commit(OPTIONAL)
    venv.install(way, repo.root)
    repo.write({"inner.c": "#error it is broken"})
    assert turns(venv, repo) == [20000, 99999]


def test_an_optional_extension_that_compiles_on_neither_side(repo, venv, tmp_path):
    start = f'#include "{tmp_path}/outside.h"\n'
    repo.commit({**OPTIONAL, "inner.c": start + INNER})
    repo.write({"inner.c": start + TRIPLED["inner.c"]})
    assert "neither side's build made" in voided(venv.gate(repo, "--asv", "b", status=3))
    (tmp_path / "outside.h").touch()
    assert turns(venv, repo) == [20000, 60000]


def test_a_build_that_is_older_than_its_sources_is_made_again(repo, venv):
    repo.commit(PACKAGE)
    repo.write(TRIPLED)
    venv.install("editable", repo.root)
    repo.git("checkout", ".")
    repo.write({"pkg/__init__.py": PACKAGE["pkg/__init__.py"].replace("1 *", "2 *")})
    assert turns(venv, repo) == [20000, 40000]


def test_a_back_ends_traceback_does_not_push_out_the_compilers_error():
    frames = "".join(f'    File "step{at}.py", line 1, in run\n      go()\n      ^^^^\n' for at in range(99))
    said = end_of_build(f"  a.c:3: error: oops\n  Traceback:\n{frames}  CompileError\n").splitlines()
    assert said[0] == "  a.c:3: error: oops" and "step98" in said[2] and len(said) == 6
