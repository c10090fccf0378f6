"""`--fail-above`: whether the comparisons show a slowdown past a limit, show that there is none, or cannot tell."""

from typing import Literal

from cyclebench.model import Benchmark, Comparison, Gate, Notice, Result
from cyclebench.model.comparison import Outcome

# A paired estimate this far above the limit is too alarming for status 0, however wide its interval is.
ALARMING_EXCESS = 0.1

Place = Literal["above", "below", "across", "unknown"]


def judge_gate(result: Result, limit: float, fail_unresolved: bool = False, is_whole: bool = True) -> Gate:
    """`is_whole` says that nothing cut the measuring short."""
    places = [place_of(each, limit) for each in result.comparisons]
    judged = [each for each, place in zip(result.comparisons, places, strict=True) if place != "unknown"]
    doubted = {
        each.candidate for each, place in zip(result.comparisons, places, strict=True) if place == "unknown"
    }
    failed = {each.id for each in result.benchmarks if each.status == "failed"}
    covered = (
        {identifier for each in judged for identifier in (each.baseline, each.candidate)} - failed - doubted
    )
    is_blind = (
        not (judged and is_whole)
        or bool(doubted)
        or bool(voiding_notices(result))
        or any(
            each.ratio and each.ratio.source != "unpaired" and each.ratio.value > 1 + limit + ALARMING_EXCESS
            for each in judged
        )
    )
    # The outcome, and whether its exit status is 0. The first row that applies decides.
    rows: list[tuple[object, Outcome, bool]] = [
        (failed, "undecided", False),
        ("above" in places, "failed", False),
        (is_blind, "undecided", False),
        ("across" in places, "undecided", not fail_unresolved),
        (True, "passed", True),
    ]
    outcome, passed = next((outcome, passed) for applies, outcome, passed in rows if applies)
    return Gate(
        limit=limit,
        passed=passed,
        outcome=outcome,
        compared=len(judged),
        not_compared=list(dict.fromkeys(each.id for each in result.benchmarks if each.id not in covered)),
        tripped=[at for at, place in enumerate(places) if place == "above"],
        straddling=[at for at, place in enumerate(places) if place in ("across", "unknown")],
    )


def voiding_notices(result: Result) -> list[Notice]:
    """The notices that keep a gate from passing: on the result, on its benchmarks and on its comparisons."""
    found = [
        *result.notices,
        *(notice for each in result.benchmarks for notice in each.notices),
        *(notice for each in result.comparisons for notice in each.notices),
    ]
    return [notice for notice in dict.fromkeys(found) if notice.effect == "voids"]


def was_not_judged(benchmark: Benchmark) -> bool:
    """Whether it should have been compared, and was not."""
    return benchmark.status == "failed" or any(each.effect == "voids" for each in benchmark.notices)


def place_of(comparison: Comparison, limit: float) -> Place:
    figure = comparison.ratio or comparison.difference
    if figure is None or figure.low is None or figure.high is None:
        return "unknown"
    if comparison.ratio is None:
        # Next to nothing has no percentage: any slowdown that can be seen is past the limit.
        places: dict[str, Place] = {"slower": "above", "unresolved": "across"}
        return places.get(comparison.verdict, "below")
    return "above" if figure.low > 1 + limit else "below" if figure.high <= 1 + limit else "across"
