"""Adds a comparison of first calls for each benchmark whose later calls do not run the changed code."""

import time
from collections.abc import Sequence

from cyclebench.analysis.first_calls import LOOKS, compare_first_calls
from cyclebench.analysis.gate import place_of
from cyclebench.analysis.raw_samples import Criteria
from cyclebench.api.discovered import Work
from cyclebench.model import Comparison, Result, notices
from cyclebench.model.metrics import metric_named
from cyclebench.runners.runner import Runner
from cyclebench.sampling.plan import Task
from cyclebench.targets.target import importing_only

USUAL_S, GATE_S = 3.0, 30.0


def add_first_calls(result: Result, work: Sequence[Work], runner: Runner, criteria: Criteria) -> None:
    for each in (each for each in work if each.comparison):
        task = each.comparison[-1]
        repeated = (own for own in result.comparisons if (own.candidate, own.size) == (each.id, task.size))
        like = next(repeated, None)
        if like and (each.first_calls or (each.may_miss_change and _has_slow_first_call(like))):
            first = _compare(like, task._replace(sides=importing_only(task.sides)), runner, criteria)
            function, only_repeats_gain = each.first_calls or (None, False)
            like.notices.append(notices.first_call_differs(function, only_repeats_gain, first.ratio))
            result.comparisons.append(first)


def _has_slow_first_call(comparison: Comparison) -> bool:
    """A changed constant, data file or binary may then matter only to that call, as behind a cache."""
    is_timed = metric_named(comparison.metric).timed
    return is_timed and any(each.code == "slow-first-call" for each in comparison.notices)


def _compare(like: Comparison, task: Task, runner: Runner, criteria: Criteria) -> Comparison:
    """Only a first call's time can be measured, so under any other metric the comparison has no interval."""
    end_s = time.monotonic() + (runner.settings.budget_s or (USUAL_S if criteria.limit is None else GATE_S))
    pairs: list[Sequence[float]] = []
    for pair in runner.first_calls(task) if criteria.metric.timed else ():
        pairs.append(pair)
        if len(pairs) == LOOKS[0 if task.is_accepted else -1] or (
            len(pairs) >= LOOKS[0] and time.monotonic() > end_s
        ):
            break
        if len(pairs) in LOOKS and _is_decided(compare_first_calls(like, pairs, criteria), criteria.limit):
            break
    return compare_first_calls(like, pairs, criteria)


def _is_decided(comparison: Comparison, limit: float | None) -> bool:
    return comparison.verdict != "unresolved" if limit is None else place_of(comparison, limit) != "across"
