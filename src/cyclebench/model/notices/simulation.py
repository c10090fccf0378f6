"""Notices about the counts of --simulate."""

from collections.abc import Sequence

from cyclebench.model.figure import Notice

SYSTEM_CALLS = Notice(
    "user-only",
    "It makes system calls. The counts leave out work in the kernel and in other processes, so time it without "
    "--simulate.",
    "informs",
)
UNEVEN_COUNTS = Notice("uneven", "Its calls differ in cost, so each figure is a mean.", "informs")


def simulated(caches: str, inexact: Sequence[str]) -> Notice:
    unlike = f" ({' and '.join(inexact)} may differ from this CPU's)" if inexact else ""
    return Notice(
        "simulated",
        "These are simulated counts. For time and cycles, run without --simulate. Cache misses come from a simple "
        f"model with no prefetcher: {caches}{unlike}.",
        "informs",
    )
