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
        _latency(multiply / cycle, calibrated) if cycle > 0 else None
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


def _latency(ratio: float, calibrated: int) -> int | None:
    whole = round(ratio)
    # Where the calibration found more than 2, that is what 3 looks like beside a very busy sibling.
    is_possible = whole in MULTIPLY_CYCLES and (whole > 2 or calibrated == 2)
    return whole if is_possible and abs(ratio / whole - 1) <= tuning.NEAR_WHOLE else None
