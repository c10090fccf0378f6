"""An event as the kernel knows it, and as the C core takes it."""

from typing import Literal, NamedTuple

Scope = Literal["user", "kernel", "both"]
Spec = tuple[int, int, int, int, int, int, int, str]
"""The fields of `cb_event_spec`: source, type, config, config1, config2, flags, cpu and name."""

# csrc/counters/group.h has the same numbers.
PERF, KPERF, SELFCOUNTS = range(3)
USER, KERNEL, CHILDREN, USER_READ, ON_EXEC = 1, 2, 4, 8, 16
SCOPE_FLAGS: dict[Scope, int] = {"user": USER, "kernel": KERNEL, "both": USER | KERNEL}

# perf_event_attr.type
HARDWARE, SOFTWARE, HW_CACHE, RAW = 0, 1, 3, 4


def from_exec(spec: Spec) -> Spec:
    """A program that we start inherits the event, and starts it by its exec. Our own copy never counts.

    An event of a whole cache or socket stays as it is.
    """
    is_inherited = spec[0] == PERF and spec[6] < 0
    flags = spec[5] & ~USER_READ | CHILDREN | ON_EXEC if is_inherited else spec[5]
    return (*spec[:5], flags, *spec[6:])


class Encoding(NamedTuple):
    """The fields of `perf_event_attr` that choose an event."""

    type: int
    config: int
    config1: int = 0
    config2: int = 0
    pmu: str | None = None
    """The PMU in sysfs, unless it is the CPU's own or the kernel's."""
    cpus: tuple[int, ...] = ()
    """For the PMU of a whole cache or socket: the CPU through which each of its units is opened."""
    by_code: bool = False
    """The user gave the number, so nothing vouches that it means an event."""

    @property
    def on_core(self) -> bool:
        """Whether it takes one of the core's own counters."""
        return self.pmu is None and self.type != SOFTWARE


class Counter(NamedTuple):
    """An event that opens here."""

    spec: Spec
    scope: Scope
    unit: str = ""
    """Counters of different units cannot share a group. Software events have none, and join any thread's."""
    unlisted: bool = False
    """Given by its code, and not among the events that its PMU lists."""

    @property
    def cpu(self) -> int:
        """The CPU through which it counts for a whole unit, or -1 when it follows a thread."""
        return self.spec[6]


class Unavailable(Exception):
    """A well-formed event that cannot be counted here. The message gives the cause and the remedy."""


class UnavailableForNow(Unavailable):
    """The cause may pass, so the answer is not to be remembered."""
