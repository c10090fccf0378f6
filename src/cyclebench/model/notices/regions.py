"""Notices about regions."""

from cyclebench.model.figure import Notice
from cyclebench.model.notices.command import unavailable

_TASK_CLOCK = "Count the event task-clock, which leaves waits out."
REGION_WAITS = Notice(
    "off-cpu",
    "No cycles: its entries took longer than the CPU time that the program is known to have used, so they wait "
    f"or overlap. {_TASK_CLOCK}",
    "informs",
)
REGION_MAY_SLEEP = Notice(
    "may-wait",
    f"No cycles: the program waited, and we cannot tell whether it did so in this region. {_TASK_CLOCK}",
    "informs",
)
REGION_MAY_WAIT = Notice(
    "may-wait",
    "Its cycles are those of its elapsed time, and are too high if it slept, waited or lost its CPU. The interval "
    f"allows for that. {_TASK_CLOCK}",
    "widens",
)
NO_REGIONS = Notice(
    "no-regions",
    'The program finished no region. Mark one with cb.region("name"), or CB_REGION("name") in C.',
    "informs",
)
OUTLIVED = Notice(
    "incomplete",
    "A child process outlived the program, so the regions that it ran later are missing. Have the program wait for it.",
    "informs",
)
SUSPENDED = Notice(
    "suspended",
    "Event counts leave out each pass through the `with` block that was suspended at an await or a yield, because "
    "the thread ran other code meanwhile. Decorate the `async def` or generator instead, to count its own steps.",
    "informs",
)


def regions_off(variable: str) -> Notice:
    return Notice("no-regions", f"{variable} turns regions off; unset it to record them.", "informs")


def entries_missing(reason: str) -> Notice:
    return Notice("incomplete", f"Entries may be missing: {reason}.", "informs")


def too_many_names(limit: int) -> Notice:
    return Notice(
        "too-many-names",
        f"Regions after the first {limit:,} names are counted together. Use fixed names, with no data in them.",
        "informs",
    )


def below_overhead(what: str) -> Notice:
    return Notice(
        "below-overhead",
        f"The mean {what} is less than the measuring overhead that is subtracted, so it is negative. Put more work "
        "in the region.",
        "informs",
    )


def no_turn(event: str) -> Notice:
    return unavailable(f"{event} never got a counter; ask for fewer events at once.")


def scaled_in_region(event: str) -> Notice:
    return Notice(
        "scaled",
        f"{event} had a counter only part of the time and is scaled; ask for fewer events at once.",
        "informs",
    )


def mixed_scopes(event: str) -> Notice:
    return Notice(
        "mixed-scopes", f"Processes counted {event} in different modes; choose one with :u or :k.", "informs"
    )
