"""The cycles of a recorded program's regions. The clock is read before and after it, so as not to disturb it."""

import os
import re

from cyclebench import _core
from cyclebench.clock import timebase
from cyclebench.clock.core_rate import CoreClock, RateHistory
from cyclebench.machine.affinity import Pinned, allowed_cpus
from cyclebench.machine.files import read_bytes
from cyclebench.model import Region
from cyclebench.regions.cycles import Rate, add_cycles
from cyclebench.regions.sums import RegionSums
from cyclebench.regions.watch import Usage
from cyclebench.stats.location import mean

WARM_UP_NS = 5_000_000
ATTEMPTS = 200


class RecordedClock:
    def __init__(self) -> None:
        self._clock = CoreClock()
        self._rates: RateHistory | None = None

    def read(self) -> None:
        """On the first and the last CPU, which on a hybrid are of different kinds."""
        cpus, found = allowed_cpus(), []
        for cpu in sorted({cpus[0], cpus[-1]}):
            with Pinned(cpu):
                # A core that was idle starts slowly.
                warm_ns = _core.os_clock_ns() + WARM_UP_NS
                while _core.os_clock_ns() < warm_ns:
                    pass
                if ghz := self._clock.read_ghz(ATTEMPTS):
                    found.append(ghz)
        if found:
            # As of one moment: the mean goes on both sides, so that neither CPU has more weight.
            now_ns = _core.os_clock_ns()
            self._rates = self._rates or RateHistory(now_ns)
            for ghz in (mean(found), *found, mean(found)):
                self._rates.add(now_ns, ghz)

    def add_cycles(self, regions: list[Region], sums: dict[str, RegionSums], usage: Usage) -> None:
        estimate, base = self._rates.estimate_ghz() if self._rates else None, timebase()
        rate = Rate(*estimate) if estimate else self._clock.why_not
        for region in regions:
            add_cycles(region, sums[region.name].on_cpu_ns, rate, usage, base.to_ns(base.step_ticks or 1))


def main_thread(pid: int) -> tuple[int, int]:
    """The CPU time and the switches of a process's first thread, until it is waited for. Both are 0 if unknown."""
    folder = os.path.join("/proc", str(pid))
    times = (read_bytes(f"{folder}/schedstat") or b"").split()
    switches = re.findall(
        rb"^\w+_ctxt_switches:\s*(\d+)", read_bytes(f"{folder}/status") or b"", re.MULTILINE
    )
    return (int(times[0]), sum(map(int, switches))) if times else (0, 0)
