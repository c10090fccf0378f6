"""What a comparison can be judged by: one row for each metric."""

from typing import NamedTuple

from cyclebench.model.benchmark import Benchmark
from cyclebench.model.figure import Figure


class Metric(NamedTuple):
    name: str
    label: str
    """As reports and --metric spell it."""
    timed: bool = False
    """A timed metric is a field of Benchmark and of Samples. Any other is among their `counters`."""
    exact: bool = False
    """Whether it repeats from one run to the next."""

    def figure(self, benchmark: Benchmark) -> Figure | None:
        return getattr(benchmark, self.name) if self.timed else benchmark.counters.get(self.name)


TIME = Metric("ns", "time", timed=True)
CYCLES = Metric("cycles", "cycles", timed=True)
INSTRUCTIONS = Metric("instructions", "instructions", exact=True)
VALUE = Metric("value", "value")
"""What one of asv's `track_`, `mem_` and `peakmem_` benchmarks gives, in its own unit."""

MEMORY = ALLOCATIONS, ALLOCATED_BYTES, PEAK_BYTES = [
    Metric(name, name, exact=True) for name in ("allocations", "allocated-bytes", "peak-bytes")
]

USAGE = CPU_TIME, USER_TIME, SYSTEM_TIME = [
    Metric(name, name) for name in ("cpu-time", "user-time", "system-time")
]
"""In nanoseconds."""

_TABLE = (
    *MEMORY,
    *USAGE,
    TIME,
    CYCLES,
    INSTRUCTIONS,
    Metric("branches", "branches", exact=True),
    Metric("page-faults", "page-faults", exact=True),
)


def metric_named(name: str) -> Metric:
    """A name with no row is an event. An event keeps its suffix, such as `:u`."""
    row = next((each for each in _TABLE if name.partition(":")[0] in (each.name, each.label)), None)
    return row if row and ":" not in name else Metric(name, name, exact=bool(row and row.exact))
