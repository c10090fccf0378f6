"""Clean environments outside the checkout, each with another Python and another way to install."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from helpers import find_python

ROOT = Path(__file__).resolve().parents[2]
PYTHONS = {"wheel": "3.11", "sdist": "3.12", "git": "3.13", "newest": "3.14", "free-threaded": "3.14t"}


def call(*command, status=0, **options):
    words = list(map(str, command))
    done = subprocess.run(words, capture_output=True, encoding="utf-8", timeout=600, **options)
    assert done.returncode == status, (
        f"{words}: {done.returncode}\n{done.stdout[-5000:]}\n{done.stderr[-5000:]}"
    )
    return done


class Environment:
    def __init__(self, python, folder):
        self.folder, self.bin, self.work = folder, folder / "venv/bin", folder / "work"
        shutil.copytree(ROOT / "examples", self.work)
        call(python, "-m", "venv", folder / "venv")
        self.requirement = None

    def run(self, program, *args, env=None, **options):
        variables = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
        variables |= {"CYCLEBENCH_CACHE": str(self.folder / "cache"), **(env or {})}
        return call(self.bin / program, *args, env=variables, **{"cwd": self.work, **options})

    def install(self, *requirements):
        self.run("pip", "install", "--quiet", *requirements)


@pytest.fixture(scope="session")
def source(tmp_path_factory):
    """A repository that holds the working tree as it is now, so that uncommitted work is tested too."""
    copy = tmp_path_factory.mktemp("source")
    listed = call("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).stdout
    for name in listed.split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    plain = {**os.environ, "GIT_CONFIG_GLOBAL": os.devnull}
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init"], ["add", "."], [*author, "commit", "-m", "Copy the tree"]):
        call("git", *command, cwd=copy, env=plain)
    return copy


@pytest.fixture(scope="session")
def sdist(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sdist")
    call(sys.executable, "-m", "build", "--sdist", "--no-isolation", "--outdir", folder, source)
    [archive] = folder.glob("*.tar.gz")
    return archive


@pytest.fixture(scope="session")
def environments(source, sdist, tmp_path_factory):
    """Builds them all side by side, and gives a function from the way of installing to its environment."""

    def make(way, python, folder):
        made = Environment(python, folder)
        if way == "wheel":
            strict = "--config-settings=cmake.define.CYCLEBENCH_WERROR=ON"
            made.run("pip", "wheel", "--quiet", "--no-deps", strict, "--wheel-dir", folder, sdist)
            [made.requirement] = folder.glob("*.whl")
        else:
            made.requirement = f"git+{source.as_uri()}" if way == "git" else sdist
        made.install(made.requirement)
        return made

    found = {way: python for way, version in PYTHONS.items() if (python := find_python(version))}
    with ThreadPoolExecutor(len(PYTHONS)) as pool:
        futures = {way: pool.submit(make, way, found[way], tmp_path_factory.mktemp(way)) for way in found}

    def environment(way):
        if way not in futures:
            # In CI, a skip would hide that a version was never tried.
            stop = pytest.fail if os.environ.get("CI") else pytest.skip
            stop(f"needs python{PYTHONS[way]}, with venv and its headers, on the PATH or from pyenv or uv")
        return futures[way].result()

    return environment


@pytest.fixture(params=PYTHONS, ids=[f"{way}-{version}" for way, version in PYTHONS.items()])
def installed(request, environments):
    return environments(request.param)
