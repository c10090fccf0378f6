"""What the times of the reference chains say about a core."""

from __future__ import annotations

from cyclebench import tuning
from cyclebench.stats.location import quantile

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

MULTIPLY_CYCLES = (2, 3, 4, 5)


def multiply_cycles(
    cycle_ticks: Sequence[float], multiply_ticks: Sequence[float], machine: str | None
) -> int | None:
    """The multiply's latency, if its ratio to the add's is a whole number. A sibling thread slows adds more."""
    cycle = quantile(sorted(cycle_ticks), 0.15)
    ratio = quantile(sorted(multiply_ticks), 0.15) / cycle if cycle > 0 else 0.0
    return whole_latency(ratio, may_be_two=machine != "x86_64")


def whole_latency(ratio: float, may_be_two: bool) -> int | None:
    """From a multiply's time over an add's. No x86 core takes 2, which is what 3 looks like beside a very busy sibling."""
    whole = round(ratio)
    is_possible = whole in MULTIPLY_CYCLES and (whole > 2 or may_be_two)
    return whole if is_possible and abs(ratio / whole - 1) <= tuning.NEAR_WHOLE else None
