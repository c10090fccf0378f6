"""Works out what each comparison must do, so that the changed code is among what it times."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from cyclebench.analysis.benchmarks import VERDICT_REPLICATES
from cyclebench.model import Notice
from cyclebench.reach.coverage import Coverage, Part, calls_until_last_seen
from cyclebench.reach.footprints import Step
from cyclebench.runners.runner import FurtherCalls

# The benchmark that is likeliest to run some changed code is called this often to see whether it does. Then every
# other that might is called less often. Each of those two searches shares one time between its benchmarks.
LIKELIEST_CALLS, OTHER_CALLS = 10_000, 300
SEARCH_S, SEARCH_LEAST_S = 8.0, 0.25
# If the code runs, each replicate makes this many times the calls that it took. If not, it makes these calls in all.
PERIODS_IN_REPLICATE, CALLS_IN_ALL = 3, 5_000
# The first calls of this many benchmarks are compared for one changed statement. It weighs most in the quickest.
MAX_FIRST_CALLERS = 3

CallAgain = Callable[[Sequence[int], FurtherCalls], Sequence[Step]]
"""Makes a longer untimed pass of some benchmarks on the later side."""


class Demands(NamedTuple):
    """What one benchmark's comparison must do."""

    least_calls: int = 0
    """For each replicate."""
    first_calls: tuple[str, bool] | None = None
    """If its first calls are to be compared: a function that only they run, and whether the baseline repeats it."""
    notices: Sequence[Notice] = ()
    may_miss_change: bool = False
    """Whether it may meet the change, though its repeated calls run no changed function."""
    exposure: float = 0.0


def least_calls(coverage: Coverage, repeatable: Collection[int], call_again: CallAgain) -> dict[int, int]:
    """The calls that a replicate needs, for the benchmarks that may run changed code only now and then."""
    callers = {
        edited: coverage.possible_callers(edited, repeatable)
        for edited in dict.fromkeys(each.edited for each in coverage.untimed_parts())
    }
    found: dict[int, int] = {}
    for among, calls in ((slice(1), LIKELIEST_CALLS), (slice(1, None), OTHER_CALLS)):
        searches = defaultdict[int, list[Part]](list)
        for part in coverage.untimed_parts():
            for number in (each for each in callers[part.edited][among] if each not in found):
                searches[number].append(part)
        numbers = sorted(searches)
        limit_s = max(SEARCH_S / max(len(numbers), 1), SEARCH_LEAST_S)
        for number, step in zip(numbers, call_again(numbers, FurtherCalls(calls, limit_s)), strict=True):
            if step.footprint:
                coverage.add(number, step)
                period = calls_until_last_seen(searches[number], step.footprint.activity("later"))
                in_all = (
                    min(step.footprint.reported.watched_calls, CALLS_IN_ALL)
                    if calls == LIKELIEST_CALLS
                    else 0
                )
                found[number] = max(PERIODS_IN_REPLICATE * period, math.ceil(in_all / VERDICT_REPLICATES))
    return found


def demands_of(
    coverage: Coverage, baseline: Coverage, compared: Collection[int], calls: Mapping[int, int]
) -> dict[int, Demands]:
    """For each compared benchmark. `calls` come from `least_calls`."""
    first_calls: dict[int, tuple[str, bool]] = {}
    for part in coverage.untimed_parts():
        for number in coverage.first_callers(part, compared)[:MAX_FIRST_CALLERS]:
            only_repeats_gain = baseline.times_any(number) and not coverage.times_any(number)
            first_calls.setdefault(number, (part.edited.function.name, only_repeats_gain))
    return {
        number: Demands(
            calls.get(number, 0),
            first_calls.get(number),
            (),
            not coverage.times_any(number)
            and any(each.may_meet_change(number) for each in (coverage, baseline)),
            coverage.exposure(number),
        )
        for number in compared
    }
