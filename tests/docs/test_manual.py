"""Runs every example in the README and the manual. docs/contributing.md gives the conventions."""

import ctypes.util
import os
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import allowed_cpus

import cyclebench as cb

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+)(?: (title|needs)=(\S+))?\n(.*?)^```$", re.MULTILINE | re.DOTALL)

HERE = {
    "two-cpus": len(allowed_cpus()) > 1,
    "valgrind": shutil.which("valgrind"),
    "clang": shutil.which("clang") and shutil.which("gcc"),
    "cmake": shutil.which("cmake"),
    "rust": shutil.which("rustc"),
    "libsodium": ctypes.util.find_library("sodium") == "libsodium.so.23",
    "x86-64": platform.machine() == "x86_64",
    # These have suites of their own: tests/emulated and tests/packaging.
    "guest": False,
    "install": False,
}


def runnable(page):
    return [
        block
        for block in BLOCK.findall(page.read_text("utf-8"))
        if block[0] in ("sh", "python") or block[1] == "title"
    ]


@pytest.mark.parametrize("page", [page for page in PAGES if runnable(page)], ids=lambda page: page.name)
@pytest.mark.slow
def test_the_examples_run(page, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    environment = {
        **os.environ,
        "PATH": path,
        "CYCLEBENCH_DISABLE": "modules",
        "IPYTHONDIR": str(tmp_path / "ipython"),
    }
    for language, key, value, code in runnable(page):
        if key == "title":
            (tmp_path / value).write_text(code, "utf-8")
        elif key != "needs" or HERE[value]:
            command = ["bash", "-e", "-c", code] if language == "sh" else [sys.executable, "-c", code]
            done = subprocess.run(
                command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=600
            )
            assert done.returncode == 0, f"{code}\n{done.stdout[-2000:]}\n{done.stderr[-2000:]}"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text("utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for name, anchor in re.findall(
        r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text("utf-8"))
    ):
        target = page.parent / name if name else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{name}#{anchor}"


def test_the_readme_lists_every_page_and_the_api_page_every_public_name():
    readme, api = PAGES[0].read_text("utf-8"), (ROOT / "docs/api.md").read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
    assert [name for name in cb.__all__ if not re.search(rf"`@?{name}\b", api)] == []
