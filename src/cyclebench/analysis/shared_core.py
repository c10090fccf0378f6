"""Allows for a busy sibling, in a benchmark's intervals and in the ratio of two sides that it slows unequally."""

import math
from collections.abc import Sequence
from typing import cast

from cyclebench import tuning
from cyclebench.analysis.estimate import reach, set_interval
from cyclebench.analysis.per_call import Costs, costs_of
from cyclebench.analysis.raw_samples import RawSamples
from cyclebench.analysis.select import (
    MIN_CLEAN_SAMPLES,
    Selection,
    clean_samples,
    is_judged_by_canary,
    least_shared,
)
from cyclebench.model import Benchmark, Figure, notices
from cyclebench.model.metrics import CYCLES, TIME
from cyclebench.stats.intervals import ALPHA, FEWEST_REPLICATES
from cyclebench.stats.location import mean, median, midmean, quantile
from cyclebench.stats.means import half_width

MIN_SAMPLES = 32
NOTICED_SLOWDOWN = 1.03
NOTICED_SHIFT = 0.02


def allow_for_sharing(
    benchmark: Benchmark, costs: Sequence[Costs], chosen: Selection, limit: float, interpreted: bool
) -> None:
    if chosen.shared:
        slowdown = _slowdown(costs, chosen, limit, interpreted, benchmark.mode == "latency")
        reach(benchmark, 1 / slowdown)
        if slowdown > NOTICED_SLOWDOWN or not any(clean_samples(each, limit) for each in costs):
            benchmark.notices.append(notices.SHARED_THROUGHOUT)
    elif sum(map(bool, chosen.kept)) < FEWEST_REPLICATES <= len(costs):
        _borrow_spread(benchmark, costs, chosen)
        benchmark.notices.append(notices.SHARED_MOSTLY)


def _slowdown(
    costs: Sequence[Costs], chosen: Selection, limit: float, interpreted: bool, latency: bool
) -> float:
    """How much faster an idle core might have been: as its own samples were, if it had some."""
    clean = [each.estimated[at] for each in costs for at in clean_samples(each, limit)]
    if not latency and len(clean) >= MIN_SAMPLES and mean(clean) > 0:
        counted = [each.estimated[at] for each, kept in zip(costs, chosen.kept, strict=True) for at in kept]
        return min(
            max(mean(counted) / mean(clean), 1.0), max(tuning.MAX_SLOWDOWN, median(counted) / mean(clean))
        )
    # An interpreter loses about as much to a light sibling as to a heavy one, so its swing says little.
    canaries = [canary for each in costs for canary in each.canary]
    if interpreted or len(canaries) < MIN_SAMPLES or not tuning.MIN_SWING <= _swing(canaries) < math.inf:
        return tuning.MAX_SLOWDOWN
    # Code that stays steady while the sibling's load swings, such as a dependent chain, has little to gain.
    swing = _swing([cycles for each in costs for cycles in each.estimated]) * max(
        1.0, tuning.LIGHT_TO_HEAVY / _swing(canaries)
    )
    return (
        tuning.MIN_SLOWDOWN + tuning.LOSS_PER_SWING * swing
        if swing < tuning.MAX_SWING
        else tuning.MAX_SLOWDOWN
    )


def _swing(values: Sequence[float]) -> float:
    ordered = sorted(values)
    low, high = quantile(ordered, 0.1), quantile(ordered, 0.8)
    return high / low - 1 if low > 0 else math.inf


def _borrow_spread(benchmark: Benchmark, costs: Sequence[Costs], chosen: Selection) -> None:
    """One or two clean workers cannot show how workers differ. The whole range of the others does, and more."""
    for metric in (TIME, CYCLES):
        if (figure := metric.figure(benchmark)) is None:
            continue
        clean: list[float] = []
        shared: list[float] = []
        for each, kept in zip(costs, chosen.kept, strict=True):
            series = each.ns if metric is TIME else each.estimated
            value = (mean if chosen.uneven else midmean)([series[at] for at in kept or least_shared(each)])
            (clean if kept else shared).append(value)
        scale = abs(median(shared))
        share = max(max(values) - min(values) for values in (clean, shared)) / scale if scale else 1.0
        half = max(abs(figure.value) * min(max(share, tuning.MIN_SLOWDOWN - 1), 1.0), max(clean) - min(clean))
        set_interval(benchmark, metric, figure.value - half, figure.value + half)


def on_idle_core(raw: RawSamples, side: int, logs: Figure) -> Figure | None:
    """The log ratio moved to what an idle core showed, if a sibling changed it. Its interval spans both."""
    if raw.latency or not raw.criteria.metric.timed:
        return None
    sides = [costs_of(raw, each) for each in (0, side)]
    if not all(map(is_judged_by_canary, sides)):
        return None
    limit = round(raw.calibration.clean_limit, 3)
    found = [_typical_logs(old, new, limit) for old, new in zip(*sides, strict=True)]
    idle = [each for each, _ in found if each is not None]
    if len(idle) < FEWEST_REPLICATES or logs.low is None or logs.high is None:
        return None
    shift = mean(idle) - mean([each for _, each in found if each is not None])
    doubt = half_width(idle, [1.0] * len(idle), 0.0, ALPHA)
    if abs(shift) <= max(NOTICED_SHIFT, doubt):
        return None
    value = logs.value + shift
    return Figure(value, min(logs.low, value - doubt), max(logs.high, value + doubt), logs.source)


def _typical_logs(old: Costs, new: Costs, limit: float) -> tuple[float | None, float | None]:
    """The typical log ratio of one replicate's turns: those in which both sides had an idle core, and all."""
    if (key := ("typical logs", limit)) not in new.memo:
        turns = [
            (math.log(after / before), max(canaries) <= limit)
            for before, after, *canaries in zip(old.ns, new.ns, old.canary, new.canary, strict=False)
            if before > 0 < after
        ]
        both = [each for each, is_idle in turns if is_idle], [each for each, _ in turns]
        new.memo[key] = tuple(midmean(each) if len(each) >= MIN_CLEAN_SAMPLES else None for each in both)
    return cast(tuple[float | None, float | None], new.memo[key])
