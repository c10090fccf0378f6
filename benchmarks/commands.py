"""Whole commands beside hyperfine, and a Google Benchmark program beside its own compare.py, idle and loaded."""

import contextlib
import json
import os
import random
import statistics
import sys
import tempfile
from pathlib import Path

from running import PEERS, cyclebench, host, loaded, runs, timed
from scorecard import heading, row

COMPARE_PY = "/usr/share/benchmark/compare.py"
GZIP_BYTES, MULTIPLIES, REGRESSED = 400_000, 20_000_000, "Hash/3"


def hyperfine(folder, *commands, under=()):
    """Each command's mean in seconds, and the time that it took."""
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
    """The longer one is the shorter with 2% more of the same."""
    words = random.Random(0).choices([f"{number * 7919:x}" for number in range(3000)], k=GZIP_BYTES)
    for name, share in (("a", 1), ("b", 1), ("c", 1.02)):
        (folder / name).write_text(" ".join(words)[: int(GZIP_BYTES * share)])


def pairs(folder, state):
    ours, theirs = [], []
    for seed in range(runs(30)):
        ours.append(compare(folder, "gzip -c a", "gzip -c b", seed)[0])
        theirs += [hyperfine(folder, "gzip -c a", "gzip -c b")] if seed % 3 == 0 else []
    alarms = sum(each["verdict"] in ("slower", "faster") for each in ours)
    row(
        f"Identical commands of {theirs[0][0][0] * 1e3:.0f} ms called different, {state}",
        f"{alarms} of {len(ours)}",
        "1 in 30 at most",
        alarms <= len(ours) / 30,
    )
    error = statistics.median(abs(each["ratio"]["value"] - 1) for each in ours)
    their_error = statistics.median(abs(new / old - 1) for (old, new), _ in theirs)
    measured = f"{error / their_error:.2f} of hyperfine's ({error:.2%} against {their_error:.2%})"
    row(f"Their median error, {state}", measured, "0.2 or less", error <= their_error / 5)

    found = [compare(folder, "gzip -c a", "gzip -c c", seed) for seed in range(runs(10))]
    right = sum(each["verdict"] == "slower" for each, _ in found)
    change = statistics.median(each["ratio"]["value"] - 1 for each, _ in found)
    row(
        f"2% more input, {state}",
        f"found in {right} of {len(found)}, as {change:+.1%}",
        "9 of 10",
        right >= 0.9 * len(found),
    )
    ours_s, theirs_s = (statistics.median(each for _, each in own) for own in (found, theirs))
    row(
        f"Its time, {state}",
        f"{ours_s / theirs_s:.2f} of hyperfine's ({ours_s:.1f} s against {theirs_s:.1f} s)",
        "1 or less",
        ours_s <= theirs_s,
    )


def nothing(folder, state):
    both = [
        (
            cyclebench("run", "--command", "/bin/true")[0]["benchmarks"][0]["ns"]["value"] / 1e9,
            hyperfine(folder, "/bin/true")[0][0],
            hyperfine(folder, "/bin/true", under=("taskset", "-c", min(os.sched_getaffinity(0))))[0][0],
        )
        for _ in range(runs(5))
    ]
    ours, theirs, pinned = map(statistics.median, zip(*both, strict=True))
    row(
        f"`/bin/true`, {state}",
        f"{ours / theirs:.2f} of hyperfine's {theirs * 1e6:.0f} µs; {ours / pinned:.2f} when that is pinned too",
        "within 10%",
        abs(ours / theirs - 1) <= 0.1,
    )


def cycles(folder, state):
    def read(*target):
        found = (
            cyclebench("run", *target, "--seed", seed, cwd=folder)[0]["benchmarks"][0]
            for seed in range(runs(3))
        )
        return statistics.median(each["cycles"]["value"] for each in found)

    truth, empty = (
        round(read("--asm", "imul rax, rbx" if "x86" in timed("uname", "-m")[0].stdout else "mul x0, x0, x1"))
        * MULTIPLIES,
        read("--command", "./chain 0"),
    )
    function = (
        f"{PEERS / 'chain_program.c'}:two_threads",
        "--arg",
        f"multiplies={MULTIPLIES}",
        "--cflags",
        "-pthread",
    )
    for what, measured, expected, within in (
        (
            "A program that is one chain, less an empty one",
            read("--command", f"./chain {MULTIPLIES}") - empty,
            truth,
            0.03,
        ),
        (
            "Two threads in a program, less an empty one",
            read("--command", f"./chain {MULTIPLIES} 2") - empty,
            2 * truth,
            0.05,
        ),
        ("Two threads in a function", read(*function), 2 * truth, 0.05),
    ):
        error = measured / expected - 1
        row(
            f"{what}, {state}",
            f"{error:+.1%} from {expected / 1e6:.0f} million cycles",
            f"within {within:.0%}",
            abs(error) <= within,
        )


def google(folder, state):
    found = [
        cyclebench("compare", "--gbench", "./old", "--gbench", "./new", "--seed", seed, cwd=folder)
        for seed in range(runs(10))
    ]
    right = sum(
        [each["candidate"] for each in document["comparisons"] if each["verdict"] == "slower"] == [REGRESSED]
        for document, _ in found
    )
    row(
        f"One of 10 Google Benchmarks 3% slower, {state}",
        f"only it is `slower` in {right} of {len(found)}",
        "9 of 10",
        right >= 0.9 * len(found),
    )
    arguments = "--dump_to_json", "diff.json", "benchmarks", "./old", "./new", "--benchmark_repetitions=9"
    theirs_s = timed(sys.executable, "-B", COMPARE_PY, *arguments, cwd=folder)[1]
    slower = [
        each["name"]
        for each in json.loads((folder / "diff.json").read_text())
        if each["utest"]
        and each["utest"]["time_pvalue"] < 0.05
        and statistics.median(one["time"] for one in each["measurements"]) > 0
    ]
    ours_s = statistics.median(each for _, each in found)
    row(
        f"Its time, {state}",
        f"{ours_s / theirs_s:.2f} of compare.py's ({ours_s:.0f} s against {theirs_s:.0f} s)",
        "under 1",
        ours_s < theirs_s,
    )
    row(
        f"What compare.py finds slower, {state}",
        f"{'it' if REGRESSED in slower else 'not it'}, and {len(set(slower) - {REGRESSED})} others",
    )


def main(folder):
    heading(f"Whole commands, on {host()}")
    write_inputs(folder)
    timed("cc", "-O2", "-pthread", PEERS / "chain_program.c", "-o", folder / "chain")
    for name, extra in (("old", 0), ("new", 0.03)):
        timed(
            "c++",
            "-O2",
            f"-DEXTRA={extra:.2f}",
            PEERS / "google_suite.cpp",
            "-o",
            folder / name,
            "-lbenchmark",
            "-lpthread",
        )
    for state, context in (("idle", contextlib.nullcontext), ("loaded", loaded)):
        with context():
            for part in (pairs, nothing, cycles, google):
                part(folder, state)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
