"""Gates on a pytest and an asv suite beside those tools, then `bisect`, then two environments."""

import contextlib
import json
import os
import random
import re
import statistics
import sys
import tempfile
from pathlib import Path

from running import commit, cyclebench, git, host, loaded, runs, timed
from scorecard import heading, row

TESTS, REGRESSED, COMMITS, LIMIT = 20, 7, 64, 0.02
PEER_ENVIRONMENT = dict(os.environ)

# Each takes a count, and its cost is in proportion to that.
KINDS = (
    "total = 0\n    for _ in repeat(None, {}):\n        total ^= 1\n    return total",
    "return [word.upper() for word in repeat('cycle', {})]",
    "for _ in repeat(None, {} // 20):\n        json.dumps(ROW)",
    "for _ in repeat(None, {} // 20):\n        WORD.findall('one two three')",
)
HEAD = (
    "import json, re\nfrom itertools import repeat\nROW, WORD = {'a': [1, 2.5, 'b']}, re.compile(r'\\w+')\n"
)


def product(extra, note=""):
    """`extra` gives the share of further work in some of the functions."""
    counts = (round(400 * (1 + number) * (1 + extra.get(number, 0))) for number in range(TESTS))
    return f"# {note}\n{HEAD}" + "".join(
        f"def work{number}():\n    {KINDS[number % len(KINDS)].format(count)}\n"
        for number, count in enumerate(counts)
    )


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def commit_files(root, files):
    write(root, files)
    return commit(root)


def make_project(root):
    root.mkdir()
    git(root, "init", "-b", "main")
    forms = {
        "tests/test_speed.py": "def test_{0:02}(benchmark):\n    benchmark(product.work{0})\n",
        "benchmarks/speed.py": "def time_{0:02}():\n    product.work{0}()\n",
    }
    # asv gets the cheapest build that it can have: an environment that it keeps, and one file copied into it.
    install = (
        "import shutil, sysconfig; shutil.copy(r'{build_dir}/product.py', sysconfig.get_path('purelib'))"
    )
    asv = {
        "version": 1,
        "project": "product",
        "repo": ".",
        "branches": ["main"],
        "environment_type": "virtualenv",
        "build_command": [],
        "uninstall_command": [],
        "install_command": [f'python -c "{install}"'],
    }
    files = {
        name: "import product\n" + "".join(map(form.format, range(TESTS))) for name, form in forms.items()
    }
    files |= {"benchmarks/__init__.py": "", "conftest.py": "", "asv.conf.json": json.dumps(asv)}
    return commit_files(
        root, {**files, "product.py": product({}), ".gitignore": "__pycache__\n/env\n/results\n"}
    )


def pytest_benchmark(root, old, new):
    """The tests that it reads as over the limit, and the time of its two runs."""
    means, total_s = [], 0.0
    for revision in (old, new):
        git(root, "checkout", revision)
        command = (
            "-m",
            "pytest",
            "tests",
            "-p",
            "no:cacheprovider",
            f"--benchmark-json={root.parent}/peer.json",
        )
        total_s += timed(sys.executable, *command, cwd=root, env=PEER_ENVIRONMENT)[1]
        means.append(
            [
                each["stats"]["mean"]
                for each in json.loads((root.parent / "peer.json").read_text())["benchmarks"]
            ]
        )
    return {at for at in range(TESTS) if means[1][at] > (1 + LIMIT) * means[0][at]}, total_s


def asv(root, old, new):
    command = sys.executable, "-m", "asv", "continuous", "--factor", 1 + LIMIT, old, new
    done, elapsed_s = timed(*command, cwd=root, allowed=(0, 1), env=PEER_ENVIRONMENT)
    if "failed" in done.stdout or "BENCHMARKS" not in done.stdout:
        raise SystemExit(f"asv did not compare the suite:\n{done.stdout[-2000:]}\n{done.stderr}")
    return {int(each) for each in re.findall(r"^\| \+ .*time_(\d+)", done.stdout, re.MULTILINE)}, elapsed_s


def gate(root, old, new, suite, seed):
    arguments = "compare", "--git", old, "--git", new, *suite, "--fail-above", f"{LIMIT:%}", "--seed", seed
    document, elapsed_s = cyclebench(*arguments, cwd=root, allowed=(0, 1, 3))
    tripped = {int(document["comparisons"][at]["candidate"][-2:]) for at in document["gate"]["tripped"]}
    return document["gate"]["outcome"], tripped, elapsed_s


def gates(root, base, same, worse, suite, peer, state):
    what = f"{suite[0][2:]}, {state}"
    outcomes = [gate(root, base, same, suite, seed)[0] for seed in range(runs(10))]
    passed, failed = outcomes.count("passed"), outcomes.count("failed")
    row(
        f"Unchanged code, {what}",
        f"passed in {passed} of {len(outcomes)}, failed in {failed}",
        "never failed" + "; 9 passed" * (state == "idle"),
        not failed and (state != "idle" or passed >= 0.9 * len(outcomes)),
    )
    ours, theirs = [], []
    for seed in range(runs(10)):
        ours.append(gate(root, base, worse, suite, seed))
        theirs += [peer(root, base, worse)] if seed % 5 == 0 else []
    right = sum(outcome == "failed" and tripped == {REGRESSED} for outcome, tripped, _ in ours)
    row(
        f"One 5% regression, {what}",
        f"only it is named in {right} of {len(ours)}",
        "9 of 10",
        right >= 0.9 * len(ours),
    )
    ours_s, theirs_s = (statistics.median(each[-1] for each in found) for found in (ours, theirs))
    measured = f"{ours_s / theirs_s:.2f} of the peer's ({ours_s:.0f} s against {theirs_s:.0f} s)"
    row(f"That gate's time, {what}", measured, "1 or less", ours_s <= theirs_s)
    found = (
        f"{'it' if REGRESSED in each else 'not it'}, and {len(each - {REGRESSED})} others"
        for each, _ in theirs
    )
    row(f"What the peer finds over 2%, {what}", "; ".join(found))


def bisect(root, first, state):
    for step in (0.05, 0.0):
        right, times_s = 0, []
        for seed in range(runs(10)):
            git(root, "checkout", "--detach", first)
            at = random.Random(seed).randrange(COMMITS)
            commits = [
                commit_files(root, {"product.py": product({REGRESSED: step * (each >= at)}, each)})
                for each in range(COMMITS)
            ]
            suite = "--asv", "benchmarks", "-k", f"time_{REGRESSED:02}", "--seed", seed
            document, elapsed_s = cyclebench("bisect", f"{first}..HEAD", *suite, cwd=root, allowed=(0, 3))
            found = document["bisection"]
            right += found["commit"] == commits[at] if step else found["outcome"] == "no-step"
            times_s.append(elapsed_s)
        what, needed = ("a 5% step: the right commit", 9) if step else ("no step: says so", 10)
        measured = f"{right} of {len(times_s)}, in {statistics.median(times_s):.0f} s"
        row(
            f"Bisecting {COMMITS} commits, {what}, {state}",
            measured,
            f"{needed} of 10",
            right >= needed / 10 * len(times_s),
        )


def environments(folder, state):
    folder.mkdir()
    for name, extra in (("old", 0.0), ("new", 0.03)):
        timed(sys.executable, "-m", "venv", "--without-pip", folder / name)
        write(
            next((folder / name).glob("lib/*/site-packages")), {"product.py": product({REGRESSED + 1: extra})}
        )
    target = (
        "--python",
        "old",
        "--python",
        "new",
        "--setup",
        "import product",
        "-c",
        f"product.work{REGRESSED + 1}()",
    )
    found = [
        cyclebench("compare", *target, "--seed", seed, cwd=folder)[0]["comparisons"][0]
        for seed in range(runs(10))
    ]
    right, changes = (
        sum(each["verdict"] == "slower" for each in found),
        [each["ratio"]["value"] - 1 for each in found],
    )
    measured = f"found in {right} of {len(found)}; read as {min(changes):+.1%} to {max(changes):+.1%}"
    row(
        f"Two environments, 3% apart in a dependency, {state}", measured, "9 of 10", right >= 0.9 * len(found)
    )


def main(folder):
    heading(f"Projects' own suites, on {host()}")
    base = make_project(root := folder / "project")
    same = commit_files(root, {"product.py": product({}, "A comment")})
    worse = commit_files(root, {"product.py": product({REGRESSED: 0.05})})
    for setup in (["machine", "--yes"], ["setup"]):  # `asv setup` exits with 1 when it has succeeded.
        timed(sys.executable, "-m", "asv", *setup, cwd=root, allowed=(0, 1), env=PEER_ENVIRONMENT)
    for state, context in (("idle", contextlib.nullcontext), ("loaded", loaded)):
        with context():
            gates(root, base, same, worse, ("--pytest", "tests"), pytest_benchmark, state)
            gates(root, base, same, worse, ("--asv", "benchmarks"), asv, state)
            bisect(root, base, state)
            environments(folder / state, state)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        PEER_ENVIRONMENT["HOME"] = scratch  # asv describes the machine there.
        main(Path(scratch))
