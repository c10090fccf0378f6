"""Compares two saved results. Nothing cancels between them, so the intervals also cover drift between runs."""

import math

from msgspec.structs import replace

from cyclebench.analysis.raw_samples import Criteria
from cyclebench.analysis.verdicts import judge, new_comparison
from cyclebench.errors import UsageError
from cyclebench.model import Benchmark, Comparison, Figure, Machine, Notice, Result, notices
from cyclebench.model.metrics import VALUE, Metric
from cyclebench.stats.intervals import ALPHA
from cyclebench.stats.means import critical_value
from cyclebench.tuning import DRIFT, EVENT_DRIFT

_Z95 = critical_value(ALPHA)


def compare_results(old: Result, new: Result, names: tuple[str, str], criteria: Criteria) -> Result:
    """Each benchmark of `new` against the one in `old` with its id and size."""
    before, after = _by_key(old), _by_key(new)
    common = [key for key in after if key in before and not _was_skipped(before[key])]
    if not common:
        raise UsageError(
            f"{names[0]} and {names[1]} have no benchmark in common",
            "runs match on id and size, so measure the same targets",
        )
    for key in common:
        for field in ("mode", "runner"):
            if len(kinds := {getattr(side[key], field) for side in (before, after)}) > 1:
                raise UsageError(
                    f"{key[0]} has a different {field} in each file ({' and '.join(sorted(kinds))})",
                    "measure both with the same --trials, --kernel and --simulate",
                )
    result = Result(created=new.created, machine=new.machine, notices=_differences(old.machine, new.machine))
    for name, own, other in zip(names, (before, after), (after, before), strict=True):
        for key, benchmark in own.items():
            alone = [] if key in other or _was_skipped(benchmark) else [notices.only_in_file(name)]
            alone += [notices.removed(names[1])] if alone and own is before else []
            result.benchmarks.append(replace(benchmark, side=name, notices=benchmark.notices + alone))
    z = critical_value(ALPHA / len(common))
    for key in common:
        comparison = _compare(before[key], after[key], criteria, z)
        comparison.confidence = 1 - ALPHA / len(common)
        comparison.baseline_name, comparison.candidate_name = names[0], after[key].name
        comparison.candidate_side = names[1]
        result.comparisons.append(comparison)
    return result


def _was_skipped(benchmark: Benchmark) -> bool:
    return benchmark.status == "ok" and not (benchmark.ns or benchmark.cycles or benchmark.counters)


def _by_key(result: Result) -> dict[tuple[str, int | None], Benchmark]:
    """A file from a comparison of revisions holds each id twice; the later one is the working tree's."""
    return {(each.id, each.size): each for each in result.benchmarks}


def _differences(old: Machine, new: Machine) -> list[Notice]:
    pairs = [
        (getattr(old, field), getattr(new, field)) for field in ("cpu", "core", "architecture", "python")
    ]
    unlike = "; ".join(f"{before} against {after}" for before, after in pairs if before != after)
    return [notices.different_machines(unlike)] if unlike else []


def _is_contended(benchmark: Benchmark) -> bool:
    """Whether other work may be most of its figure."""
    return benchmark.waits and benchmark.shared_core


def _errors(benchmark: Benchmark, figure: Figure, metric: Metric) -> tuple[float, float]:
    """The standard errors below and above the value."""
    assert figure.low is not None and figure.high is not None
    exact = figure.source == "simulated" or metric.exact
    drift = abs(figure.value) * (0.0 if exact else DRIFT.get(metric.name, EVENT_DRIFT))
    low = 0.0 if metric.timed and _is_contended(benchmark) else figure.low
    return math.hypot((figure.value - low) / _Z95, drift), math.hypot(
        (figure.high - figure.value) / _Z95, drift
    )


def _compare(old: Benchmark, new: Benchmark, criteria: Criteria, z: float) -> Comparison:
    criteria = replace(criteria, metric=VALUE) if "value_unit" in new.info else criteria
    metric = criteria.metric
    comparison = new_comparison(old, new, new.size, criteria)
    comparison.estimator = "mean" if old.estimator == new.estimator == "mean" else "median"
    before, after = metric.figure(old), metric.figure(new)
    if before is None or after is None:
        comparison.notices.append(notices.no_saved_metric(metric.label))
        return comparison
    difference = after.value - before.value
    empty = metric.timed and (old.below_resolution or new.below_resolution)
    ratio = None if empty or min(before.value, after.value) <= 0 else after.value / before.value
    if None in (before.low, before.high, after.low, after.high) or old.inputs != new.inputs:
        comparison.difference = Figure(difference, None, None, "unpaired")
        comparison.ratio = Figure(ratio, None, None, "unpaired") if ratio else None
        comparison.notices.append(
            notices.NO_SAVED_INTERVAL
            if old.inputs == new.inputs
            else notices.unlike_inputs(old.inputs, new.inputs)
        )
        return comparison

    (old_below, old_above), (new_below, new_above) = _errors(old, before, metric), _errors(new, after, metric)
    down, up = z * math.hypot(new_below, old_above), z * math.hypot(new_above, old_below)
    comparison.difference = Figure(difference, difference - down, difference + up, "unpaired")
    if ratio:
        down = z * math.hypot(_in_logs(new_below / after.value), old_above / before.value)
        up = z * math.hypot(new_above / after.value, _in_logs(old_below / before.value))
        low, high = ratio * math.exp(-min(down, 50)), ratio * math.exp(min(up, 50))
        comparison.ratio = Figure(ratio, low, high, "unpaired")
        if criteria.limit is not None and low <= 1 + criteria.limit < high:
            comparison.notices.append(notices.least_change((1 + criteria.limit) * ratio / low - 1))
    judge(comparison, before.value)
    comparison.notices += (
        [notices.CONTENDED] if metric.timed and (_is_contended(old) or _is_contended(new)) else []
    )
    return comparison


def _in_logs(below: float) -> float:
    """A relative error downwards is larger in logarithms: halving is as far as doubling."""
    return -math.log(max(1 - below * _Z95, 0.01)) / _Z95
