"""The events that hooks in the allocators count, with no PMU."""

from cyclebench import _core

EVENTS = {
    "allocations": "blocks that Python's allocators, malloc and new hand out",
    "allocated-bytes": "the bytes asked for in those",
    "peak-bytes": "the most that one call holds above what was held when it began",
}


def why_not_counted() -> str | None:
    return None if hasattr(_core, "count_allocations") else "that needs Linux on x86-64 or arm64"
