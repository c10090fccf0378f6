"""`compare --git` on a pure-Python package: a 1% change, and a gate over a suite of 100."""

import os
import statistics
import tempfile
from pathlib import Path

from running import commit, cyclebench, git, host, runs, timed
from scorecard import heading, row

SUITE = 100
REGRESSED = 37

# The `cyclebench` command of another release, to time its gate between ours.
RELEASE = os.environ.get("BENCH_RELEASE")


def write_package(root, extra):
    """`extra` gives the share of further work in some of the functions."""
    functions = (
        f"def work{number}():\n    total = 0\n"
        f"    for _ in repeat(None, {round((1000 + 10 * number) * (1 + extra.get(number, 0)))}):\n"
        f"        total ^= 1\n    return total\n"
        for number in range(SUITE)
    )
    (root / "src" / "product" / "__init__.py").write_text(
        "\n".join(["from itertools import repeat", *functions])
    )


def make_project(root):
    (root / "src" / "product").mkdir(parents=True)
    write_package(root, {})
    benchmarks = (f"def bench_{number:03}():\n    product.work{number}()\n" for number in range(SUITE))
    (root / "bench.py").write_text("\n".join(["import product", *benchmarks]))
    git(root, "init")
    commit(root)


def compare(root, count, *arguments):
    command = "compare", "--git", "HEAD", "bench.py", *arguments
    return zip(
        *(cyclebench(*command, "--seed", seed, cwd=root, allowed=(0, 1, 3)) for seed in range(count)),
        strict=True,
    )


def main(root):
    heading(f"Against a git revision, on {host()}")
    make_project(root)
    write_package(root, {SUITE - 1: 0.01})
    documents, times_s = compare(root, runs(10), "-k", f"bench_{SUITE - 1:03}")
    found = sum(each["comparisons"][0]["verdict"] == "slower" for each in documents)
    measured = f"found in {found} of {len(documents)}, in {statistics.median(times_s):.1f} s each"
    row("1% more work in a package", measured, "9 of 10", found >= 0.9 * len(documents))

    write_package(root, {REGRESSED: 0.05})
    documents, times_s, release_s = [], [], []
    for seed in range(runs(10)):
        command = "compare", "--git", "HEAD", "bench.py", "--fail-above", "2%", "--seed", seed
        document, elapsed_s = cyclebench(*command, cwd=root, allowed=(0, 1, 3))
        documents, times_s = [*documents, document], [*times_s, elapsed_s]
        if RELEASE and seed % 4 == 0:
            release_s.append(timed(RELEASE, *command, cwd=root, allowed=(0, 1))[1])
    tripped = [[each["comparisons"][at]["candidate"] for at in each["gate"]["tripped"]] for each in documents]
    caught = sum(f"bench.py:bench_{REGRESSED:03}" in names for names in tripped)
    measured = f"tripped in {caught} of {len(tripped)}, in {statistics.median(times_s):.0f} s each"
    row(
        f"One 5% regression among {SUITE}, `--fail-above 2%`",
        measured,
        "9 of 10",
        caught >= 0.9 * len(tripped),
    )
    wrong = sum(map(len, tripped)) - caught
    row(f"The {SUITE - 1} unchanged ones, in those runs", f"{wrong} tripped", "none", not wrong)
    if release_s:
        ours_s, theirs_s = statistics.median(times_s), statistics.median(release_s)
        measured = f"{ours_s / theirs_s:.2f} of the other release's ({ours_s:.0f} s against {theirs_s:.0f} s)"
        row("That gate's time", measured, "0.5 or less", ours_s <= theirs_s / 2)

    write_package(root, {})
    documents, _ = compare(root, runs(2), "--fail-above", "2%")
    passed = sum(each["gate"]["outcome"] == "passed" for each in documents)
    row(
        f"A suite of {SUITE} unchanged",
        f"passed in {passed} of {len(documents)}",
        "passes",
        passed == len(documents),
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
