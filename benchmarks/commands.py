"""Whole commands beside hyperfine, and a Google Benchmark program beside its own compare.py."""

import json
import os
import random
import statistics
import sys

from running import PEERS, cyclebench, error_range, loaded, runs, scratch, timed
from scorecard import both_counts, count_row, part, row, table, time_row

COMPARE_PY = "/usr/share/benchmark/compare.py"
GZIP_BYTES, REGRESSED = 400_000, "Hash/3"


def hyperfine(folder, *commands, under=()):
    """Return each command's mean in seconds, and the time that hyperfine took."""
    elapsed_s = timed(
        *under, "hyperfine", "-N", "--export-json", folder / "peer.json", *commands, cwd=folder
    )[1]
    return [each["mean"] for each in json.loads((folder / "peer.json").read_text())["results"]], elapsed_s


def compare(folder, old, new, seed):
    document, elapsed_s = cyclebench(
        "compare", "--command", old, "--command", new, "--seed", seed, cwd=folder
    )
    return document["comparisons"][0], elapsed_s


def write_inputs(folder):
    """Write two equal files, `a` and `b`, and a file `c` that has 2% more of the same text."""
    words = random.Random(0).choices([f"{number * 7919:x}" for number in range(3000)], k=GZIP_BYTES)
    for name, share in (("a", 1), ("b", 1), ("c", 1.02)):
        (folder / name).write_text(" ".join(words)[: int(GZIP_BYTES * share)])


@part("Pairs of commands")
def pairs(folder, state, count):
    ours = [compare(folder, "gzip -c a", "gzip -c b", seed)[0] for seed in range(runs(count))]
    theirs = [hyperfine(folder, "gzip -c a", "gzip -c b") for _ in range(runs(2))]
    quiet = [each["verdict"] not in ("slower", "faster") for each in ours]
    count_row(f"Identical commands are not called different, {state}", quiet, (29, 30))
    error = statistics.median(abs(each["ratio"]["value"] - 1) for each in ours)
    their_error = statistics.median(abs(new / old - 1) for (old, new), _ in theirs)
    row(
        f"Their median error, {state}",
        f"{error:.2%} against hyperfine's {their_error:.2%}",
        both_counts(ours, theirs),
        "a fifth or less",
        error <= their_error / 5,
    )

    found = [compare(folder, "gzip -c a", "gzip -c c", seed) for seed in range(runs(count))]
    right = [each["verdict"] == "slower" for each, _ in found]
    changes = [each["ratio"]["value"] - 1 for each, _ in found]
    count_row(f"2% more input is found, {state}", right, (9, 10), f"read as {error_range(changes)}")
    ours_s, theirs_s = ([elapsed_s for _, elapsed_s in each] for each in (found, theirs))
    time_row(f"Its time, {state}", ours_s, theirs_s, "hyperfine's", 1)


@part("An empty command")
def empty_command(folder):
    turns = [
        (
            cyclebench("run", "--command", "/bin/true")[0]["benchmarks"][0]["ns"]["value"] / 1e9,
            hyperfine(folder, "/bin/true")[0][0],
            hyperfine(folder, "/bin/true", under=("taskset", "-c", min(os.sched_getaffinity(0))))[0][0],
        )
        for _ in range(runs(3))
    ]
    ours, theirs, pinned = map(statistics.median, zip(*turns, strict=True))
    row(
        "`/bin/true`, idle",
        f"{ours / theirs:.2f} of hyperfine's {theirs * 1e6:.0f} µs; {ours / pinned:.2f} when that is pinned too",
        len(turns),
        "within 10%",
        abs(ours / theirs - 1) <= 0.1,
    )


def compare_py(folder):
    """Return the benchmarks that Google Benchmark's own tool finds slower, and the time that it took."""
    arguments = "--dump_to_json", "diff.json", "benchmarks", "./old", "./new", "--benchmark_repetitions=9"
    elapsed_s = timed(sys.executable, "-B", COMPARE_PY, *arguments, cwd=folder)[1]
    slower = [
        each["name"]
        for each in json.loads((folder / "diff.json").read_text())
        if each["utest"]
        and each["utest"]["time_pvalue"] < 0.05
        and statistics.median(one["time"] for one in each["measurements"]) > 0
    ]
    return slower, elapsed_s


@part("A Google Benchmark program")
def google(folder):
    for name, extra in (("old", "0.00"), ("new", "0.03")):
        flags = "-O2", f"-DEXTRA={extra}", "-lbenchmark", "-lpthread"
        timed("c++", PEERS / "google_suite.cpp", "-o", folder / name, *flags)
    ours, theirs = [], []
    for seed in range(runs(1)):
        sides = "--gbench", "./old", "--gbench", "./new"
        document, elapsed_s = cyclebench("compare", *sides, "--seed", seed, cwd=folder)
        ours.append(
            (
                [each["candidate"] for each in document["comparisons"] if each["verdict"] == "slower"],
                elapsed_s,
            )
        )
        theirs.append(compare_py(folder))
    right, theirs_right = ([slower == [REGRESSED] for slower, _ in each] for each in (ours, theirs))
    what = "One of 4 Google Benchmarks is 3% slower: only it is named, idle"
    count_row(what, right, (9, 10), f"by compare.py in {sum(theirs_right)}")
    ours_s, theirs_s = ([elapsed_s for _, elapsed_s in each] for each in (ours, theirs))
    time_row("Its time, idle", ours_s, theirs_s, "compare.py's", 1)


if __name__ == "__main__":
    with table(__file__), scratch() as folder:
        write_inputs(folder)
        pairs(folder, "idle", 10)
        with loaded():
            pairs(folder, "loaded", 2)
        empty_command(folder)
        google(folder)
