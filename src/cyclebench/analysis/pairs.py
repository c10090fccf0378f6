"""Reduces each replicate of a comparison to one pair of values, with their sampling noise."""

import math
from collections.abc import Sequence
from typing import NamedTuple, cast

from cyclebench.analysis.benchmarks import STORED_BLOCKS
from cyclebench.analysis.cycle_source import cycles_source
from cyclebench.analysis.per_call import Costs, costs_of, net_counts
from cyclebench.analysis.raw_samples import RawSamples
from cyclebench.model.metrics import CYCLES, TIME, VALUE
from cyclebench.stats.location import mean, median
from cyclebench.stats.means import variance
from cyclebench.stats.percentiles import stepped_median


class Pair(NamedTuple):
    """Two sides in one replicate."""

    old: float
    new: float
    """Their means."""
    samples: int
    noise: float = 0.0
    """The variance that one sample gives `new - old * ratio`."""
    difference_noise: float = 0.0
    """The variance that one sample gives `new - old`."""
    typical: float | None = None
    """The midmean of the samples' log ratios, or for single calls the log ratio of the medians."""
    typical_noise: float = 0.0
    logs: Sequence[float] = ()
    """Each sample's log ratio."""


def pairs_of(raw: RawSamples, side: int) -> list[Pair]:
    """Empty if a side lacks the metric."""
    metric = raw.criteria.metric
    if metric == VALUE:
        both = zip(raw.of_side(0), raw.of_side(side), strict=True)
        return [Pair(old.value or 0.0, new.value or 0.0, 1) for old, new in both]
    sources = {cycles_source(raw, each) for each in (0, side)} if metric == CYCLES else set()
    if None in sources:
        return []
    series = (
        "ns" if metric == TIME else "counted" if sources == {"counted"} else "estimated" if sources else None
    )
    pairs = []
    for old, new in zip(costs_of(raw, 0), costs_of(raw, side), strict=True):
        if (key := ("pair", metric.name, series)) not in new.memo:
            new.memo[key] = (
                _timed(old, new, series, raw.latency) if series else _counted(old, new, metric.name)
            )
        pairs.append(cast(Pair | None, new.memo[key]))
    return [pair for pair in pairs if pair]


def _counted(old: Costs, new: Costs, event: str) -> Pair | None:
    counts = [
        net_counts(each.events[event], each.calls)
        for each in (old.readings, new.readings)
        if event in each.events
    ]
    return _pair(*counts) if len(counts) == 2 else None


def _timed(old: Costs, new: Costs, series: str, latency: bool) -> Pair | None:
    before, after = (getattr(each, series)[max(old.start, new.start) :] for each in (old, new))
    if not before or not after:
        return None
    if not latency:
        return _pair(before, after)
    step = 0.0 if series == "counted" else old.step_ns * (1 if series == "ns" else median(old.rates))
    medians = stepped_median(before, step), stepped_median(after, step)
    pair = _pair(old.own_ns, new.own_ns) if series == "ns" else _pair(before, after)
    return pair._replace(
        typical=math.log(medians[1] / medians[0]) if min(medians) > 0 else None, typical_noise=0.0
    )


def _pair(old: Sequence[float], new: Sequence[float]) -> Pair:
    count = min(len(old), len(new))
    # In blocks, since neighbouring samples share their noise.
    size, ratio = math.ceil(count / STORED_BLOCKS), mean(new) / mean(old) if mean(old) > 0 else 1.0
    blocks = [(sum(old[at : at + size]), sum(new[at : at + size])) for at in range(0, count - size + 1, size)]
    noise, difference_noise = (
        variance([after - factor * before for before, after in blocks]) / size for factor in (ratio, 1.0)
    )
    pair = Pair(mean(old), mean(new), count, noise, difference_noise)
    logs = sorted(
        math.log(after / before) for before, after in zip(old, new, strict=False) if before > 0 < after
    )
    if len(logs) < 0.9 * count:
        return pair
    cut = (len(logs) + 1) // 4
    middle = logs[cut : len(logs) - cut]
    # A trimmed mean's variance is that of the winsorised values, over the square of the share that is kept.
    winsorised = [middle[0]] * cut + middle + [middle[-1]] * cut
    centre = mean(winsorised)
    spread = sum((each - centre) ** 2 for each in winsorised) / max(len(logs) - 1, 1)
    return pair._replace(
        typical=mean(middle), typical_noise=spread * (len(logs) / len(middle)) ** 2, logs=logs
    )
