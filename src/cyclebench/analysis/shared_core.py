"""Widens the intervals of a benchmark that seldom or never had a core to itself."""

import math
from collections.abc import Sequence

from cyclebench.analysis import tuning
from cyclebench.analysis.estimate import reach, set_interval
from cyclebench.analysis.per_call import Costs
from cyclebench.analysis.select import Selection, clean_samples, least_shared
from cyclebench.model import Benchmark, notices
from cyclebench.model.metrics import CYCLES, TIME
from cyclebench.stats.intervals import FEWEST_REPLICATES
from cyclebench.stats.location import mean, median, midmean, quantile

MIN_SAMPLES = 32
NOTICED_SLOWDOWN = 1.03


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
