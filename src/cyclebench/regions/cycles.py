"""A region's cycles: its time on the CPU, as far as that is known, times the core's clock rate."""

import math
from typing import NamedTuple

from cyclebench.model import Figure, Region, notices
from cyclebench.regions.sums import BUCKETS
from cyclebench.regions.watch import Usage

OVERHEAD_DOUBT = 0.5
"""The share by which the probe's cost may differ from what was subtracted, as beside a busy sibling."""
CLOCKS_AGREE_WITHIN = 1.05
NOTABLE_WAIT_SHARE = 0.25
SHORTEST_SLEEP_NS = 50_000
"""Linux lets every sleep run this much over, so a region whose mean is shorter does not sleep in each entry."""


class Rate(NamedTuple):
    ghz: float
    low_ghz: float
    high_ghz: float


def add_cycles(region: Region, on_cpu_ns: float, rate: Rate | str, usage: Usage, step_ns: float) -> None:
    """Fill `cycles`, or say why not.

    `on_cpu_ns` is that of `RegionSums`, `rate` is the reason if there is none, and `step_ns` is the timer's step.
    """
    if region.mean_ns is None:
        return
    counted = region.events.get("cycles")
    if counted and counted.entries == region.count and counted.scope == "both":
        region.cycles = Figure(counted.total / counted.entries, None, None, counted.source)
        return
    if region.mean_ns < 0:  # It has the notice `below-overhead`.
        return
    if isinstance(rate, str):
        region.notices.append(notices.unavailable(f"No estimated cycles: {rate}."))
        return

    doubt_ns = OVERHEAD_DOUBT * (region.overhead_ns or 0) + step_ns / math.sqrt(region.count)
    clock = region.events.get("task-clock")
    if clock and clock.entries == region.count and clock.source == "counted":
        # Its reads are system calls, so for a short region the elapsed time is the finer of the two.
        cpu_ns, clock_doubt_ns = clock.total / clock.entries, OVERHEAD_DOUBT * clock.overhead
        if cpu_ns < 0:
            return
        ns = min(cpu_ns, region.mean_ns)
        low_ns = min(cpu_ns - clock_doubt_ns, region.mean_ns - doubt_ns)
        high_ns = min(cpu_ns + clock_doubt_ns, region.mean_ns + doubt_ns)
    else:
        most_ns = usage.cpu_ns / region.count
        least_ns = _least_on_cpu_ns(region, on_cpu_ns, usage) / region.count
        limit_ns = most_ns * CLOCKS_AGREE_WITHIN
        # Where it fills the run, as when other programs took the CPU, the two bounds still hold it closely.
        if region.mean_ns > limit_ns and not most_ns * (1 - NOTABLE_WAIT_SHARE) <= least_ns <= limit_ns:
            region.notices.append(notices.REGION_WAITS)
            return
        ns = min(region.mean_ns, most_ns)
        if least_ns < ns * (1 - NOTABLE_WAIT_SHARE):
            if ns >= SHORTEST_SLEEP_NS:
                region.notices.append(notices.REGION_MAY_SLEEP)
                return
            region.notices.append(notices.REGION_MAY_WAIT)
        low_ns, high_ns = min(least_ns, ns) - doubt_ns, ns + doubt_ns
    region.cycles = Figure(ns * rate.ghz, max(low_ns, 0) * rate.low_ghz, high_ns * rate.high_ghz, "estimated")


def _least_on_cpu_ns(region: Region, on_cpu_ns: float, usage: Usage) -> float:
    """The least CPU time that all the region's entries can have had.

    An entry waits only if its thread leaves the CPU. At worst, each such switch cost one of the longest entries.
    """
    if usage.switches is None:
        return 0
    return max(
        on_cpu_ns,
        _without_longest_ns(region, usage.switches),
        _without_longest_ns(region, usage.other_switches) - usage.own_off_cpu_ns,
    )


def _without_longest_ns(region: Region, dropped: int) -> float:
    if not dropped:
        return region.total_ns or 0
    total_ns, left = 0.0, region.count - dropped
    for top_ns, count in region.buckets:
        if left <= 0:
            break
        total_ns += min(count, left) * top_ns / (1 + 1 / BUCKETS)
        left -= count
    return total_ns
