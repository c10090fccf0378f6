"""Confidence intervals over replicates."""

import math
from collections.abc import Sequence

from cyclebench.model.figure import Figure
from cyclebench.stats.location import median
from cyclebench.stats.means import critical_value

ALPHA = 0.05

FEWEST_REPLICATES = 3


def median_interval(values: Sequence[float], alpha: float = ALPHA) -> tuple[float, float] | None:
    """The order statistics that hold the median with confidence 1 - alpha, for any distribution."""
    return quantile_interval(sorted(values), 0.5, alpha)


def quantile_interval(
    ordered: Sequence[float], share: float, alpha: float = ALPHA
) -> tuple[float, float] | None:
    """The same for any quantile of sorted, independent values. None when there are too few."""
    below, above = _tail_rank(len(ordered), share, alpha / 2), _tail_rank(len(ordered), 1 - share, alpha / 2)
    return (ordered[below - 1], ordered[-above]) if below and above else None


def _tail_rank(count: int, share: float, tail: float) -> int:
    """The largest k for which a binomial(count, share) is below k with probability `tail` at most."""
    rank = max(0, int(count * share - 9 * math.sqrt(count * share * (1 - share)) - 30))
    total = 0.0
    while rank <= count:
        ways = math.lgamma(count + 1) - math.lgamma(rank + 1) - math.lgamma(count - rank + 1)
        total += math.exp(ways + rank * math.log(share) + (count - rank) * math.log1p(-share))
        if total > tail * (1 + 1e-9):
            break
        rank += 1
    return rank


def figure_of(replicates: Sequence[float], source: str) -> Figure:
    """The median of independent replicates with its 95% interval.

    Six or more give order statistics, three to five give Student's wider interval, and fewer give none.
    """
    value = median(replicates)
    if interval := median_interval(replicates):
        return Figure(value, *interval, source)
    count = len(replicates)
    if count < FEWEST_REPLICATES:
        return Figure(value, None, None, source)
    half = critical_value(ALPHA, count - 1) * math.sqrt(
        sum((each - value) ** 2 for each in replicates) / (count - 1) / count
    )
    low = value - half if min(replicates) < 0 else max(value - half, 0.0)
    return Figure(value, min(low, *replicates), max(value + half, *replicates), source)
