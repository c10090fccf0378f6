"""Counts rare events on the tests' simulated host, which replays the noise of real guests."""

import statistics
import sys
from pathlib import Path
from typing import NamedTuple

from running import error_range, for_seeds
from scorecard import count_row, part, table

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from simulated import jobs
from simulated.host import Body
from simulated.noise import KINDS

from cyclebench.model import Comparison

LOOP_CYCLES, START_S, SUITE, REGRESSED = 570_000, 0.1, 100, 37
LOOP, UNEVEN = Body(LOOP_CYCLES), Body(LOOP_CYCLES, every=10, extra_cycles=LOOP_CYCLES / 2)
GATE = {"fail_above": 0.02}


class Answer(NamedTuple):
    comparison: Comparison
    outcome: str | None
    simulated_s: float


def run(body, noise, seed):
    benchmark, _ = jobs.run(body, KINDS[noise], seed, START_S)
    return benchmark.cycles, benchmark.has_notice("uneven")


def compare(candidate, noise, seed, **options):
    result, host = jobs.compare(LOOP, candidate, KINDS[noise], seed, START_S, **options)
    return Answer(result.comparisons[0], result.gate and result.gate.outcome, host.time_s)


def gate_suite(noise, seed):
    """Return whether the gate names only the one regression, and its simulated time."""
    pairs = [(LOOP, slower(0.05) if number == REGRESSED else LOOP) for number in range(SUITE)]
    result, host = jobs.gate_suite(pairs, KINDS[noise], seed, START_S)
    return result.gate.tripped == [REGRESSED], host.time_s


def slower(share):
    return Body(LOOP_CYCLES * (1 + share))


def holds(figure, truth):
    return figure.low <= truth <= figure.high


def is_found(answer):
    return answer.comparison.verdict == "slower"


def is_quiet(answer):
    return answer.comparison.verdict not in ("slower", "faster")


def is_near_5_percent(answer):
    return answer.outcome == "failed" and abs(answer.comparison.ratio.value - 1.05) <= 0.015


@part("Bodies of known cost")
def known_costs(noise):
    for cycles in (3200, LOOP_CYCLES):
        figures, uneven = zip(*for_seeds(100, run, Body(cycles), noise), strict=True)
        errors = [each.value / cycles - 1 for each in figures]
        count_row(
            f"A uniform body of {cycles:,} cycles is within 0.5%, and not `uneven`, {noise}",
            [abs(error) <= 0.005 and not flagged for error, flagged in zip(errors, uneven, strict=True)],
            (19, 20),
            f"off by {error_range(errors)}; {sum(uneven)} `uneven`",
        )
    for what, period in (("10th", 10), ("2,000th", 2000)):
        body = Body(3200, every=period, extra_cycles=0.2 * 3200 * period)
        errors = [cycles.value / body.mean_cycles - 1 for cycles, _ in for_seeds(20, run, body, noise)]
        count_row(
            f"Every {what} call adds 20% to a body's mean: within 2% of that mean, {noise}",
            [abs(each) <= 0.02 for each in errors],
            (9, 10),
            f"off by {error_range(errors)}",
        )


@part("Comparisons")
def comparisons(noise):
    for what, candidate, options, count, is_right, target in (
        ("Identical code is not called different", LOOP, {}, 200, is_quiet, (99, 100)),
        ("0.5% more is found", slower(0.005), {}, 100, is_found, (90, 100)),
        ("1% more is found", slower(0.01), {}, 100, is_found, (90, 100)),
        (
            "5% more fails a 2% gate",
            slower(0.05),
            GATE,
            100,
            lambda each: each.outcome == "failed",
            (100, 100),
        ),
        ("Unchanged code passes it", LOOP, GATE, 100, lambda each: each.outcome == "passed", (100, 100)),
        (
            "5% in every 10th call fails it, and reads within 1.5 points",
            UNEVEN,
            GATE,
            100,
            is_near_5_percent,
            (90, 100),
        ),
        (
            "The ratio's interval holds that 5%",
            UNEVEN,
            {},
            100,
            lambda each: holds(each.comparison.ratio, 1.05),
            (93, 100),
        ),
    ):
        answers = for_seeds(count, compare, candidate, noise, **options)
        detail = f"in {statistics.median(each.simulated_s for each in answers):.1f} s"
        count_row(f"{what}, {noise}", [is_right(each) for each in answers], target, detail)
    held = [holds(cycles, UNEVEN.mean_cycles) for cycles, _ in for_seeds(100, run, UNEVEN, noise)]
    count_row(f"`run`'s interval holds that body's mean, {noise}", held, (93, 100))


@part("A gate over a suite")
def suite(noise):
    right, times_s = zip(*for_seeds(10, gate_suite, noise), strict=True)
    what = f"A gate on {SUITE} benchmarks names only the one 5% regression, {noise}"
    count_row(what, right, (9, 10), f"in {statistics.median(times_s):.0f} s")


if __name__ == "__main__":
    with table(__file__, host="a simulated host with two CPUs"):
        known_costs("zen 3")
        for kind in ("skylake idle", "skylake loaded"):
            comparisons(kind)
            suite(kind)
