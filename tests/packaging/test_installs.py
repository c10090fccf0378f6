"""The sdist, the wheel and a git URL each give a whole product."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from pathlib import Path

import pytest

import cyclebench as cb

pytestmark = pytest.mark.packaging

QUICK = ("--budget", "0.2", "--json")
ADD = {"x86_64": "add rax, rax", "aarch64": "add x0, x0, x0", "arm64": "add x0, x0, x0"}.get(
    os.uname().machine
)
REGION = '#include <cyclebench.h>\nint main(void) { for (int i = 0; i < 7; i++) { CB_REGION("turn"); } }\n'
PAIR = """
def added():
    for _ in range(20_000): pass
def bench_old():
    for _ in range(2_000): pass
def bench_new():
    bench_old(), added()
"""
IN_A_TASK = """
import asyncio, cyclebench
async def body(): await asyncio.sleep(0)
async def main():
    print(cyclebench.bench(body, budget=0.2).status)
    await asyncio.sleep(0)
asyncio.run(main())
"""
# What depends most on the interpreter's version: the bindings, and the loops that are made from source.
BINDINGS = ["regions/test_blocks.py", "regions/test_decorator.py", "regions/test_events.py"]
BINDINGS += ["regions/test_reporting.py", "counters/test_block.py"]


def files_under(folder):
    found = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(folder).as_posix() for path in found}


def measured(environment, *args, **options):
    """The benchmarks of a quick run that have a time. None may have failed."""
    benchmarks = json.loads(environment.run("cyclebench", "run", *args, *QUICK, **options).stdout)[
        "benchmarks"
    ]
    return [each for each in benchmarks if each["ns"] and 0 < each["ns"]["value"] < 1e9]


def test_every_file_of_the_package_is_installed(installed, source):
    package = Path(installed.run("cyclebench", "--include").stdout.strip()).parent
    assert package.is_relative_to(installed.folder)
    wanted, found = files_under(source / "src/cyclebench"), files_under(package)
    wanted |= {f"csrc/{name}" for name in files_under(source / "csrc")}  # For another interpreter's core.
    assert {"include/cyclebench.h", "py.typed"} <= wanted <= found
    core, launcher = sorted(found - wanted)
    assert core.startswith("_core.") and core.endswith(".so") and launcher == "cyclebench-launcher"
    assert installed.run("python", "-m", "cyclebench", "--version").stdout == f"cyclebench {cb.__version__}\n"


def test_the_main_job(installed):
    small, large = measured(installed, "hash.c", "--size", "64,16K", "-o", "hash.json")
    assert 30 < large["ns"]["value"] / small["ns"]["value"] < 3000
    assert len(measured(installed, "-c", "sorted(x)", "--setup", "x = list(range(1000))")) == 1
    assert not ADD or len(measured(installed, "--asm", ADD)) == 1
    assert {"getrandom", "getentropy"} & {each["name"] for each in measured(installed, "rng")}
    assert "bench_fnv1a" in installed.run("cyclebench", "report", "hash.json", "--format", "html").stdout


def test_a_comparison_and_its_cause(installed):
    (installed.work / "pair.py").write_text(PAIR)
    done = installed.run("cyclebench", "compare", "pair.py", "--profile", "--json")
    [comparison] = json.loads(done.stdout)["comparisons"]
    assert comparison["verdict"] == "slower" and "added" in json.dumps(comparison["causes"])


@pytest.mark.skipif(not shutil.which("valgrind"), reason="needs valgrind")
@pytest.mark.parametrize("installed", ["newest", "free-threaded"], indirect=True)
def test_simulated_counts_follow_the_work(installed):
    statements = "-c", "sum(range(1000))", "-c", "sum(range(2000))"
    done = installed.run("cyclebench", "compare", *statements, "--simulate", "--json")
    [comparison] = json.loads(done.stdout)["comparisons"]
    assert 1.8 < comparison["ratio"]["value"] < 2.5


@pytest.mark.parametrize("disabled", ["", "fork"])
def test_an_async_target_measured_inside_a_task(installed, disabled):
    done = installed.run("python", "-c", IN_A_TASK, env={"CYCLEBENCH_DISABLE": disabled})
    assert done.stdout == "ok\n"


def test_a_c_program_builds_against_the_installed_header(installed):
    include = installed.run("cyclebench", "--include").stdout.strip()
    command = ["cc", f"-I{include}", "-x", "c", "-", "-o", installed.work / "program"]
    subprocess.run(command, input=REGION, text=True, check=True)
    installed.run("cyclebench", "record", "-o", "regions.json", "--", "./program")
    assert [(each.name, each.count) for each in cb.load(installed.work / "regions.json").regions] == [
        ("turn", 7)
    ]


def test_the_bindings_on_this_python(installed, source):
    if (
        installed.run("python", "-c", "import sys; print(sys.version_info[1])").stdout
        == f"{sys.version_info[1]}\n"
    ):
        pytest.skip("`make test` covers this version")
    installed.install("pytest", "hypothesis")
    paths = [source / "tests" / name for name in BINDINGS]
    installed.run("python", "-m", "pytest", "-q", "-p", "no:cacheprovider", *paths)


def test_with_no_system_compiler(environments):
    environment = environments("wheel")
    bare = {"PATH": str(environment.bin), "CC": "", "CXX": ""}
    assert measured(environment, "-c", "sum(range(1000))", env=bare)
    for target in (["hash.c"], ["rng"], ["--asm", ADD or "nop"]):
        refusal = environment.run("cyclebench", "run", *target, env=bare, status=3).stderr
        assert "install gcc or clang" in refusal and "`cc` extra" in refusal and "Traceback" not in refusal
    assert "`cc` extra" in environment.run("cyclebench", "doctor", env=bare).stdout

    environment.install(f"{environment.requirement}[cc]")
    [benchmark] = measured(environment, "hash.c", "--size", "1K", env=bare)
    assert "clang" in benchmark["build"]["compiler"]
    assert measured(environment, "rng", env=bare)
    assert not ADD or measured(environment, "--asm", ADD, env=bare)


def test_the_archives_hold_the_licence_and_no_litter(sdist, source, environments):
    with tarfile.open(sdist) as archive:
        names = {name.partition("/")[2] for name in archive.getnames()}
    assert {"LICENSE", "CMakeLists.txt", "PKG-INFO"} <= names <= files_under(source) | {"PKG-INFO"}
    with zipfile.ZipFile(environments("wheel").requirement) as wheel:
        information = f"cyclebench-{cb.__version__}.dist-info"
        assert {name.partition("/")[0] for name in wheel.namelist()} == {"cyclebench", information}
        assert f"{information}/licenses/LICENSE" in wheel.namelist()


def test_cibuildwheel_builds_each_supported_python_and_its_check_passes(environments, source):
    environment = environments("git")
    environment.install("cibuildwheel")
    settings = tomllib.loads((source / "pyproject.toml").read_text())
    listed = [each.split()[-1] for each in settings["project"]["classifiers"] if "Python :: 3." in each]
    for platform in ("linux", "macos"):
        options = ["--print-build-identifiers", "--platform", platform]
        builds = environment.run("cibuildwheel", *options, cwd=source).stdout.split()
        wanted = {f"cp{each.replace('.', '')}" for each in listed}
        assert {build.partition("-")[0] for build in builds} == {*wanted, f"{max(wanted)}t"}
    check = settings["tool"]["cibuildwheel"]["test-command"]
    script = " && ".join(check).replace("{project}", str(source))
    environment.run("/bin/sh", "-c", script, env={"PATH": f"{environment.bin}:{os.environ['PATH']}"})
