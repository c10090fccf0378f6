"""The ratio of two sides over their replicates, by their means and by their typical calls."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from cyclebench.analysis.pairs import Pair
from cyclebench.stats import means
from cyclebench.stats.location import mean, median

OUTLIER_DEVIATIONS, MIN_FOR_OUTLIERS = 4.5, 10
MIN_ODD_CHANGE = 0.02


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


def typical_launch_log_ratio(pairs: Sequence[Pair]) -> Estimate | None:
    """The midmean over all replicates' samples. Each launch is a process of its own, and a replicate has too few to trim.

    The interval still comes from the replicates: each has its samples' winsorised pull on that midmean.
    """
    if not all(pair.logs for pair in pairs):
        return None
    logs = sorted(each for pair in pairs for each in pair.logs)
    cut = len(logs) // 4
    middle = logs[cut : len(logs) - cut]
    scale = len(logs) / len(middle)
    pulls = [[scale * min(max(each, middle[0]), middle[-1]) for each in pair.logs] for pair in pairs]
    pooled = [each for own in pulls for each in own]
    shift = mean(middle) - mean(pooled)
    return Estimate.of([mean(own) + shift for own in pulls], pairs, [means.variance(pooled)] * len(pairs))


def is_odd_one_out(pair: Pair, others: Sequence[Pair]) -> bool:
    """Whether a replicate's means differ from the others' by far more than their spread allows."""
    estimate = mean_log_ratio(others)
    if not estimate or min(pair.old, pair.new) <= 0:
        return False
    within, between = estimate.variances
    spread = math.hypot(math.sqrt(between + within / pair.samples), estimate.half_width(0.3))
    distance = abs(math.log(pair.new / pair.old) - estimate.value)
    return distance > max(OUTLIER_DEVIATIONS * spread, MIN_ODD_CHANGE)
