"""Named regions of a running program."""

from typing import Any, Literal

from msgspec import Struct, to_builtins

from cyclebench.model.figure import Count, Figure, Notice


class RegionEvent(Struct, kw_only=True):
    """What lies behind a region's mean for one event."""

    total: float
    entries: int
    """The entries in which the event was counted. `total` is their sum."""
    overhead: float
    """The probe's own events, which were subtracted from each entry."""
    source: Literal["counted", "scaled"]
    scope: Literal["user", "kernel", "both"]


class Region(Struct, kw_only=True):
    """Every finished entry of one name. Times are elapsed time less `overhead_ns`, and null with no entry."""

    name: str
    count: int
    total_ns: float | None = None
    mean_ns: float | None = None
    min_ns: float | None = None
    p50_ns: float | None = None
    p90_ns: float | None = None
    p99_ns: float | None = None
    max_ns: float | None = None
    overhead_ns: float | None = None
    """The probe's own time, which was subtracted from each entry."""
    cycles: Figure | None = None
    """The mean per entry: `estimated` unless the event was counted, or null with the reason in `notices`."""
    counters: dict[str, float | None] = {}
    """The mean of each event per entry, or null with the reason in `notices`."""
    events: dict[str, RegionEvent] = {}
    notices: list[Notice] = []
    buckets: list[tuple[float, int]] = []
    """The histogram's buckets that hold an entry, in order: each one's upper bound in ns, and its own count."""

    def as_dict(self) -> dict[str, Any]:
        """As plain data, which `json.dumps` takes."""
        plain: dict[str, Any] = to_builtins(self)
        return plain


class Recording(Struct, kw_only=True):
    """The whole run of a recorded program."""

    command: list[str] = []
    exit_status: int | None = None
    """Null when a signal ended the program."""
    signal: str | None = None
    wall_ns: float | None = None
    user_ns: float | None = None
    """CPU time of the program and of the children that it waited for, as is `system_ns`."""
    system_ns: float | None = None
    processes: int = 0
    """How many processes finished a region."""
    counters: dict[str, Count | None] = {}
    """Totals over every thread and child. One run gives no interval."""
