"""When `run` has measured enough."""

import math
from collections.abc import Sequence

from cyclebench.analysis.cost import Cost, cost_of, has_idle_core
from cyclebench.sampling.measurement import Look, Measurement
from cyclebench.sampling.stopping.goal import Effort, long_replicate_s
from cyclebench.stats.intervals import FEWEST_REPLICATES


class Precision:
    """The goal of `run`: a precise figure from workers that had a core to themselves."""

    WANTED, PRECISE = 6, 0.0025
    SAMPLES, MIN_S, LONG_ROUND_S = 48, 0.005, 0.002

    # The share of the time for which a worker waits for an idle core; more once there are enough for an interval.
    PATIENCE, LATE_PATIENCE = 1 / 20, 1 / 4
    # The same, for a worker that can try again once the others have started.
    PATIENCE_AT_FIRST, PATIENCE_AGAIN = 1 / 200, 1 / 8

    def __init__(self, plan: Sequence[Measurement], budget_s: float | None, may_linger: bool) -> None:
        target, tasks = plan[0].task.sides[0], len(plan)
        # A suite starts slowly, and each of its tests is a benchmark of its own, so it gets more time.
        self._budget_s, scale = budget_s, 4 + tasks / 1.5 if plan[0].task.in_suite else 1 + (tasks - 1) / 16
        self._sharers = tasks if plan[0].task.in_suite else 1
        """In a suite, each benchmark's time is counted by itself, against its share of these limits."""
        self._settle_s, self._limit_s = (budget_s * tasks,) * 2 if budget_s else (0.35 * scale, 0.6 * scale)
        # The deadline while there are too few workers. The memory suite gets longer, because each worker
        # rebuilds all its pointer chains.
        self._stretch_s = (
            self._limit_s if budget_s else (3.0 if target.fills_caches else 1.0) * math.sqrt(tasks)
        )
        # The deadline while still waiting for an idle core. A shared one costs an interpreter far more than native code.
        self._linger_s = (
            (4.0 if target.provider.interpreted else 2.0) * math.sqrt(scale)
            if may_linger and not budget_s
            else 0.0
        )
        self._most = 24 if (budget_s or 0) <= 2 else 48
        self.allowance_s = max(self._limit_s, self._stretch_s / 4) / tasks

    def _cost(self, measurement: Measurement) -> Cost:
        """In a lone thread's cycles, if known, so that a moving clock neither looks uneven nor widens the interval."""
        summaries = measurement.raw.summaries_of(0)
        has_cycles = all(each.quiet_canary and each.estimated for each in summaries)
        series = "estimated" if has_cycles and not measurement.raw.sides[0].threaded else "ns"
        return cost_of(summaries, measurement.raw.calibration.clean_limit, series)

    def _is_uneven(self, measurement: Measurement) -> bool:
        """Whether a minority of calls may matter, so that replicates must be long enough to meet them."""
        cost = self._cost(measurement)
        return abs(cost.excess) + abs(cost.unexplained) / 2 > cost.host_share

    def waits_for_core(self, measurement: Measurement) -> bool:
        """Whether an idle core is worth waiting for. The canaries at the ends of a long call say little about it."""
        return not measurement.raw.sides[0].threaded and measurement.round_s <= self.LONG_ROUND_S

    def effort(self, measurement: Measurement, elapsed_s: float) -> Effort:
        count, duration_s = measurement.replicates, self.allowance_s / 8
        if not count and not self._budget_s:
            duration_s = long_replicate_s(measurement, 1.3 * duration_s)
        elif count and not self._is_uneven(measurement):
            duration_s = min(
                max(self.SAMPLES * measurement.round_s, self.MIN_S), self.allowance_s / self._most / 2
            )
        if measurement.raw.sides[0].threaded:
            return Effort(duration_s)
        if measurement.can_retry and self.waits_for_core(measurement):
            share = self.PATIENCE_AGAIN if count >= self.WANTED else self.PATIENCE_AT_FIRST
        else:
            share = (
                self.LATE_PATIENCE if count >= self.WANTED and self.lingers(measurement) else self.PATIENCE
            )
        return Effort(duration_s, share * self.allowance_s)

    def lingers(self, measurement: Measurement) -> bool:
        """Whether too few workers have had an idle core, so that it is worth going on past the usual time."""
        return (
            bool(measurement.raw.summaries_of(0))
            and self.waits_for_core(measurement)
            and self._idle_workers(measurement) < FEWEST_REPLICATES
        )

    def _idle_workers(self, measurement: Measurement) -> int:
        limit = measurement.raw.calibration.clean_limit
        return sum(has_idle_core(each, limit) for each in measurement.raw.summaries_of(0))

    def look(self, measurement: Measurement, elapsed_s: float) -> Look:
        if self._idle_workers(measurement) < self.WANTED or self._is_uneven(measurement):
            return Look(False)
        figure = self._cost(measurement).figure
        assert figure.low is not None and figure.high is not None
        return Look(
            elapsed_s * self._sharers > self._settle_s
            or figure.high - figure.low <= 2 * self.PRECISE * abs(figure.value)
        )

    def may_go_on(self, measurement: Measurement, end_s: float, running: int) -> bool:
        count, end_s = measurement.replicates + running, end_s * self._sharers
        if count < (1 if self._budget_s else FEWEST_REPLICATES):
            return True
        limit_s = self._limit_s if count >= self.WANTED else self._stretch_s
        return count < self._most and (
            end_s <= limit_s or (end_s <= self._linger_s and self.lingers(measurement))
        )
