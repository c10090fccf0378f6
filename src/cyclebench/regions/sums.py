"""The sums that a region keeps, and the arithmetic on them. Sums from threads and processes simply add."""

import math
from collections import Counter
from dataclasses import dataclass, field

# As in cyclebench/regions/tally.h.
BUCKETS = 32
ROWS = 75


@dataclass
class EventSums:
    entries: int = 0
    total: float = 0
    overhead: float = 0
    enabled_ns: float = 0
    running_ns: float = 0
    suspended: int = 0
    """Entries during which the thread ran other tasks."""
    unread: int = 0
    scopes: set[int] = field(default_factory=set)
    reason: str = ""
    """Why the event is not available."""

    def add(self, other: "EventSums") -> None:
        self.entries += other.entries
        self.total += other.total
        self.overhead += other.overhead
        self.enabled_ns += other.enabled_ns
        self.running_ns += other.running_ns
        self.suspended += other.suspended
        self.unread += other.unread
        self.scopes |= other.scopes
        self.reason = self.reason or other.reason

    @property
    def scaled(self) -> bool:
        return self.running_ns < self.enabled_ns

    @property
    def scale(self) -> float:
        return self.enabled_ns / self.running_ns if self.scaled else 1

    def mean(self) -> float | None:
        """Per entry, less the overhead; None if the event never ran."""
        if not self.entries or (self.scaled and not self.running_ns):
            return None
        return (self.total - self.overhead) * self.scale / self.entries


@dataclass
class RegionSums:
    count: int = 0
    total_ns: float = 0
    overhead_ns: float = 0
    min_ns: float = math.inf
    max_ns: float = -math.inf
    on_cpu_ns: float = field(default=0, kw_only=True)
    """The part of `total_ns` that the threads' CPU clocks show was no wait. See cyclebench/regions/cpu_time.h."""
    buckets: Counter[int] = field(default_factory=Counter)
    events: dict[str, EventSums] = field(default_factory=dict)

    def percentiles_ns(self, *percents: int) -> list[float | None]:
        """By nearest rank: each is within half a bucket of an entry that really occurred."""
        buckets, entries = sorted(self.buckets.items()), self.buckets.total()
        found: list[float | None] = []
        for percent in percents:
            rank = -(-entries * percent // 100)
            value = None
            for bucket, count in buckets:
                if (rank := rank - count) <= 0:
                    value = min(max(bucket_middle_ns(bucket), self.min_ns), self.max_ns)
                    break
            found.append(value)
        return found


def bucket_of(ns: float) -> int:
    fraction, row = math.frexp(ns)
    return min(row, ROWS - 1) * BUCKETS + int((2 * fraction - 1) * BUCKETS) if ns >= 1 else 0


def bucket_middle_ns(bucket: int) -> float:
    return _within_ns(bucket, 0.5) if bucket >= BUCKETS else 0.0


def bucket_top_ns(bucket: int) -> float:
    return _within_ns(bucket, 1) if bucket >= BUCKETS else 1.0


def _within_ns(bucket: int, share: float) -> float:
    """The time that lies `share` of the way through a bucket. Not for the first row, which is all under 1 ns."""
    row, column = divmod(bucket, BUCKETS)
    return math.ldexp(1 + (column + share) / BUCKETS, row - 1)
