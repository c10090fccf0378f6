"""False alarms, sensitivity and the gate of `compare`, idle and under load, beside pyperf."""

import collections
import json
import statistics
import sys
from typing import NamedTuple

from running import PEERS, cyclebench, error_range, loaded, runs, scratch, timed
from scorecard import count_row, part, row, table, time_row

SOURCES = {"loop": PEERS / "pairs.py", "chain": PEERS / "pairs.c", "tokenizer": PEERS / "pairs.py"}
GATE = "--fail-above", "2%"


class Answer(NamedTuple):
    """What one `compare` command said about one kind of body."""

    kind: str
    verdict: str
    change: float | None
    outcome: str | None
    elapsed_s: float


def compare(baseline, candidate, count, *options, kinds=tuple(SOURCES)):
    """Compare two variants of each kind of body, `count` times for each kind."""
    answers = []
    for seed in range(runs(count)):
        for kind in kinds:
            targets = (f"{SOURCES[kind]}:{kind}_{each}" for each in (baseline, candidate))
            document, elapsed_s = cyclebench("compare", *targets, "--seed", seed, *options, allowed=(0, 1, 3))
            (comparison,), gate = document["comparisons"], document["gate"]
            change = comparison["ratio"]["value"] - 1 if comparison["ratio"] else None
            answers.append(Answer(kind, comparison["verdict"], change, gate and gate["outcome"], elapsed_s))
    return answers


def answers_row(what, answers, is_right, target):
    changes = [each.change for each in answers if each.change is not None]
    detail = (
        f"read as {error_range(changes)}, in {statistics.median(each.elapsed_s for each in answers):.1f} s"
    )
    if wrong := collections.Counter(each.kind for each in answers if not is_right(each)):
        detail += "; wrong for " + ", ".join(f"{kind} ({count})" for kind, count in wrong.items())
    count_row(what, [is_right(each) for each in answers], target, detail)


def is_found(answer):
    return answer.verdict == "slower"


@part("False alarms")
def false_alarms(state, count):
    answers_row(
        f"Identical code is not called slower or faster, {state}",
        compare("base", "copy", count),
        lambda each: each.verdict not in ("slower", "faster"),
        (29, 30),
    )


@part("Gates")
def gates(state, count):
    worse, same = (compare("base", candidate, count, *GATE) for candidate in ("five", "copy"))
    answers_row(f"5% more fails a 2% gate, {state}", worse, lambda each: each.outcome == "failed", (10, 10))
    answers_row(f"Unchanged code passes it, {state}", same, lambda each: each.outcome == "passed", (10, 10))


@part("Costs in a minority of calls")
def minority():
    for what, period, count in (("10th", 10, 4), ("2,000th", 2000, 1)):
        answers_row(
            f"5% more, all in every {what} call, fails a 2% gate and reads within 1.5 points, idle",
            compare(f"even_{period}", f"uneven_{period}", count, *GATE),
            lambda each: each.outcome == "failed" and abs(each.change - 0.05) <= 0.015,
            (9, 10),
        )


def pyperf(folder, name):
    """Return pyperf's mean for a function, with its defaults, and the seconds that it took."""
    output = folder / f"{name}.json"
    command = ["-m", "pyperf", "timeit", "-o", output, "-s", f"from pairs import {name}", f"{name}()"]
    elapsed_s = timed(sys.executable, *command, cwd=PEERS)[1]
    taken = json.loads(output.read_text())["benchmarks"][0]["runs"]
    return statistics.mean(value for run in taken for value in run.get("values", ())), elapsed_s


@part("Small changes, beside pyperf")
def small_changes():
    halves = {kind: compare("base", "half", 10, kinds=[kind]) for kind in SOURCES}
    for kind, answers in halves.items():
        answers_row(f"0.5% more is found, {kind}, idle", answers, is_found, (9, 10))
    answers_row("1% more is found, idle", compare("base", "one", 4), is_found, (9, 10))
    changes, theirs_s = [], []
    for _ in range(runs(1)):
        with scratch() as folder:
            (old, old_s), (new, new_s) = pyperf(folder, "loop_base"), pyperf(folder, "loop_half")
        changes.append(new / old - 1)
        theirs_s.append(old_s + new_s)
    row("pyperf on 0.5% more, loop, idle", f"read as {error_range(changes)}", len(changes))
    ours_s = [each.elapsed_s for each in halves["loop"]]
    time_row("Time to find 0.5% more, loop, idle", ours_s, theirs_s, "pyperf's", 0.125)


@part("Small changes under load")
def small_changes_loaded():
    answers_row("1% more is found, loaded", compare("base", "one", 4), is_found, (9, 10))


if __name__ == "__main__":
    with table(__file__):
        false_alarms("idle", 10)
        small_changes()
        gates("idle", 4)
        minority()
        with loaded():
            false_alarms("loaded", 4)
            small_changes_loaded()
            gates("loaded", 2)
