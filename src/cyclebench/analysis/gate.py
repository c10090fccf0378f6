"""`--fail-above`: whether the comparisons show a slowdown past a limit, show that there is none, or cannot tell."""

from typing import Literal

from cyclebench.model import Comparison, Gate, Result
from cyclebench.model.comparison import Outcome

# A paired estimate this far above the limit is too alarming for status 0, however wide its interval is.
ALARMING_EXCESS = 0.1

Place = Literal["above", "below", "across", "unknown"]


def judge_gate(result: Result, limit: float, fail_unresolved: bool = False) -> Gate:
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
        not judged
        or bool(doubted)
        or any(notice.code == "unchecked-child" for each in judged for notice in each.notices)
        or any(each.has_notice("baseline-failed") for each in result.benchmarks)
        or any(
            each.ratio and each.ratio.source != "unpaired" and each.ratio.value > 1 + limit + ALARMING_EXCESS
            for each in judged
        )
    )
    outcome: Outcome = (
        "undecided"
        if failed
        else "failed"
        if "above" in places
        else "undecided"
        if is_blind or "across" in places
        else "passed"
    )
    return Gate(
        limit=limit,
        passed=outcome == "passed"
        or (outcome == "undecided" and not (failed or is_blind or fail_unresolved)),
        outcome=outcome,
        compared=len(judged),
        not_compared=list(dict.fromkeys(each.id for each in result.benchmarks if each.id not in covered)),
        tripped=[at for at, place in enumerate(places) if place == "above"],
        straddling=[at for at, place in enumerate(places) if place in ("across", "unknown")],
    )


def place_of(comparison: Comparison, limit: float) -> Place:
    figure = comparison.ratio or comparison.difference
    if figure is None or figure.low is None or figure.high is None:
        return "unknown"
    if comparison.ratio is None:
        # Next to nothing has no percentage: any slowdown that can be seen is past the limit.
        return (
            "above"
            if comparison.verdict == "slower"
            else "across"
            if comparison.verdict == "unresolved"
            else "below"
        )
    return "above" if figure.low > 1 + limit else "below" if figure.high <= 1 + limit else "across"
