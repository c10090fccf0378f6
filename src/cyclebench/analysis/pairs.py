"""Reduces two sides' samples in one replicate to a pair of means, with their sampling noise."""

import math
from collections.abc import Sequence

from cyclebench.analysis.per_call import Costs
from cyclebench.analysis.select import MIN_CLEAN_SAMPLES, is_judged_by_canary
from cyclebench.analysis.summary import Pair, TypicalLogs
from cyclebench.stats.location import mean, midmean
from cyclebench.stats.means import variance

STORED_BLOCKS = 32
# A typical ratio needs both sides to cost something in this share of the samples.
MIN_POSITIVE_SHARE = 0.9


def block_sums(values: Sequence[float], count: int) -> tuple[int, list[float]]:
    """The size of a block of the first `count` values, and each block's sum. Neighbouring samples share their noise."""
    size = math.ceil(count / STORED_BLOCKS)
    return size, [sum(values[at : at + size]) for at in range(0, count - size + 1, size)]


def pair_of(old: Sequence[float], new: Sequence[float], keeps_logs: bool) -> Pair:
    count, ratio = min(len(old), len(new)), mean(new) / mean(old) if mean(old) > 0 else 1.0
    (size, befores), (_, afters) = block_sums(old, count), block_sums(new, count)
    noise, difference_noise = (
        variance([after - factor * before for before, after in zip(befores, afters, strict=True)]) / size
        for factor in (ratio, 1.0)
    )
    pair = Pair(mean(old), mean(new), count, noise, difference_noise)
    logs = sorted(
        math.log(after / before) for before, after in zip(old, new, strict=False) if before > 0 < after
    )
    if len(logs) < MIN_POSITIVE_SHARE * count:
        return pair
    cut = (len(logs) + 1) // 4
    middle = logs[cut : len(logs) - cut]
    # A trimmed mean's variance is that of the winsorised values, over the square of the share that is kept.
    spread = variance([middle[0]] * cut + middle + [middle[-1]] * cut)
    return pair._replace(
        typical=mean(middle),
        typical_noise=spread * (len(logs) / len(middle)) ** 2,
        logs=logs if keeps_logs else (),
    )


def typical_logs(old: Costs, new: Costs, limit: float) -> TypicalLogs | None:
    """None if the canary does not apply, or if there are too few turns."""
    if not (is_judged_by_canary(old) and is_judged_by_canary(new)):
        return None
    turns = [
        (math.log(after / before), max(canaries) <= limit)
        for before, after, *canaries in zip(old.ns, new.ns, old.canary, new.canary, strict=False)
        if before > 0 < after
    ]
    idle = [each for each, is_idle in turns if is_idle]
    if len(turns) < MIN_CLEAN_SAMPLES:
        return None
    return TypicalLogs(
        midmean(each for each, _ in turns), midmean(idle) if len(idle) >= MIN_CLEAN_SAMPLES else None
    )
