"""`compare --git` on a pure-Python package: small verdicts, a gate over a suite, and the sides of a large repository."""

import contextlib
import os
import statistics
import time

from running import commit, cyclebench, git, runs, scratch, timed, write
from scorecard import count_row, part, row, table, time_row

from cyclebench.api.keywords import new_request
from cyclebench.api.pipeline import result_for
from cyclebench.api.runners import open_runner
from cyclebench.api.sides import make_sides

SUITE, REGRESSED, MANY_FILES = 20, 7, 50_000
GATE = "--fail-above", "2%"


def write_package(root, functions, extra, comment=""):
    """`extra` gives the share of further work in some of the functions, by their numbers."""
    turns = range(2000 - 10 * functions, 2000, 10)
    sources = (
        f"def work{number}():\n    total = 0\n"
        f"    for _ in repeat(None, {round(turns[number] * (1 + extra.get(number, 0)))}):\n"
        f"        total ^= 1\n    return total\n"
        for number in range(functions)
    )
    write(
        root, {"src/product/__init__.py": "\n".join([f"from itertools import repeat  # {comment}", *sources])}
    )


def make_project(root, functions):
    """Commit a package of that many functions, with a benchmark for each."""
    write_package(root, functions, {})
    benchmarks = (f"def bench_{number:03}():\n    product.work{number}()\n" for number in range(functions))
    write(root, {"bench.py": "\n".join(["import product", *benchmarks]), ".gitignore": "__pycache__\n"})
    git(root, "init")
    git(root, "config", "gc.auto", "0")  # Git would otherwise repack in the background, while we measure.
    commit(root)


def compare(root, seed, *options, allowed=(0, 1, 3)):
    """Compare the working tree with HEAD, and return the result document and the command's time."""
    return cyclebench(
        "compare", "--git", "HEAD", "bench.py", "--seed", seed, *options, cwd=root, allowed=allowed
    )


def in_median_time(found):
    return f"in {statistics.median(elapsed_s for _, elapsed_s in found):.3g} s"


@part("A small project")
def small_project():
    with scratch() as root:
        make_project(root, 1)
        write_package(root, 1, {0: 0.01})
        found = [compare(root, seed) for seed in range(runs(10))]
        right = [document["comparisons"][0]["verdict"] == "slower" for document, _ in found]
        count_row("A small project's verdict: 1% more work is found", right, (9, 10), in_median_time(found))
        write_package(root, 1, {}, "A comment")
        found = [compare(root, seed, *GATE) for seed in range(runs(10))]
        right = [document["gate"]["outcome"] == "passed" for document, _ in found]
        count_row(
            "A comment passes its 2% gate, which has nothing to measure",
            right,
            (10, 10),
            in_median_time(found),
        )


def add_many_files(root):
    """Commit modules of about 1 KB that nothing imports, 100 to a folder, and pack them as a clone has them."""
    for number in range(MANY_FILES):
        write(root, {f"modules/part{number // 100}/module{number}.py": f"VALUE = {number:05}\n" * 70})
    commit(root)
    git(root, "repack", "-a", "-d", "--window=0")


def tiny_comparison_s(root, seed):
    """Return the time of a very short comparison with a new commit, of which no cache can hold a copy."""
    commit(root)
    write_package(root, 1, {}, f"Edit {seed}")
    os.sync()
    return compare(root, seed, "--budget", 0.1, allowed=(0,))[1]


def making_sides_s(root):
    """Return the time of a comparison's first step alone, which ends when both sides can be run."""
    os.sync()
    with contextlib.chdir(root):
        request = new_request("compare", ["bench.py"], git="HEAD")
        with open_runner(request, result_for(request), None) as runner:
            start_s = time.perf_counter()
            make_sides(request, runner)
            return time.perf_counter() - start_s


@part("A large repository")
def large_repository():
    making_s = []
    added_s, clones_s = [], []
    with scratch() as small, scratch() as large:
        make_project(small, 1)
        make_project(large, 1)
        add_many_files(large)
        for seed in range(runs(3)):
            added_s.append(tiny_comparison_s(large, seed) - tiny_comparison_s(small, seed))
            making_s.append(making_sides_s(large))
            with scratch() as folder:
                os.sync()
                clones_s.append(timed("git", "clone", "--quiet", large, folder / "clone")[1])
    time_row(
        f"Making the sides of a repository of {MANY_FILES:,} files", making_s, clones_s, "`git clone`'s", 2
    )
    row(
        "All that those files add to a command, with removing the sides",
        f"{statistics.median(added_s):.3g} s",
        len(added_s),
    )


@part("A gate over a suite")
def suite():
    with scratch() as root:
        make_project(root, SUITE)
        write_package(root, SUITE, {REGRESSED: 0.05})
        found = [compare(root, seed, *GATE, "--all") for seed in range(runs(1))]
    tripped = [[each["comparisons"][at]["candidate"] for at in each["gate"]["tripped"]] for each, _ in found]
    caught = [any(name.endswith(f"bench_{REGRESSED:03}") for name in names) for names in tripped]
    count_row(
        f"One 5% regression among {SUITE} trips a 2% gate with `--all`",
        caught,
        (9, 10),
        in_median_time(found),
    )
    wrong = sum(map(len, tripped)) - sum(caught)
    row(f"The {SUITE - 1} unchanged ones, in those runs", f"{wrong} tripped", len(found), "none", not wrong)


if __name__ == "__main__":
    with table(__file__):
        small_project()
        large_repository()
        suite()
