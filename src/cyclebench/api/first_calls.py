"""Adds a comparison of first calls for each benchmark whose later calls do not run the changed code."""

import time
from collections.abc import Callable, Sequence

from cyclebench.analysis.first_calls import LOOKS, compare_first_calls
from cyclebench.analysis.gate import place_of
from cyclebench.analysis.raw_samples import Criteria
from cyclebench.api.discovered import Work
from cyclebench.model import Comparison, Result, notices
from cyclebench.model.metrics import metric_named
from cyclebench.runners.runner import Runner
from cyclebench.sampling.plan import Task, importing_all

USUAL_S, GATE_S = 3.0, 30.0


def add_first_calls(
    result: Result,
    work: Sequence[Work],
    runner: Runner,
    criteria: Criteria,
    on_finished: Callable[[Comparison], object],
) -> None:
    repeated = {(each.candidate, each.size): each for each in result.comparisons}
    accepted = {each.id for each in work if any(task.is_accepted for task in each.comparison)}
    for each in (each for each in work if each.comparison):
        task = each.comparison[-1]
        if (like := repeated.get((each.id, task.size))) and needs_first_calls(each, like):
            judged = (own for own in result.comparisons if own.candidate not in accepted)
            has_failed = criteria.limit is not None and any(
                place_of(own, criteria.limit) == "above" for own in judged
            )
            first = _compare(like, importing_all([task]), runner, criteria, task.is_accepted or has_failed)
            function, only_repeats_gain = each.first_calls or (None, False)
            like.notices.append(notices.first_call_differs(function, only_repeats_gain, first.ratio))
            result.comparisons.append(first)
            on_finished(first)


def needs_first_calls(work: Work, later_calls: Comparison) -> bool:
    if not work.comparison or later_calls.size != work.comparison[-1].size:
        return False
    return bool(work.first_calls or (work.may_miss_change and _has_slow_first_call(later_calls)))


def _has_slow_first_call(comparison: Comparison) -> bool:
    """True if a timed comparison found its first call slow.

    A changed constant, data file or binary may then matter only to that call, as behind a cache.
    """
    is_timed = metric_named(comparison.metric).timed
    return is_timed and any(each.code == "slow-first-call" for each in comparison.notices)


def _compare(like: Comparison, task: Task, runner: Runner, criteria: Criteria, is_brief: bool) -> Comparison:
    """Only a first call's time can be measured, so under any other metric the comparison has no interval.

    `is_brief` is for one that cannot alter the gate's outcome.
    """
    end_s = time.monotonic() + (runner.settings.budget_s or (USUAL_S if criteria.limit is None else GATE_S))
    pairs: list[Sequence[float]] = []
    for pair in runner.first_calls(task) if criteria.metric.timed else ():
        pairs.append(pair)
        if len(pairs) == LOOKS[0 if is_brief else -1] or (
            len(pairs) >= LOOKS[0] and time.monotonic() > end_s
        ):
            break
        if len(pairs) in LOOKS and _is_decided(compare_first_calls(like, pairs, criteria), criteria.limit):
            break
    return compare_first_calls(like, pairs, criteria)


def _is_decided(comparison: Comparison, limit: float | None) -> bool:
    return comparison.verdict != "unresolved" if limit is None else place_of(comparison, limit) != "across"
