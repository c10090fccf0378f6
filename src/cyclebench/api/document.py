"""Starts a result document."""

import time

from cyclebench import __version__
from cyclebench.clock import timebase
from cyclebench.machine.describe import describe_machine
from cyclebench.model import Result, TimerInfo, notices


def new_result(label: str | None = None, seed: int | None = None, cpus: list[int] | None = None) -> Result:
    """An empty result that describes this machine."""
    clock = timebase()
    machine = describe_machine(cpus)
    machine.cyclebench = __version__
    machine.seed = seed
    machine.timebase = TimerInfo(
        timer=clock.timer,
        hz=clock.hz,
        source=clock.source,
        step_ticks=clock.step_ticks,
        invariant=clock.invariant,
    )
    return Result(
        label=label,
        created=time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        machine=machine,
        notices=[notices.timebase_fallback(clock.notice)] if clock.notice else [],
    )
