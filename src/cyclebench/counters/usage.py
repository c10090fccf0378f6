"""The events that the kernel's own accounts give, with no PMU."""

from cyclebench.counters.spec import Scope
from cyclebench.model.metrics import CPU_TIME, SYSTEM_TIME, USER_TIME

EVENTS: dict[str, tuple[Scope, str]] = {
    CPU_TIME.name: ("both", "nanoseconds on a CPU, in all threads and finished children"),
    USER_TIME.name: ("user", "the part of cpu-time in user mode, as the kernel's ticks apportion it"),
    SYSTEM_TIME.name: ("kernel", "the rest"),
}
