"""What may bias a benchmark's figure, which no number of samples removes. Each bias widens the interval once."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from cyclebench import tuning
from cyclebench.analysis.cost import Cost, counted_workers, has_idle_core, host_share_of, typical_loss
from cyclebench.analysis.cycle_source import has_series
from cyclebench.analysis.raw_samples import RawSamples
from cyclebench.analysis.summary import Summary
from cyclebench.model import Figure
from cyclebench.model.figure import Allowance
from cyclebench.stats.intervals import ALPHA, FEWEST_REPLICATES
from cyclebench.stats.location import mean, median, quantile
from cyclebench.stats.means import weighted_mean

MIN_SAMPLES = 32


class Bias(NamedTuple):
    """How far the truth may lie below and above a figure, as shares of it."""

    cause: str
    below: float
    above: float = 0.0

    def of(self, figure: Figure) -> Allowance:
        low, high = max(figure.low or 0, 0), max(figure.high or 0, 0)
        return Allowance(self.cause, self.below * low, self.above * high)


def widened(figure: Figure, allowances: Sequence[Allowance]) -> Figure:
    if figure.low is None or figure.high is None:
        return figure
    low = figure.low - sum(each.below for each in allowances)
    return Figure(figure.value, low, figure.high + sum(each.above for each in allowances), figure.source)


def biases_of(raw: RawSamples, side: int, series: str, cost: Cost) -> list[Bias]:
    summaries, limit = raw.summaries_of(side), raw.calibration.clean_limit
    found = [Bias("shared-core", 1 - 1 / sibling_slowdown(raw, side))]
    if len(raw.sides) > 1 and not raw.latency:
        found.append(Bias("interrupts", host_share_of(summaries, limit)))
    elif not raw.latency:
        workers = counted_workers(summaries, limit)
        levels = [each.quiet.levels[series] for each in workers]
        lift = median(min(each.lift / each.typical, 1) if each.typical > 0 else 0.0 for each in levels)
        loss = typical_loss(workers, series, cost.counted_share)
        found += [
            Bias("interrupts", min(abs(cost.excess), cost.host_share) + loss + lift),
            Bias("rare-calls", min(max(-cost.unexplained, 0), 1), max(cost.unexplained, 0)),
        ]
    if series == "estimated":
        found.append(_clock_bias(raw, side))
    # No cost is below nothing, so each bias takes its share of what the ones before it leave.
    left = 1.0
    for at, each in enumerate(found):
        found[at] = each._replace(below=each.below * left)
        left -= found[at].below
    return found


def _clock_bias(raw: RawSamples, side: int) -> Bias:
    """Within a long call, the clock may have run at any rate that the probes saw.

    The same holds for a call of any length that runs on cores where there were no probes.
    """
    summaries, own = raw.summaries_of(side), raw.sides[side]
    call_ns = median(each.whole.levels["ns"].typical for each in summaries)
    exposure = (
        1.0 if own.threaded or own.is_whole_process else min(max(call_ns, 0) / tuning.LONG_CALL_NS, 1.0)
    )
    rates = sorted(rate for each in summaries for rate in each.rates)
    swing = (1 - quantile(rates, 0.05) / quantile(rates, 0.95)) / 2
    return Bias("clock", exposure * max(swing, tuning.LONG_CALL_SHARE), exposure * swing)


def is_never_idle(raw: RawSamples, side: int) -> bool:
    return not any(has_idle_core(each, raw.calibration.clean_limit) for each in raw.summaries_of(side))


def sibling_slowdown(raw: RawSamples, side: int) -> float:
    """How many times faster the samples in a side's figure might have been on an idle core."""
    summaries, limit = raw.summaries_of(side), raw.calibration.clean_limit
    idle = [each for each in summaries if has_idle_core(each, limit)]
    canaries = [canary for each in summaries for canary in each.canaries]
    if not any(each.quiet_canary for each in summaries):
        return 1.0
    if raw.latency and median(canaries) <= limit:
        return 1.0
    if raw.sides[side].threaded or not has_series(raw, side, "estimated"):
        return _slowdown_by_canaries(raw, side, idle, canaries)
    if not raw.latency and idle and len(raw.sides) == 1:
        return 1.0
    if not raw.latency and sum(each.quiet.samples for each in idle) >= MIN_SAMPLES:
        alone = weighted_mean(
            [each.quiet.levels["estimated"].mean for each in idle], [each.quiet.samples for each in idle]
        )
        levels = [each.whole.levels["estimated"] for each in summaries]
        whole = weighted_mean([each.mean for each in levels], [each.whole.samples for each in summaries])
        if alone > 0:
            most = max(tuning.MAX_SLOWDOWN, median(each.typical for each in levels) / alone)
            return min(max(whole / alone, 1.0), most)
    # An interpreter loses about as much to a light hyperthread as to a heavy one, so its swing says little.
    if (
        raw.sides[side].interpreted
        or len(canaries) < MIN_SAMPLES
        or not tuning.MIN_SWING <= _swing(canaries) < math.inf
    ):
        return tuning.MAX_SLOWDOWN
    # Code that stays steady while the hyperthread's load swings, such as a dependent chain, has little to gain.
    swing = _swing([cycles for each in summaries for cycles in each.estimated])
    swing *= max(1.0, tuning.LIGHT_TO_HEAVY / _swing(canaries))
    if swing >= tuning.MAX_SWING:
        return tuning.MAX_SLOWDOWN
    return tuning.MIN_SLOWDOWN + tuning.LOSS_PER_SWING * swing


def _slowdown_by_canaries(
    raw: RawSamples, side: int, idle: Sequence[Summary], canaries: Sequence[float]
) -> float:
    """The same for a side with no cycles to show what it lost, or that may have run on other CPUs than its canaries."""
    limit = raw.calibration.clean_limit
    busy = mean([canary > limit for canary in canaries])
    if len(raw.sides) > 1:
        # A compared side's figure is the mean of all its turns.
        return 1 + busy * (_most_lost(canaries, limit) - 1)
    # Unpinned work met a busy core as often as the canaries did. The interval holds if any worker escaped.
    may_all_be_shared = raw.latency or not idle or (raw.sides[side].threaded and busy ** len(idle) > ALPHA)
    return _most_lost(canaries, limit) if may_all_be_shared else 1.0


def _most_lost(canaries: Sequence[float], limit: float) -> float:
    """Waiting for a CPU, which is in these canaries, can cost more than a hyperthread does."""
    return max(tuning.MAX_SLOWDOWN, median(canaries) * tuning.CLEAN_MARGIN / limit)


def _swing(values: Sequence[float]) -> float:
    ordered = sorted(values)
    low, high = quantile(ordered, 0.1), quantile(ordered, 0.8)
    return high / low - 1 if low > 0 else math.inf


def has_few_idle_workers(summaries: Sequence[Summary], limit: float) -> bool:
    return len(counted_workers(summaries, limit)) < FEWEST_REPLICATES <= len(summaries)


def with_borrowed_spread(cost: Cost, summaries: Sequence[Summary], limit: float, series: str) -> Figure:
    """One or two workers on an idle core cannot show how workers differ, so the others' whole range is used."""
    others = [each.whole.levels[series] for each in summaries if not has_idle_core(each, limit)]
    shared = [each.typical + cost.counted_share * (each.mean - each.typical) for each in others]
    own_range, scale, value = max(cost.values) - min(cost.values), abs(mean(shared)), cost.figure.value
    share = (max(shared) - min(shared)) / scale if scale else 1.0
    half = max(abs(value) * min(max(share, tuning.MIN_SLOWDOWN - 1), 1.0), own_range)
    return Figure(value, value - half, value + half, cost.figure.source)
