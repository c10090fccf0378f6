"""When `run` has measured enough."""

import math
from collections.abc import Sequence

from cyclebench.analysis import select
from cyclebench.analysis.per_call import costs_of
from cyclebench.sampling.measurement import Measurement
from cyclebench.sampling.stopping.goal import Effort, long_replicate_s
from cyclebench.stats.intervals import FEWEST_REPLICATES, figure_of
from cyclebench.stats.location import midmean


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
        # A project's framework takes long to start, and each of its tests is a benchmark of its own.
        self._budget_s, scale = budget_s, 4 + tasks / 1.5 if plan[0].task.in_suite else 1 + (tasks - 1) / 16
        self._settle_s, self._limit_s = (budget_s * tasks,) * 2 if budget_s else (0.35 * scale, 0.6 * scale)
        # The deadline while there are too few workers. Each of the memory suite's builds every ring.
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
        self.can_retry = False
        """Whether workers that sampled on a shared core stay alive to try again."""

    def _chosen(self, measurement: Measurement) -> select.Selection:
        return select.select(costs_of(measurement.raw, 0), measurement.raw.calibration.clean_limit)

    def _is_uneven(self, measurement: Measurement) -> bool:
        chosen = self._chosen(measurement)
        return chosen.uneven or abs(chosen.unexplained) > 2 * chosen.host_share

    def waits_for_core(self, measurement: Measurement) -> bool:
        """A canary on each side says little about a long call."""
        assert measurement.sizes
        return not measurement.raw.sides[0].threaded and measurement.sizes.round_s <= self.LONG_ROUND_S

    def effort(self, measurement: Measurement, elapsed_s: float) -> Effort:
        assert measurement.sizes
        count, waits = len(measurement.raw.replicates), self.waits_for_core(measurement)
        if not count or self._is_uneven(measurement):
            duration_s = self.allowance_s / 8
            duration_s = (
                duration_s if count or self._budget_s else long_replicate_s(measurement, 1.3 * duration_s)
            )
        else:
            duration_s = min(
                max(self.SAMPLES * measurement.sizes.round_s, self.MIN_S), self.allowance_s / self._most / 2
            )
        if self.can_retry and waits:
            share = self.PATIENCE_AGAIN if count >= self.WANTED else self.PATIENCE_AT_FIRST
        else:
            share = (
                self.LATE_PATIENCE if count >= self.WANTED and self.lingers(measurement) else self.PATIENCE
            )
        return Effort(duration_s, 0.0 if measurement.raw.sides[0].threaded else share * self.allowance_s)

    def lingers(self, measurement: Measurement) -> bool:
        """For an idle core, if too few workers have had one."""
        return (
            bool(measurement.raw.of_side(0))
            and self.waits_for_core(measurement)
            and self._clean_workers(measurement) < FEWEST_REPLICATES
        )

    def _clean_workers(self, measurement: Measurement) -> int:
        chosen = self._chosen(measurement)
        return 0 if chosen.shared else sum(map(bool, chosen.kept))

    def is_reached(self, measurement: Measurement, elapsed_s: float) -> bool:
        if (
            len(measurement.raw.replicates) < self.WANTED
            or self._clean_workers(measurement) < self.WANTED
            or self._is_uneven(measurement)
        ):
            return False
        costs = costs_of(measurement.raw, 0)
        by_cycles = select.is_judged_by_canary(costs)
        kept = zip(costs, self._chosen(measurement).kept, strict=True)
        figure = figure_of(
            [
                midmean((each.estimated if by_cycles else each.ns)[at] for at in own)
                for each, own in kept
                if own
            ],
            "",
        )
        assert figure.low is not None and figure.high is not None
        return elapsed_s > self._settle_s or figure.high - figure.low <= 2 * self.PRECISE * abs(figure.value)

    def may_go_on(self, measurement: Measurement, end_s: float, running: int) -> bool:
        count = len(measurement.raw.replicates) + running
        if count < (1 if self._budget_s else FEWEST_REPLICATES):
            return True
        limit_s = self._limit_s if count >= self.WANTED else self._stretch_s
        return count < self._most and (
            end_s <= limit_s or (end_s <= self._linger_s and self.lingers(measurement))
        )
