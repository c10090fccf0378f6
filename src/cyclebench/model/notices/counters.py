"""Notices about event counters."""

import math
from collections.abc import Mapping, Sequence

from cyclebench.model.figure import Notice


def user_only(events: Sequence[str], reason: str) -> Notice:
    return Notice("user-only", f"Only user mode is counted in {', '.join(events)}: {reason}.", "informs")


def unlisted_events(events: Sequence[str]) -> Notice:
    return Notice(
        "unlisted-event",
        f"The PMU does not list {', '.join(events)}. An event code that the CPU lacks gives no error and always "
        "reads 0, so check it in the CPU's manual.",
        "informs",
    )


def scaled(shares: Mapping[str, float]) -> Notice:
    """For events that counted only for these shares of the time."""
    events = ", ".join(f"{name} ({math.floor(share * 1000) / 10:g}%)" for name, share in shares.items())
    return Notice(
        "scaled",
        f"There are more events than counters, so these are scaled up from part of the time: {events}. Count fewer "
        "at once for exact figures.",
        "informs",
    )


FORKED = Notice(
    "forked", "The process forked inside the block; these are the child's counts since then.", "informs"
)
