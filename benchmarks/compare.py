"""False alarms, sensitivity and the gate of `compare`, idle and under load, beside pyperf."""

import contextlib
import json
import statistics
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from running import PEERS, cyclebench, host, loaded, runs, timed
from scorecard import heading, row

SOURCES = {"loop": PEERS / "pairs.py", "chain": PEERS / "pairs.c", "tokenizer": PEERS / "pairs.py"}


class Run(NamedTuple):
    verdict: str
    change: float
    outcome: str | None
    elapsed_s: float
    timed_s: float


def compare(kind, candidate, count, *more, baseline="base"):
    found = []
    for seed in range(count):
        targets = (f"{SOURCES[kind]}:{kind}_{each}" for each in (baseline, candidate))
        document, elapsed_s = cyclebench("compare", *targets, "--seed", seed, *more, allowed=(0, 1, 3))
        (comparison,), gate = document["comparisons"], document["gate"]
        timed_ns = sum(
            each["calls"] * sum(each["ns"]) for side in document["benchmarks"] for each in side["samples"]
        )
        found.append(
            Run(
                comparison["verdict"],
                comparison["ratio"]["value"] - 1,
                gate and gate["outcome"],
                elapsed_s,
                timed_ns / 1e9,
            )
        )
    return found


def reading(found):
    changes = [each.change for each in found]
    return f"read as {min(changes):+.2%} to {max(changes):+.2%}, in {median_s(found):.1f} s"


def median_s(found):
    return statistics.median(each.elapsed_s for each in found)


def count_row(what, found, is_right, needed):
    right = sum(map(is_right, found))
    row(
        what,
        f"{right} of {len(found)}; {reading(found)}",
        f"{needed} of 10",
        right >= needed / 10 * len(found),
    )


def false_alarms(state):
    found = {kind: compare(kind, "copy", runs(34)) for kind in SOURCES}
    every = [each for own in found.values() for each in own]
    counts = {kind: sum(each.verdict in ("slower", "faster") for each in own) for kind, own in found.items()}
    alarms, which = (
        sum(counts.values()),
        "".join(f", {kind} {count}" for kind, count in counts.items() if count),
    )
    row(
        f"Identical code called slower or faster, {state}",
        f"{alarms} of {len(every)}{which}; {reading(every)}",
        "1 in 100 at most",
        alarms <= 0.01 * len(every),
    )
    return found["loop"]


def sensitivity(state, candidate, label):
    """Returns the median time to a verdict on the loop."""
    found = {kind: compare(kind, candidate, runs(10)) for kind in SOURCES}
    for kind, own in found.items():
        count_row(f"{label} more, {kind}, {state}: found", own, lambda each: each.verdict == "slower", 9)
    return median_s(found["loop"])


def gates(state):
    for kind in SOURCES:
        for candidate, label, outcome in (("five", "5% more", "failed"), ("copy", "unchanged", "passed")):
            found = compare(kind, candidate, runs(10), "--fail-above", "2%")
            count_row(
                f"2% gate, {label}, {kind}, {state}: {outcome}",
                found,
                lambda each, wanted=outcome: each.outcome == wanted,
                10,
            )


def minority():
    for kind in SOURCES:
        found = compare(kind, "uneven", runs(10), "--fail-above", "2%", baseline="even")
        what = f"Every 10th call does 1.5 times the work, {kind}: fails a 2% gate, within 1.5 points of 5%"
        count_row(what, found, lambda each: each.outcome == "failed" and abs(each.change - 0.05) <= 0.015, 9)


def pyperf(state, scratch):
    """Returns its time for one pair, with its defaults."""
    means, times_s = {}, {}
    for name in ("loop_base", "loop_copy", "loop_one"):
        output = scratch / f"{state}-{name}.json"
        command = ["-m", "pyperf", "timeit", "-o", output, "-s", f"from pairs import {name}", f"{name}()"]
        times_s[name] = timed(sys.executable, *command, cwd=PEERS)[1]
        taken = json.loads(output.read_text())["benchmarks"][0]["runs"]
        means[name] = statistics.mean(value for run in taken for value in run.get("values", ()))
    same, more = (means[name] / means["loop_base"] - 1 for name in ("loop_copy", "loop_one"))
    row(f"pyperf on the loop, {state}", f"identical code read as {same:+.1%}; 1% more as {more:+.1%}")
    return times_s["loop_base"] + times_s["loop_one"]


def time_row(label, ours_s, theirs_s, part):
    measured = f"1/{theirs_s / ours_s:.0f} of pyperf's ({ours_s:.2f} s against {theirs_s:.0f} s)"
    row(f"Time to find {label} in the loop, idle", measured, f"1/{part} or less", ours_s <= theirs_s / part)


def main(scratch):
    heading(f"Comparisons, on {host()}")
    for state, context in (("idle", contextlib.nullcontext), ("loaded", loaded)):
        with context():
            identical = false_alarms(state)
            gates(state)
            if state == "loaded":
                sensitivity(state, "one", "1%")
            elif long := [each for each in identical if each.elapsed_s >= 2]:
                share = statistics.median(each.timed_s / each.elapsed_s / 2 for each in long)
                measured = (
                    f"{share:.0%} of the whole command's, in the {len(long)} runs that lasted 2 s or more"
                )
                row("Two CPUs' time inside timed batches, loop", measured, "40% or more", share >= 0.4)
    half_s, one_s = sensitivity("idle", "half", "0.5%"), sensitivity("idle", "one", "1%")
    theirs_s = pyperf("idle", scratch)
    time_row("0.5%", half_s, theirs_s, 8)
    time_row("1%", one_s, theirs_s, 20)
    minority()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
