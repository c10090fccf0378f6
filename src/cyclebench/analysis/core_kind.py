"""Finds the samples that ran on another kind of core than the calibration did, which a hypervisor may not show."""

import itertools

from cyclebench.analysis.raw_samples import Readings
from cyclebench.stats.chains import whole_latency

# A busy sibling slows the additions by any amount, but seldom holds the ratio at a whole number for this long.
MIN_STAY = 8


def other_latencies(readings: Readings, calibrated: int) -> dict[int, int]:
    """The cycles that a multiply took, for each sample in a stay on a core where it takes another number."""
    seen = [
        whole_latency(multiply / cycle, may_be_two=calibrated == 2) if cycle > 0 else None
        for multiply, cycle in zip(readings.multiply_after, readings.cycle_ticks, strict=False)
    ]
    found: dict[int, int] = {}
    told = [(at, latency) for at, latency in enumerate(seen) if latency]
    for latency, stay in itertools.groupby(told, key=lambda each: each[1]):
        places = [at for at, _ in stay]
        span = range(places[0], places[-1] + 1)
        if latency != calibrated and len(places) >= max(min(MIN_STAY, len(seen)), len(span) / 2):
            found |= dict.fromkeys(span, latency)
    return found
