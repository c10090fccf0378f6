"""What this process holds, as far as the system tells."""

from __future__ import annotations

import mmap
import os
import sys
import time

from cyclebench import _core

# The kernel adds up another thread's time only at a timer tick.
THREAD_WINDOW_S = 0.012


def others_ns() -> int:
    """The CPU time of every other thread, and of finished children."""
    return min(_other_threads_ns(), _other_threads_ns(), _other_threads_ns()) + _core.children_cpu_ns()


def _other_threads_ns() -> int:
    """Too high by any pause of the host's between the two clocks, which could pass for a thread's work."""
    own_ns = time.clock_gettime_ns(time.CLOCK_THREAD_CPUTIME_ID)
    return time.clock_gettime_ns(time.CLOCK_PROCESS_CPUTIME_ID) - own_ns


def threads() -> int:
    """Native threads too, where the system lists them."""
    try:
        return len(os.listdir("/proc/self/task"))
    except OSError:
        in_python = int(sys.modules["threading"].active_count()) if "threading" in sys.modules else 1
        return _core.mach_threads() or in_python


def children() -> list[int]:
    """Slow, since it asks after every process."""
    numbers = [name for name in os.listdir("/proc") if name.isdigit()] if os.path.isdir("/proc/self") else []
    return [int(pid) for pid in numbers if f"PPid:\t{os.getpid()}" in read_proc("status", pid)]


def descriptors() -> list[str] | None:
    try:
        return os.listdir("/proc/self/fd")
    except OSError:
        return None


def holds_any(own_descriptors: list[str] | None) -> bool:
    """Whether it has a port, lock, thread or child that another process could meet. True where that cannot be told."""
    now = descriptors()
    return now is None or len(now) > len(own_descriptors or ()) or threads() > 1 or _core.has_children()


def read_proc(name: str, pid: str = "self") -> list[str]:
    """The lines of a file in /proc; none where there is no such file."""
    try:
        with open(f"/proc/{pid}/{name}", "rb") as file:
            return os.fsdecode(file.read()).splitlines()
    except OSError:
        return []


def io_calls() -> int:
    """Its reads and writes so far. Asking makes some too."""
    return sum(int(line.split()[1]) for line in read_proc("io") if line.startswith("sysc"))


def resident_bytes() -> int | None:
    return next((int(line.split()[1]) * mmap.PAGESIZE for line in read_proc("statm")), None)


def waited_ns() -> int:
    """How long this thread has waited for a CPU."""
    return next((int(line.split()[1]) for line in read_proc("schedstat", "thread-self")), 0)
