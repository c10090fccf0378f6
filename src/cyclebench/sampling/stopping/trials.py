"""How `--trials` are shared between workers."""

import math

from cyclebench.sampling.measurement import Look, Measurement
from cyclebench.sampling.stopping.goal import Effort


class Trials:
    """The goal of `--trials`: exactly that many single calls, shared between a few workers."""

    WORKERS = 8

    def __init__(self, trials: int, budget_s: float | None, needed: int) -> None:
        self._trials, self._budget_s, self._needed = trials, budget_s, needed
        self.allowance_s = budget_s or 1.0

    def left(self, measurement: Measurement) -> int:
        return self._trials - sum(
            next(iter(each.values())).whole.samples for each in measurement.raw.summaries
        )

    def share(self, measurement: Measurement) -> int:
        """The trials of the next worker."""
        affordable = int(max(self.allowance_s, self._trials * measurement.round_s / 2) / measurement.start_s)
        workers = max(min(affordable, self.WORKERS), 1 if self._budget_s else self._needed)
        return math.ceil(self.left(measurement) / max(workers - measurement.replicates, 1))

    def effort(self, measurement: Measurement, elapsed_s: float) -> Effort:
        return Effort(math.inf, trials=self.share(measurement))

    def look(self, measurement: Measurement, elapsed_s: float) -> Look:
        return Look(self.left(measurement) <= 0)

    def may_go_on(self, measurement: Measurement, end_s: float, running: int) -> bool:
        return not running
