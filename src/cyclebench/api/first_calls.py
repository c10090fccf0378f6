"""Adds a comparison of first calls for each benchmark whose later calls do not run the changed code."""

import time
from collections.abc import Sequence

from cyclebench.analysis.first_calls import LOOKS, compare_first_calls
from cyclebench.analysis.gate import place_of
from cyclebench.analysis.raw_samples import Criteria
from cyclebench.api.discovered import Work
from cyclebench.model import Comparison, Result, notices
from cyclebench.runners.runner import Runner
from cyclebench.sampling.plan import Task
from cyclebench.targets.target import importing_only

USUAL_S, GATE_S = 3.0, 30.0


def add_first_calls(result: Result, work: Sequence[Work], runner: Runner, criteria: Criteria) -> None:
    for each in (each for each in work if each.first_calls):
        assert each.first_calls
        task = each.comparison[-1]
        repeated = (own for own in result.comparisons if (own.candidate, own.size) == (each.id, task.size))
        if like := next(repeated, None):
            first = _compare(like, task._replace(sides=importing_only(task.sides)), runner, criteria)
            like.notices.append(notices.first_call_differs(*each.first_calls, first.ratio))
            result.comparisons.append(first)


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
