"""Simulated counts, and the verdicts on them. Nothing drifts, so the sides need no pairing."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from cyclebench.analysis.estimate import UNEVEN_COUNT_SHARE, add_counts, worker_values
from cyclebench.analysis.per_call import net_counts
from cyclebench.analysis.raw_samples import Criteria, Readings
from cyclebench.analysis.verdicts import judge, new_comparison
from cyclebench.counters.catalog import canonical
from cyclebench.counters.spec import Scope
from cyclebench.counters.syntax import split_scope
from cyclebench.model import Benchmark, Comparison, Figure, Samples, notices
from cyclebench.stats.location import mean, median

STRAY_MISSES = 20

_EXECUTED = ("instructions", "branches", "l1d-accesses")


def _resolution(event: str, calls: int) -> float:
    """A modelled cache or predictor depends on what ran before, so some misses are due to the code between batches."""
    return 0.0 if canonical(split_scope(event)[0]) in _EXECUTED else STRAY_MISSES / calls


def add_exact_counts(
    benchmark: Benchmark, repeats: Sequence[Readings], scopes: Mapping[str, Scope | None]
) -> None:
    for each in repeats:
        # The short batch can miss more than the long one, which then showed no misses of its own.
        counters = {
            event: [
                max(value, 0.0) if _resolution(event, 1) else value
                for value in net_counts(counts, each.calls)
            ]
            for event, counts in each.events.items()
        }
        benchmark.samples.append(Samples(calls=each.calls, counters=counters))
    add_counts(benchmark, scopes, "simulated")
    instructions = worker_values(benchmark, "instructions")
    # A median of batches would leave out a cost that only some of them meet.
    if abs(mean(instructions) - median(instructions)) > UNEVEN_COUNT_SHARE * abs(mean(instructions)):
        benchmark.estimator = "mean"
        benchmark.notices.append(notices.UNEVEN_COUNTS)
    for event, count in benchmark.counters.items():
        if count and count.low is not None and count.high is not None:
            stray = _resolution(event, repeats[0].calls)
            value = mean(worker_values(benchmark, event)) if benchmark.estimator == "mean" else count.value
            low = max(count.low - stray, 0.0) if stray else count.low
            benchmark.counters[event] = replace(count, value=value, low=low, high=count.high + stray)


def compare_exact(
    baseline: Benchmark, candidate: Benchmark, size: int | None, criteria: Criteria
) -> Comparison:
    """The interval runs between the far ends of the sides' own. It has no width when both are exact."""
    old, new = criteria.metric.figure(baseline), criteria.metric.figure(candidate)
    assert old and old.low is not None and old.high is not None
    assert new and new.low is not None and new.high is not None
    comparison = new_comparison(baseline, candidate, size, criteria)
    comparison.difference = Figure(new.value - old.value, new.low - old.high, new.high - old.low, "simulated")
    stray = sum(_resolution(criteria.metric.name, each.samples[0].calls) for each in (baseline, candidate))
    judge(comparison, old.value, 2 * stray)
    if min(old.low, new.low) > 0:
        comparison.ratio = Figure(new.value / old.value, new.low / old.high, new.high / old.low, "simulated")
    return comparison
