"""Finds the samples that ran on another kind of core than the calibration did, which a hypervisor may not show."""

import itertools

from cyclebench.analysis import tuning
from cyclebench.analysis.raw_samples import Readings

MULTIPLY_CYCLES = (2, 3, 4, 5)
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


def whole_latency(ratio: float, may_be_two: bool) -> int | None:
    """From a multiply's time over an add's. No x86 core takes 2, which is what 3 looks like beside a very busy sibling."""
    whole = round(ratio)
    is_possible = whole in MULTIPLY_CYCLES and (whole > 2 or may_be_two)
    return whole if is_possible and abs(ratio / whole - 1) <= tuning.NEAR_WHOLE else None
