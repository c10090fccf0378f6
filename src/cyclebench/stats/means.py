"""The mean over replicates of unequal length, and its interval."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple


class Variances(NamedTuple):
    within: float
    """Of one sample about its replicate's mean."""
    between: float
    """Of the replicates' true means, which no number of samples reduces."""


@functools.cache
def critical_value(alpha: float, freedom: int | None = None) -> float:
    """What Student's t exceeds in size with probability `alpha`; with no `freedom`, the normal distribution."""
    low, high = 0.0, math.pi / 2
    for _ in range(52):
        angle = (low + high) / 2
        low, high = (angle, high) if _beyond(math.tan(angle), freedom) > alpha else (low, angle)
    return math.tan(high)


def _beyond(value: float, freedom: int | None) -> float:
    """Both tails. For whole degrees of freedom the distribution is a finite series in the cosine."""
    if freedom is None:
        return math.erfc(value / math.sqrt(2))
    angle, odd = math.atan(value / math.sqrt(freedom)), freedom % 2
    term, total = math.cos(angle) if odd else 1.0, 0.0
    for power in range(odd, freedom - 1, 2):
        total += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    return 1 - (2 / math.pi * (angle + math.sin(angle) * total) if odd else math.sin(angle) * total)


def weighted_mean(values: Sequence[float], weights: Sequence[float]) -> float:
    """Exact when the values are all alike."""
    first = values[0]
    return first + sum((value - first) * weight for value, weight in zip(values, weights, strict=True)) / sum(
        weights
    )


def variance(values: Sequence[float], weights: Sequence[float] | None = None) -> float:
    """Of a value of weight 1; 0 for a lone value."""
    weights = weights or [1.0] * len(values)
    centre = weighted_mean(values, weights)
    squares = sum(weight * (value - centre) ** 2 for value, weight in zip(values, weights, strict=True))
    return squares / max(len(values) - 1, 1)


def split_variance(values: Sequence[float], counts: Sequence[float], within: float) -> Variances:
    """What the replicates' spread holds beyond their sampling noise (DerSimonian and Laird)."""
    spare = sum(counts) - sum(count**2 for count in counts) / sum(counts)
    excess = (variance(values, counts) - within) * (len(values) - 1)
    return Variances(within, max(excess / spare, 0.0) if spare else 0.0)


def weights_for(counts: Sequence[float], variances: Variances) -> list[float]:
    """By length where sampling noise dominates, and alike where the processes differ."""
    return [
        1 / (variances.between + variances.within / count) if any(variances) else count for count in counts
    ]


def half_width(values: Sequence[float], weights: Sequence[float], floor: float, alpha: float) -> float:
    """Student's, from the replicates' own spread (Hartung and Knapp).

    `floor` is the variance that sampling noise alone gives the mean, for replicates that agree by luck.
    """
    spread = math.sqrt(variance(values, weights) / sum(weights))
    return max(critical_value(alpha, len(values) - 1) * spread, critical_value(alpha) * math.sqrt(floor))
