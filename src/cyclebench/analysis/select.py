"""Finds the samples that had the core to themselves, by their canaries. No sample is left out for being slow."""

import math

from cyclebench import tuning
from cyclebench.analysis.per_call import Costs
from cyclebench.stats.location import median

MIN_CLEAN_SAMPLES = 6
MAX_ASLEEP_SHARE = 0.5


def is_judged_by_canary(costs: Costs) -> bool:
    return bool(costs.canary) and costs.asleep_share <= MAX_ASLEEP_SHARE


def clean_samples(costs: Costs, steady: range, limit: float) -> list[int]:
    """The samples that had the core to themselves, or none if they are too few to stand for the replicate."""
    clean = [at for at in steady if costs.canary[at] <= limit and at not in costs.on_other_core]
    return clean if len(clean) >= min(MIN_CLEAN_SAMPLES, math.ceil(len(steady) / 2)) else []


def very_slow_excess(costs: Costs, steady: range, limit: float) -> float:
    """The time in samples that took longer than a busy hyperthread could explain, over the time in the others."""
    # Multiply this by a sample's canary to get the longest time that a busy hyperthread could explain.
    sibling_ns = tuning.MAX_SLOWDOWN * median(costs.ns) / limit
    slow_ns = sum(
        costs.ns[at] for at in steady if costs.ns[at] > sibling_ns * max(costs.canary[at], limit) > 0
    )
    whole_ns = abs(sum(costs.ns[steady.start :])) + (abs(costs.overhead_ns) + costs.step_ns) * len(steady)
    return slow_ns / max(whole_ns - slow_ns, whole_ns / 100) if slow_ns else 0.0
