"""The events that hooks in the allocators count, with no PMU."""

from cyclebench import _core
from cyclebench.model.metrics import ALLOCATED_BYTES, ALLOCATIONS, PEAK_BYTES

EVENTS = {
    ALLOCATIONS.name: "blocks that Python's allocators, malloc and new hand out",
    ALLOCATED_BYTES.name: "the bytes asked for in those",
    PEAK_BYTES.name: "the most that one call holds above what was held when it began",
}


def why_not_counted() -> str | None:
    return None if hasattr(_core, "count_allocations") else "that needs Linux on x86-64 or arm64"
