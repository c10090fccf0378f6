"""The verdict on two sides that were sampled in turn. The replicate is the unit, and the cost of a call is its mean."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from cyclebench import tuning
from cyclebench.analysis.benchmarks import VERDICT_REPLICATES, resolution_of, too_few
from cyclebench.analysis.cycle_source import cycles_source
from cyclebench.analysis.estimate import widen
from cyclebench.analysis.pairs import Pair, pairs_of
from cyclebench.analysis.per_call import costs_of
from cyclebench.analysis.ratios import Estimate, mean_log_ratio, typical_launch_log_ratio, typical_log_ratio
from cyclebench.analysis.raw_samples import Criteria, RawSamples
from cyclebench.analysis.shared_core import on_idle_core
from cyclebench.analysis.verdicts import judge, new_comparison, verdict_of
from cyclebench.model import Comparison, Figure, notices
from cyclebench.model.metrics import TIME
from cyclebench.stats import means
from cyclebench.stats.intervals import ALPHA
from cyclebench.stats.location import median
from cyclebench.stats.looks import EARLY, share_at

# How often a command may tell identical code apart, by its means and by its typical calls: under 1 in 100 together.
MEAN_ALPHA, TYPICAL_ALPHA = 0.0015, 0.005
# The replicates' spread is not quite normal, which costs most where one look has the whole error rate.
MAX_LOOK_SHARE = 0.6
FINEST_SHARE_OF_STEP = 16


class _Look(NamedTuple):
    """The shares of an error rate that the two ends of an interval may spend at this look."""

    lower: float
    upper: float

    @classmethod
    def at(cls, raw: RawSamples) -> "_Look":
        look = raw.looks_before, not raw.stopped_early
        share = min(share_at(*look) / raw.criteria.comparisons, MAX_LOOK_SHARE)
        if raw.criteria.limit is None:
            return cls(share, share)
        # A gate passes only if every upper end is under its limit. So each is a one-sided bound, their number is
        # no risk, and most are decided at an early look.
        return cls(share, 2 * min(share_at(*look, EARLY), MAX_LOOK_SHARE))

    def figure(self, estimate: Estimate, alpha: float = MEAN_ALPHA) -> Figure:
        """A 95% interval, which reaches to no change unless that is ruled out at `alpha`."""
        value = estimate.value
        if len(estimate.values) < VERDICT_REPLICATES:
            return Figure(value, None, None, "paired")
        low = value - estimate.half_width(ALPHA * self.lower)
        high = value + estimate.half_width(ALPHA * self.upper)
        if abs(value) <= estimate.half_width(alpha * self.lower):
            low, high = min(low, 0.0), max(high, 0.0)
        return Figure(value, low, high, "paired")


def compare_paired(raw: RawSamples, side: int) -> Comparison:
    pairs, look = pairs_of(raw, side), _Look.at(raw)
    comparison = new_comparison(raw.sides[0].benchmark, raw.sides[side].benchmark, raw.size, raw.criteria)
    comparison.confidence = 1 - ALPHA * look.lower
    if not pairs:
        comparison.notices.append(notices.no_metric(raw.criteria.metric.label))
        return comparison
    resolution, slack = _limits(raw, side, pairs)
    by_mean = None if resolution else mean_log_ratio(pairs)
    weights = by_mean.weights if by_mean else [1.0] * len(pairs)
    baseline = means.weighted_mean([pair.old for pair in pairs], weights)
    comparison.differences = [pair.new - pair.old for pair in pairs]
    if by_mean:
        if all(pair.old > 0 for pair in pairs):
            comparison.ratios = [pair.new / pair.old for pair in pairs]
        logs, ratio = look.figure(by_mean), math.exp(by_mean.value)
        if by_typical := _by_typical_call(raw, pairs, look, by_mean):
            logs, comparison.estimator = by_typical, "median"
        if idle := on_idle_core(raw, side, logs):
            comparison.notices.append(notices.shared_unequally(math.exp(logs.value)))
            logs = idle
        hidden = slack / baseline / min(ratio, 1)
        comparison.ratio = _mapped(widen(logs, hidden, hidden), lambda each: math.exp(min(each, 700)))
        # From the means' own difference, so that exact counts stay exact.
        difference = means.weighted_mean(comparison.differences, weights)
        comparison.difference = _mapped(comparison.ratio, lambda each: difference + (each - ratio) * baseline)
    else:
        differences = Estimate.of(comparison.differences, pairs, [pair.difference_noise for pair in pairs])
        comparison.difference = widen(look.figure(differences), slack, slack)
        comparison.notices += [notices.NO_RATIO] if resolution else []
    judge(comparison, baseline, resolution)
    if len(pairs) < VERDICT_REPLICATES:
        comparison.notices.append(too_few(raw))
    return comparison


def _by_typical_call(raw: RawSamples, pairs: Sequence[Pair], look: _Look, by_mean: Estimate) -> Figure | None:
    is_launched = not raw.latency and all(each.form == "command" for each in raw.sides)
    if not (typical := (typical_launch_log_ratio if is_launched else typical_log_ratio)(pairs)):
        return None
    figures = look.figure(by_mean), look.figure(typical, TYPICAL_ALPHA)
    return (
        _of_single_calls(*figures, raw.criteria) if raw.latency else _sooner(*figures, by_mean, raw.criteria)
    )


def _mapped(figure: Figure, function: Callable[[float], float]) -> Figure:
    low, high = (None if each is None else function(each) for each in (figure.low, figure.high))
    return Figure(function(figure.value), low, high, figure.source)


def _sooner(by_mean: Figure, typical: Figure, estimate: Estimate, criteria: Criteria) -> Figure | None:
    """The typical call's log ratio, if that shows a change which the mean cannot yet show and does not contradict.

    Its far end is still the mean's, so it never shows that a change is small.
    """
    if by_mean.low is None or by_mean.high is None or typical.low is None or typical.high is None:
        return None
    if abs(by_mean.value - typical.value) > estimate.half_width(0.1) or by_mean.value * typical.value <= 0:
        return None
    verdict = verdict_of(typical, 0.0, math.log1p(criteria.threshold))
    limit = math.log1p(criteria.limit or 0.0)
    if verdict == "slower" and (by_mean.low <= 0 or by_mean.low <= limit < min(typical.low, by_mean.value)):
        # The gate trips on this only if the mean's estimate is past the limit too.
        low = typical.low if by_mean.value > limit else min(typical.low, limit)
        return Figure(typical.value, low, max(typical.high, by_mean.high), typical.source)
    if verdict == "faster" and by_mean.high >= 0 and (criteria.limit is None or by_mean.high <= limit):
        return Figure(typical.value, min(typical.low, by_mean.low), typical.high, typical.source)
    return None


def _of_single_calls(by_mean: Figure, typical: Figure, criteria: Criteria) -> Figure | None:
    """The medians' log ratio, unless the mean rules it out. One interrupt outweighs thousands of short calls.

    As above, only the mean can show that a change is small.
    """
    if by_mean.low is None or by_mean.high is None or typical.low is None or typical.high is None:
        return typical
    if by_mean.low > typical.high or by_mean.high < typical.low:
        return None
    verdict = verdict_of(typical, 0.0, math.log1p(criteria.threshold))
    low = typical.low if verdict == "slower" else min(typical.low, by_mean.low)
    high = typical.high if verdict == "faster" and criteria.limit is None else max(typical.high, by_mean.high)
    return Figure(typical.value, low, high, typical.source)


def _limits(raw: RawSamples, side: int, pairs: Sequence[Pair]) -> tuple[float, float]:
    """The least difference that can be told, if a side reads as empty; and what the timer's step may hide in every pair."""
    if not raw.criteria.metric.timed:
        return 0.0, 0.0
    first, is_empty = costs_of(raw, 0)[0], any(resolution_of(raw, each) is not None for each in (0, side))
    if raw.criteria.metric != TIME and raw.latency and cycles_source(raw, 0) == "counted":
        return tuning.COUNTED_RESOLUTION_CYCLES * is_empty, 0.0
    scale = 1.0
    if raw.criteria.metric != TIME:
        scale = median(first.rates) if first.rates else abs(pairs[0].old / (median(first.ns) or 1))
    resolution_ns = min(median(each.resolution_ns for each in costs_of(raw, one)) for one in (0, side))
    # Single calls dither across the steps, so a replicate resolves a share of one that falls with its calls.
    slack_ns = first.step_ns / min(math.sqrt(pairs[0].samples), FINEST_SHARE_OF_STEP) if raw.latency else 0.0
    return scale * resolution_ns * is_empty, scale * slack_ns
