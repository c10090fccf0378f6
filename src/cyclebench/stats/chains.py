"""What the times of the reference chains say about a core."""

from __future__ import annotations

from cyclebench.stats.location import quantile

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

MULTIPLY_CYCLES = (2, 3, 4, 5)
NEAR_WHOLE = 0.05
"""How far from a whole number of adds a multiply may read. Zen 3, Zen 5 and Skylake read within 2.5%."""


def multiply_cycles(
    cycle_ticks: Sequence[float], multiply_ticks: Sequence[float], machine: str | None
) -> int | None:
    """The multiply's latency, if its ratio to the add's is a whole number. A sibling thread slows adds more."""
    cycle = quantile(sorted(cycle_ticks), 0.15)
    ratio = quantile(sorted(multiply_ticks), 0.15) / cycle if cycle > 0 else 0.0
    # No x86 core takes 2, which is what 3 looks like beside a very busy sibling.
    possible = MULTIPLY_CYCLES[1:] if machine == "x86_64" else MULTIPLY_CYCLES
    return next((whole for whole in possible if abs(ratio / whole - 1) <= NEAR_WHOLE), None)
