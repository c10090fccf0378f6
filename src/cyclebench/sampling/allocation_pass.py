"""The pass that counts what single calls allocate."""

import math
from collections.abc import Sequence
from typing import Any

from cyclebench.analysis.raw_samples import Counts, Readings
from cyclebench.model import notices
from cyclebench.model.metrics import ALLOCATED_BYTES, ALLOCATIONS, PEAK_BYTES
from cyclebench.sampling.measurement import Measurement
from cyclebench.sampling.worker_group import WorkerGroup
from cyclebench.worker.messages import Allocations

MAX_CALLS, MAX_JUDGED_CALLS = 1000, 10_000
_COLUMNS = ALLOCATIONS.name, ALLOCATED_BYTES.name, PEAK_BYTES.name, "held"


def calls_for(timed_calls: int, is_judged: bool) -> int:
    """A power of ten, so that a cost that comes once in a round number of calls is counted alike every time."""
    if is_judged:
        return int(10 ** round(math.log10(min(timed_calls, MAX_JUDGED_CALLS))))
    return int(10 ** math.floor(math.log10(min(timed_calls, MAX_CALLS))))


async def count_allocations(
    group: WorkerGroup,
    measurement: Measurement,
    side: int,
    readings: Readings,
    events: Sequence[str],
    calls: int,
) -> None:
    """One more call comes first, so that the size of whatever the others replace is known."""
    if group.loaded[side].runs_elsewhere:
        if lacking := [each for each in events if each not in readings.events]:
            measurement.note(side, notices.cannot_count(lacking, notices.RUNS_ELSEWHERE))
        return
    table = memoryview((await group.ask(side, Allocations(1 + calls))).rows).cast("d")
    columns: dict[str, list[Any]] = {
        name: table[at :: len(_COLUMNS)].tolist() for at, name in enumerate(_COLUMNS)
    }
    for event in events:
        control, _, *body = columns[event]
        if event == PEAK_BYTES.name:
            counts = Counts([max(*body, control)] * calls, [control] * calls, 1)
        else:
            counts = Counts(body, [control] * calls, group.loaded[side].calls_per_loop)
        readings.events[event] = counts
    readings.held_bytes = columns["held"][1:]
