"""Notices from the built-in suites, which measure the machine."""

from collections.abc import Sequence

from cyclebench.model.figure import Notice
from cyclebench.model.notices.command import unavailable

SMALL_PAGES = Notice(
    "small-pages",
    "Some working sets are not known to be in huge pages, so their latency may include TLB misses, and levels may "
    "seem smaller than they are. On Linux, set transparent_hugepage to madvise.",
    "informs",
)
NO_MISSES = unavailable(
    "Cache misses were not counted. `cyclebench doctor` says why, and --simulate models them."
)
SPARSE_LADDER = Notice(
    "no-levels",
    "To find cache levels, the sizes must start at 16K or less and at most double at each step, as in --size 4K..64M.",
    "informs",
)
NO_LEVELS = Notice(
    "no-levels",
    "No cache levels were found, because the latency never flattens. Run again when the machine is idle.",
    "informs",
)
UNKNOWN_CORE = Notice(
    "unknown-core",
    "There are no published latencies for this core. Each latency should still be near a whole number of cycles.",
    "informs",
)
UNLIKE_PUBLISHED = Notice(
    "disagrees",
    "It differs by over 3% from the published latency. Run again, and see `cyclebench doctor`.",
    "informs",
)


def unlike_declared(doubts: Sequence[str]) -> Notice:
    return Notice(
        "disagrees",
        f"The measured caches differ from those that the system reports: {'; '.join(doubts)}. Other work, or other "
        "virtual machines, may be using a shared cache; run again when it is idle.",
        "informs",
    )
