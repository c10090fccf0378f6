"""When `compare` has measured enough."""

import math
from collections.abc import Sequence

from cyclebench.analysis import paired, ratios
from cyclebench.analysis.benchmarks import VERDICT_REPLICATES
from cyclebench.analysis.gate import place_of
from cyclebench.analysis.pairs import pairs_of
from cyclebench.model import Comparison
from cyclebench.sampling.measurement import Measurement
from cyclebench.sampling.stopping.goal import Effort, long_replicate_s
from cyclebench.stats.means import Variances


class Verdicts:
    """The goal of `compare`: a verdict on each side against the first, or with a gate, its place against the limit."""

    USUAL_S, LINGER_S = 2.5, 10.0
    MAX_REPLICATES, LOOK_GROWTH = 400, 1.25
    GATE_ERRORS = 4
    """The standard errors between no change and the limit that let a gate pass at its first look."""
    MIN_S, MAX_MIN_S = 0.015, 0.25
    # Within the usual time, a change is also measured to this much, or to this share of itself.
    PRECISE, PRECISE_SHARE = 0.015, 0.1

    def __init__(self, plan: Sequence[Measurement], budget_s: float | None, gate_s: float | None) -> None:
        """`gate_s` is the most that a gate may spend on this plan."""
        self._tasks, self._budget_s, self._gate_s = len(plan), budget_s, gate_s
        self._plan, self._has_failed = plan, False
        # A project's framework takes long to start, which costs more time but calls for no longer a replicate.
        scale = 1 + (len(plan) - 1) / 8
        self._scale = 2 * scale + 1 if plan[0].task.in_suite else scale
        self.allowance_s = budget_s or self.USUAL_S * self._scale / len(plan)
        self._most_long_s = (
            self.USUAL_S * scale / len(plan) / 1.25 if gate_s and not budget_s else self.allowance_s / 5
        )

    def _limit_s(self, measurement: Measurement) -> float:
        if self._budget_s:
            return self._budget_s * self._tasks
        return self._gate_s or self._scale * (
            self.LINGER_S if self._may_hide_change(measurement) else self.USUAL_S
        )

    def _may_hide_change(self, measurement: Measurement) -> bool:
        """Whether a change of twice the threshold is still likely."""
        for side in measurement.sides()[1:]:
            pairs = pairs_of(measurement.raw, side) if measurement.raw.of_side(0) else []
            # The typical call must rule it out. The mean is too noisy for that, and need only not suggest it.
            for estimate_of, sign in ((ratios.typical_log_ratio, 1), (ratios.mean_log_ratio, -1)):
                estimate = estimate_of(pairs) if len(pairs) > 1 else None
                if (
                    estimate
                    and abs(estimate.value) + sign * estimate.half_width(0.01)
                    > 2 * measurement.raw.criteria.threshold
                ):
                    return True
        return False

    def effort(self, measurement: Measurement, elapsed_s: float) -> Effort:
        start_s, count = measurement.start_s, len(measurement.raw.replicates)
        # What the decided tasks leave goes to the others.
        tasks = max(sum(not each.done for each in self._plan), 1)
        elapsed_s /= tasks
        if is_long := measurement.long_replicate == "wanted" and count > 0:
            measurement.long_replicate = "running"
            most_s = self._most_long_s
            # A command with few benchmarks can afford to look further than each one's first few thousand calls.
            least_s = most_s / (1 if self._budget_s else measurement.raw.criteria.comparisons ** (2 / 3))
            duration_s = measurement.long_s = max(long_replicate_s(measurement, most_s), least_s)
        elif not count:
            duration_s = min(self.MIN_S, self.allowance_s / 16)  # The other CPUs wait for this one.
        elif measurement.long_replicate == "all":
            duration_s = measurement.long_s
        else:
            # A gate that is slow to decide has mostly met a process of odd speed, which only more processes dilute.
            grown_s = 0.0 if self._gate_s else min(elapsed_s / 8, 4 * start_s)
            least_s = max(self.MIN_S, 1.5 * start_s, grown_s)
            least_s = min(least_s, self.MAX_MIN_S, self.allowance_s * self._tasks / tasks / 16)
            duration_s = max(min(self._best_duration_s(measurement), elapsed_s / 10), least_s)
            if self._gate_s and count < VERDICT_REPLICATES:
                duration_s = min(duration_s, max(self._enough_for_gate_s(measurement), self.MIN_S))
        left_s = self._limit_s(measurement) / tasks - elapsed_s
        if count >= VERDICT_REPLICATES:
            return Effort(min(duration_s, left_s), is_long=is_long)
        if self._budget_s:  # It goes first to the replicates that an interval needs.
            duration_s = min(duration_s, left_s / (VERDICT_REPLICATES - count) - start_s)
        return Effort(duration_s, is_long=is_long)

    def _variances(self, measurement: Measurement) -> Variances | None:
        sides = measurement.sides()
        pairs = pairs_of(measurement.raw, sides[-1]) if len(sides) > 1 and measurement.raw.of_side(0) else []
        estimate = ratios.mean_log_ratio(pairs) if pairs else None
        return estimate.variances if estimate else None

    def _best_duration_s(self, measurement: Measurement) -> float:
        """Long replicates where the samples are noisy, and many where the processes differ or are cheap to start."""
        assert measurement.sizes
        if len(measurement.raw.replicates) < 2 or not (variances := self._variances(measurement)):
            return 0.0
        within, between = variances
        if not between:
            return math.inf
        return math.sqrt(measurement.start_s * measurement.sizes.round_s * within / between)

    def _enough_for_gate_s(self, measurement: Measurement) -> float:
        """The length at which the fewest replicates would pass unchanged code, as most of a suite is."""
        assert measurement.sizes
        limit, variances = measurement.raw.criteria.limit, self._variances(measurement)
        if not limit or not variances:
            return math.inf
        samples = variances.within * (self.GATE_ERRORS / limit) ** 2
        return samples * measurement.sizes.round_s / VERDICT_REPLICATES

    def is_reached(self, measurement: Measurement, elapsed_s: float) -> bool:
        """Each call that comes as far as the comparisons is a look, which costs some of the error rate."""
        raw = measurement.raw
        is_due = elapsed_s >= measurement.next_look_s and measurement.long_replicate in ("done", "all")
        if len(raw.replicates) < VERDICT_REPLICATES or not is_due:
            return False
        if not measurement.next_look_s and self._short_replicates_mislead(measurement):
            return False
        measurement.next_look_s, raw.stopped_early = elapsed_s * self.LOOK_GROWTH, True
        comparisons = (
            paired.compare_paired(raw, side) for side in measurement.sides()[1:] if 0 in measurement.sides()
        )
        raw.stopped_early = all(self._is_decided(each, raw.criteria.limit, elapsed_s) for each in comparisons)
        raw.looks_before += not raw.stopped_early
        return raw.stopped_early

    def _short_replicates_mislead(self, measurement: Measurement) -> bool:
        """If the long replicate met a cost that the short ones ended before, only long ones count from now on."""
        raw, sides = measurement.raw, measurement.sides()
        if 0 not in sides or measurement.long_replicate != "done":
            return False
        for pairs in (pairs_of(raw, side) for side in sides[1:]):
            order = sorted(range(len(pairs)), key=lambda each: pairs[each].samples)
            shortest = [pairs[each] for each in order[: VERDICT_REPLICATES - 1]]
            is_longer = (
                len(pairs) == len(raw.replicates) and pairs[order[-1]].samples > 2 * shortest[-1].samples
            )
            if is_longer and ratios.is_odd_one_out(pairs[order[-1]], shortest):
                raw.replicates, measurement.long_replicate = [raw.replicates[order[-1]]], "all"
                return True
        return False

    def _is_decided(self, comparison: Comparison, limit: float | None, elapsed_s: float) -> bool:
        if comparison.difference is None:
            return True
        place, ratio = limit is not None and place_of(comparison, limit), comparison.ratio
        is_late = elapsed_s > self.allowance_s * self._tasks
        self._has_failed |= place == "above" and self._plan[0].task.in_suite
        if place == "across":
            # One noisy test would keep a whole suite starting, for an outcome that it can no longer change.
            return self._has_failed and is_late and bool(ratio and ratio.value < 1 + (limit or 0) / 2)
        if not place and comparison.verdict == "unresolved":
            return False
        if place == "below" or is_late:
            return True
        if not ratio or ratio.low is None or ratio.high is None:
            return True
        precise = max(self.PRECISE, self.PRECISE_SHARE * abs(math.log(ratio.value)))
        return math.log(ratio.high / ratio.low) / 2 <= precise

    def may_go_on(self, measurement: Measurement, end_s: float, running: int) -> bool:
        count = len(measurement.raw.replicates) + running
        if count < (1 if self._budget_s else VERDICT_REPLICATES):
            return True
        # A further replicate is not worth starting for only a few samples.
        end_s += min(measurement.start_s, self.MAX_MIN_S) * self._tasks / 2 * (count >= VERDICT_REPLICATES)
        return count < self.MAX_REPLICATES and (
            end_s <= self.allowance_s * self._tasks or end_s <= self._limit_s(measurement)
        )
