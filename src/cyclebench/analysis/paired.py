"""The verdict on two sides that were sampled in turn. The replicate is the unit, and the cost of a call is its mean."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from cyclebench.analysis import tuning
from cyclebench.analysis.benchmarks import VERDICT_REPLICATES, cycles_source, resolution_of, too_few
from cyclebench.analysis.estimate import widen
from cyclebench.analysis.pairs import Pair, pairs_of
from cyclebench.analysis.per_call import costs_of
from cyclebench.analysis.raw_samples import Criteria, RawSamples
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
OUTLIER_DEVIATIONS, MIN_FOR_OUTLIERS = 4.5, 10
MIN_ODD_CHANGE = 0.02
FINEST_SHARE_OF_STEP = 16


class Estimate(NamedTuple):
    """A weighted mean over the replicates."""

    values: Sequence[float]
    counts: Sequence[float]
    variances: means.Variances

    @classmethod
    def of(cls, values: Sequence[float], pairs: Sequence[Pair], noises: Sequence[float]) -> "Estimate":
        counts = [pair.samples for pair in pairs]
        # Pooled, because a replicate's own noise would give less weight to those that met a rare cost.
        return cls(values, counts, means.split_variance(values, counts, means.weighted_mean(noises, counts)))

    @property
    def weights(self) -> list[float]:
        return means.weights_for(self.counts, self.variances)

    @property
    def value(self) -> float:
        return means.weighted_mean(self.values, self.weights)

    def half_width(self, alpha: float) -> float:
        return means.half_width(self.values, self.weights, self.variances.within / sum(self.counts), alpha)


def mean_log_ratio(pairs: Sequence[Pair]) -> Estimate | None:
    """The logarithm of the ratio of the means, with each replicate's part in it. None if a side costs nothing."""
    weights: Sequence[float] = [pair.samples for pair in pairs]
    for _ in range(2):
        old, new = (
            means.weighted_mean(side, weights) for side in zip(*(pair[:2] for pair in pairs), strict=True)
        )
        if min(old, new) <= 0:
            return None
        parts = [math.log(new / old) + pair.new / new - pair.old / old for pair in pairs]
        estimate = Estimate.of(parts, pairs, [pair.noise / new**2 for pair in pairs])
        weights = estimate.weights
    return estimate


def typical_log_ratio(pairs: Sequence[Pair]) -> Estimate | None:
    """The same for the typical call, with a process that settled at an odd speed pulled in towards the rest."""
    values = [pair.typical for pair in pairs if pair.typical is not None]
    if len(values) < len(pairs):
        return None
    middle, noises = median(values), [pair.typical_noise for pair in pairs]
    # Few replicates say too little about their spread for any to be called odd.
    deviation = (
        1.48 * median(abs(each - middle) for each in values) if len(pairs) >= MIN_FOR_OUTLIERS else math.inf
    )
    limits = [OUTLIER_DEVIATIONS * max(deviation, math.sqrt(median(noises) / pair.samples)) for pair in pairs]
    pulled = [
        min(max(each, middle - limit), middle + limit) for each, limit in zip(values, limits, strict=True)
    ]
    # A quiet spell counts for more. Part of the noise is pooled, so that luck cannot give one replicate all the weight.
    pooled = median(noises)
    counts = [
        pair.samples * (1.25 * pooled / (pair.typical_noise + pooled / 4) if pooled else 1) for pair in pairs
    ]
    return Estimate(pulled, counts, means.split_variance(pulled, counts, pooled))


def compare_paired(raw: RawSamples, side: int) -> Comparison:
    criteria, pairs = raw.criteria, pairs_of(raw, side)
    comparison = new_comparison(raw.sides[0].benchmark, raw.sides[side].benchmark, raw.size, criteria)
    look = raw.looks_before, not raw.stopped_early
    share = min(share_at(*look) / criteria.comparisons, MAX_LOOK_SHARE)
    comparison.confidence = 1 - ALPHA * share
    # A gate passes only if every upper end is under its limit. So each is a one-sided bound, their number is no risk,
    # and most are decided at an early look.
    upper_share = share if criteria.limit is None else 2 * min(share_at(*look, EARLY), MAX_LOOK_SHARE)
    if not pairs:
        comparison.notices.append(notices.no_metric(criteria.metric.label))
        return comparison

    def figure(estimate: Estimate, alpha: float = MEAN_ALPHA) -> Figure:
        """A 95% interval, which reaches to no change unless that is ruled out at `alpha`."""
        value = estimate.value
        if len(pairs) < VERDICT_REPLICATES:
            return Figure(value, None, None, "paired")
        low, high = (
            value - estimate.half_width(ALPHA * share),
            value + estimate.half_width(ALPHA * upper_share),
        )
        is_certain = abs(value) > estimate.half_width(alpha * share)
        return (
            Figure(value, low, high, "paired")
            if is_certain
            else Figure(value, min(low, 0.0), max(high, 0.0), "paired")
        )

    resolution, slack = _limits(raw, side, pairs)
    by_mean = None if resolution else mean_log_ratio(pairs)
    comparison.differences = [pair.new - pair.old for pair in pairs]
    baseline = means.weighted_mean(
        [pair.old for pair in pairs], by_mean.weights if by_mean else [1.0] * len(pairs)
    )
    if by_mean:
        comparison.ratios = (
            [pair.new / pair.old for pair in pairs] if all(pair.old > 0 for pair in pairs) else []
        )
        logs, hidden = figure(by_mean), slack / baseline / min(math.exp(by_mean.value), 1)
        typical = typical_log_ratio(pairs)
        typical_logs = typical and figure(typical, TYPICAL_ALPHA)
        if typical_logs and (
            sooner := _of_single_calls(logs, typical_logs, criteria)
            if raw.latency
            else _sooner(logs, typical_logs, by_mean, criteria)
        ):
            logs, comparison.estimator = sooner, "median"
        comparison.ratio = _mapped(widen(logs, hidden, hidden), lambda each: math.exp(min(each, 700)))
        # From the means' own difference, so that exact counts stay exact.
        difference, ratio = (
            means.weighted_mean(comparison.differences, by_mean.weights),
            math.exp(by_mean.value),
        )
        comparison.difference = _mapped(comparison.ratio, lambda each: difference + (each - ratio) * baseline)
    else:
        comparison.difference = widen(
            figure(Estimate.of(comparison.differences, pairs, [pair.noise for pair in pairs])), slack, slack
        )
        comparison.notices += [notices.NO_RATIO] if resolution else []
    judge(comparison, baseline, resolution)
    if len(pairs) < VERDICT_REPLICATES:
        comparison.notices.append(too_few(raw))
    return comparison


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
    verdict, limit = (
        verdict_of(typical, 0.0, math.log1p(criteria.threshold)),
        math.log1p(criteria.limit or 0.0),
    )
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


def is_odd_one_out(pair: Pair, others: Sequence[Pair]) -> bool:
    """Whether a replicate's means differ from the others' by far more than their spread allows."""
    estimate = mean_log_ratio(others)
    if not estimate or min(pair.old, pair.new) <= 0:
        return False
    within, between = estimate.variances
    spread = math.hypot(math.sqrt(between + within / pair.samples), estimate.half_width(0.3))
    return abs(math.log(pair.new / pair.old) - estimate.value) > max(
        OUTLIER_DEVIATIONS * spread, MIN_ODD_CHANGE
    )


def _limits(raw: RawSamples, side: int, pairs: Sequence[Pair]) -> tuple[float, float]:
    """The least difference that can be told, if a side reads as empty; and what the timer's step may hide in every pair."""
    if not raw.criteria.metric.timed:
        return 0.0, 0.0
    first, is_empty = costs_of(raw, 0)[0], any(resolution_of(raw, each) is not None for each in (0, side))
    if raw.criteria.metric != TIME and raw.latency and cycles_source(raw, 0) == "counted":
        return tuning.COUNTED_RESOLUTION_CYCLES * is_empty, 0.0
    scale = (
        1.0
        if raw.criteria.metric == TIME
        else median(first.rates)
        if first.rates
        else abs(pairs[0].old / (median(first.ns) or 1))
    )
    resolution_ns = min(median(each.resolution_ns for each in costs_of(raw, one)) for one in (0, side))
    # Single calls dither across the steps, so a replicate resolves a share of one that falls with its calls.
    slack_ns = first.step_ns / min(math.sqrt(pairs[0].samples), FINEST_SHARE_OF_STEP) if raw.latency else 0.0
    return scale * resolution_ns * is_empty, scale * slack_ns
