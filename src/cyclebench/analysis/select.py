"""Chooses the samples that count, and judges whether their cost is uneven. No sample is left out for being slow."""

import math
from collections.abc import Sequence
from typing import NamedTuple, cast

from cyclebench import tuning
from cyclebench.analysis.per_call import Costs
from cyclebench.stats.location import mean, median, midmean
from cyclebench.stats.means import variance, weighted_mean

MIN_CLEAN_SAMPLES = 6
MAX_ASLEEP_SHARE = 0.5

Kept = Sequence[Sequence[int]]
"""For each replicate, the indices of some samples."""


class Selection(NamedTuple):
    kept: Kept
    """A replicate that never had a core to itself may have none."""
    shared: bool = False
    """Whether samples from a shared core are among them."""
    uneven: bool = False
    """Whether a minority of calls sets the mean apart from the typical call, so that the mean must be the figure."""
    unexplained: float = 0.0
    """Otherwise, the share by which the mean may differ, if interrupts do not explain that."""
    host_share: float = tuning.INTERRUPT_SHARE
    """How much of a mean of these samples may be the host's doing."""


def asleep_share(costs: Sequence[Costs]) -> float:
    return mean([each.asleep_share for each in costs])


def is_judged_by_canary(costs: Sequence[Costs]) -> bool:
    return bool(costs[0].canary) and asleep_share(costs) <= MAX_ASLEEP_SHARE


def steady_samples(costs: Costs) -> range:
    return range(costs.start, len(costs.ns))


def clean_samples(costs: Costs, limit: float) -> list[int]:
    """Those that had the core to themselves, if there are enough to stand for the replicate.

    A long call ends beside a busy sibling more often than a short one does. So one that starts on an idle core
    still counts if it took longer than any sibling could explain.
    """
    if costs.memo.get("limit") != limit:
        steady, sibling_ns = steady_samples(costs), _sibling_ns(costs, limit)
        clean = [
            at
            for at in steady
            if costs.canary[at] <= limit
            or (costs.canary_before[at] <= limit and costs.ns[at] > sibling_ns * costs.canary[at] > 0)
            if at not in costs.on_other_core
        ]
        costs.memo |= {
            "limit": limit,
            "clean": clean if len(clean) >= min(MIN_CLEAN_SAMPLES, math.ceil(len(steady) / 2)) else [],
        }
    return cast(list[int], costs.memo["clean"])


def least_shared(costs: Costs) -> list[int]:
    ordered = sorted(steady_samples(costs), key=costs.canary.__getitem__)
    return sorted(ordered[: max(MIN_CLEAN_SAMPLES, len(ordered) // 6)])


def select(costs: Sequence[Costs], limit: float) -> Selection:
    """For the figure of one benchmark."""
    steady, interrupts = list(map(steady_samples, costs)), _interrupt_share(costs)
    if not is_judged_by_canary(costs):
        return _judged(costs, Selection(steady, host_share=interrupts), interrupts)
    clean = [clean_samples(each, limit) for each in costs]
    busy = 1 - sum(map(len, clean)) / sum(map(len, steady))
    host_share = interrupts + tuning.HIDDEN_BURST_SHARE * busy
    if not any(clean):
        chosen = _judged(costs, Selection(steady, True, host_share=host_share), interrupts)
        return chosen if chosen.uneven else chosen._replace(kept=list(map(least_shared, costs)))
    chosen = _judged(costs, Selection(clean, host_share=host_share), interrupts)
    # So few samples may have missed a rare cost that the others show.
    if (
        not chosen.uneven
        and busy > 0.5
        and _repeats([_beyond_sibling(each, limit) for each in costs], host_share)
    ):
        return Selection(steady, True, True, host_share=host_share)
    return chosen


def _sibling_ns(costs: Costs, limit: float) -> float:
    """Times a sample's canary, the most that it could take for a sibling's sake."""
    return tuning.MAX_SLOWDOWN * median(costs.ns) / limit


def _beyond_sibling(costs: Costs, limit: float) -> tuple[float, float]:
    """The time in samples that no sibling explains, and in all of them."""
    most_ns, steady = _sibling_ns(costs, limit), steady_samples(costs)
    beyond = sum(costs.ns[at] for at in steady if costs.ns[at] > most_ns * costs.canary[at] > 0)
    return beyond, abs(sum(costs.ns[costs.start :])) + (costs.overhead_ns + costs.step_ns) * len(steady)


def _interrupt_share(costs: Sequence[Costs]) -> float:
    """The most that interrupts add to a mean, from what they added to the idle loop between the samples."""
    if not (spun := sum(sum(each.readings.spin_ticks) for each in costs)):
        return tuning.INTERRUPT_SHARE
    share = sum(sum(each.readings.interrupted_ticks) for each in costs) / spun
    return tuning.MIN_INTERRUPT_SHARE + tuning.INTERRUPT_MARGIN * share


def _repeats(sums: Sequence[tuple[float, float]], host_share: float) -> bool:
    """Whether an excess shows overall and in two replicates. One alone may have met a pause that the CPU clock missed."""
    excess = sum(each for each, _ in sums) / sum(whole for _, whole in sums)
    showing = sum(each * math.copysign(1, excess) > host_share * whole for each, whole in sums)
    return abs(excess) > host_share and showing >= min(2, len(sums))


def _judged(costs: Sequence[Costs], chosen: Selection, interrupts: float) -> Selection:
    sums = [_excess(each, kept) for each, kept in zip(costs, chosen.kept, strict=True) if kept]
    if _repeats(sums, chosen.host_share):
        return chosen._replace(uneven=True)
    shares, weights = [each / whole for each, whole in sums], [whole for _, whole in sums]
    excess = weighted_mean(shares, weights)
    doubt = 2 * math.sqrt(variance(shares, weights) / sum(weights))
    return chosen._replace(
        unexplained=max(excess + math.copysign(doubt, excess), -0.9) if abs(excess) > interrupts else 0.0
    )


def _excess(costs: Costs, kept: Sequence[int]) -> tuple[float, float]:
    """What these samples add up to beyond as many typical ones, and what those would, with the loop around them."""
    if (key := ("excess", len(kept))) not in costs.memo:
        # In cycles, so that a moving clock does not look uneven.
        rate = costs.rates[0] if costs.canary else 1.0
        values = (
            [costs.ns[at] * costs.rates[at] for at in kept] if costs.canary else [costs.ns[at] for at in kept]
        )
        typical = midmean(values) * len(values)
        costs.memo[key] = (
            sum(values) - typical,
            abs(typical) + (costs.overhead_ns + costs.step_ns) * rate * len(values),
        )
    return cast(tuple[float, float], costs.memo[key])
