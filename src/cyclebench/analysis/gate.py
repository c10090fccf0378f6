"""`--fail-above`: whether the comparisons show a slowdown past a limit, show that there is none, or cannot tell."""

from collections.abc import Sequence
from typing import Literal

from cyclebench.model import Benchmark, Comparison, Gate, Notice, Result
from cyclebench.model.comparison import Outcome

MAX_EXCESS = 0.05
"""How far above the limit an interval may reach, and still let an undecided gate exit with status 0."""

Place = Literal["above", "below", "across", "unknown"]


def judge_gate(
    result: Result,
    limit: float,
    fail_unresolved: bool = False,
    is_whole: bool = True,
    not_reached: Sequence[str] = (),
) -> Gate:
    """`is_whole` says that nothing cut the measuring short."""
    places = [place_of(each, limit) for each in result.comparisons]
    with_interval = len(places) - places.count("unknown")
    is_all_judged = (
        is_whole and bool(places or not_reached) and "unknown" not in places and not voiding_notices(result)
    )
    outcome: Outcome
    if any(each.status == "failed" for each in result.benchmarks):
        outcome, passed = "undecided", False
    elif "above" in places:
        outcome, passed = "failed", False
    elif not is_all_judged or any(may_hide_slowdown(each, limit) for each in result.comparisons):
        outcome, passed = "undecided", False
    elif "across" in places:
        outcome, passed = "undecided", not fail_unresolved
    else:
        outcome, passed = "passed", True
    return Gate(
        limit=limit,
        passed=passed,
        outcome=outcome,
        compared=with_interval,
        not_compared=_not_compared(result, places),
        not_reached=list(not_reached),
        tripped=[at for at, place in enumerate(places) if place == "above"],
        straddling=[at for at, place in enumerate(places) if place in ("across", "unknown")],
    )


def _not_compared(result: Result, places: list[Place]) -> list[str]:
    """The ids of the benchmarks that are in no comparison with an interval, or that lack one at some size."""
    compared = set[str]()
    lacking = {each.id for each in result.benchmarks if each.status == "failed"}
    for comparison, place in zip(result.comparisons, places, strict=True):
        if place == "unknown":
            lacking.add(comparison.candidate)
        else:
            compared |= {comparison.baseline, comparison.candidate}
    identifiers = dict.fromkeys(each.id for each in result.benchmarks)
    return [each for each in identifiers if each not in compared or each in lacking]


def voiding_notices(result: Result) -> list[Notice]:
    """The notices that keep a gate from passing: on the result, on its benchmarks and on its comparisons."""
    found = [
        *result.notices,
        *(notice for each in result.benchmarks for notice in each.notices),
        *(notice for each in result.comparisons for notice in each.notices),
    ]
    return [notice for notice in dict.fromkeys(found) if notice.effect == "voids"]


def was_not_judged(benchmark: Benchmark) -> bool:
    """True if the benchmark failed, or has a notice that voids its verdict."""
    return benchmark.status == "failed" or any(each.effect == "voids" for each in benchmark.notices)


def may_hide_slowdown(comparison: Comparison, limit: float) -> bool:
    """True if the interval holds the limit, and either its estimate is above it or its upper end is far above it."""
    if place_of(comparison, limit) != "across":
        return False
    if ratio := comparison.ratio:
        assert ratio.high is not None
        return ratio.value > 1 + limit or ratio.high > 1 + limit + MAX_EXCESS
    assert comparison.difference and comparison.difference.high is not None
    return comparison.difference.high > 0


def place_of(comparison: Comparison, limit: float) -> Place:
    """Where the comparison's interval lies against the limit. It is `unknown` if there is no interval."""
    figure = comparison.ratio or comparison.difference
    if figure is None or figure.low is None or figure.high is None:
        return "unknown"
    if comparison.ratio is None:
        # A cost near zero has no meaningful percentage, so any slowdown that can be seen is past the limit.
        places: dict[str, Place] = {"slower": "above", "unresolved": "across"}
        return places.get(comparison.verdict, "below")
    # The typical call trips a gate only if the estimate of the means is past the limit too.
    deciding, estimate = comparison.deciding_ratio or figure, comparison.mean_ratio or figure
    if figure.low > 1 + limit or min(deciding.low or 0, estimate.value) > 1 + limit:
        return "above"
    return "below" if figure.high <= 1 + limit else "across"
