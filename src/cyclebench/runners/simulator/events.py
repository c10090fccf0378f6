"""Our names for events, in Callgrind's terms."""

from collections.abc import Mapping, Sequence

from cyclebench.counters.catalog import canonical
from cyclebench.counters.syntax import split_scope

Counts = Mapping[str, float]
"""By Callgrind's names."""

_SUMS = {
    "instructions": ("Ir",),
    "branches": ("Bc", "Bi"),
    "branch-misses": ("Bcm", "Bim"),
    "l1d-accesses": ("Dr",),
    "l1d-misses": ("D1mr",),
    "l1i-misses": ("I1mr",),
    "l2-accesses": ("I1mr", "D1mr", "D1mw"),
    "l2-misses": ("ILmr", "DLmr", "DLmw"),
}
EVENTS = tuple(_SUMS)
DEFAULT_EVENTS = ("instructions", "branches", "branch-misses", "l1d-misses", "l2-misses")
SYSTEM_CALLS = "sysCount"


def simulated_name(event: str) -> str | None:
    """The portable name of an event as it was typed, if it can be simulated."""
    name, scope = split_scope(event)
    return canonical(name) if canonical(name) in _SUMS and scope in (None, "user") else None


def values_of(counts: Counts, events: Sequence[str]) -> dict[str, float]:
    """Those of `events` that can be simulated."""
    return {
        event: sum(counts[part] for part in _SUMS[name])
        for event in events
        if (name := simulated_name(event))
    }


def parse_dump(text: str) -> dict[str, int]:
    """The counts in one of Callgrind's files. Its `totals` line is not used: zeroing leaves remnants there."""
    lines = dict(line.split(":", 1) for line in text.splitlines() if line.startswith(("events:", "summary:")))
    names = lines["events"].split()
    # Zeros at the end of the line are left out.
    return dict.fromkeys(names, 0) | dict(zip(names, map(int, lines["summary"].split()), strict=False))
