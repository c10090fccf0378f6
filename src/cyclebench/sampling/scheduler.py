"""Runs a plan: starts replicates until each task has its answer or the time is spent."""

import contextlib
import itertools
import random
from collections.abc import Callable, Coroutine, Iterator
from typing import Any

from msgspec.structs import replace

from cyclebench.analysis.benchmarks import VERDICT_REPLICATES
from cyclebench.analysis.raw_samples import Criteria, RawSamples
from cyclebench.counters import allocations, usage
from cyclebench.counters.notices import count_notices
from cyclebench.model import notices
from cyclebench.model.metrics import VALUE
from cyclebench.sampling.calibration import Calibrator
from cyclebench.sampling.host import Host, Workers
from cyclebench.sampling.measurement import Measurement
from cyclebench.sampling.passes import Passes
from cyclebench.sampling.pilot import Known
from cyclebench.sampling.plan import Plan, Settings, Task, blank_side
from cyclebench.sampling.replicate import Job, Replicates
from cyclebench.sampling.same_results import Seen, compare_results
from cyclebench.sampling.stopping.goal import Goal
from cyclebench.sampling.stopping.precision import Precision
from cyclebench.sampling.stopping.profiles import Profiles
from cyclebench.sampling.stopping.repeats import Repeats
from cyclebench.sampling.stopping.trials import Trials
from cyclebench.sampling.stopping.verdicts import Verdicts
from cyclebench.sampling.worker_group import Rig
from cyclebench.stats.intervals import FEWEST_REPLICATES

# With no budget, a gate has the first of these for any one benchmark, and the second for each further one.
GATE_S, GATE_EACH_S = 60.0, 10.0

# After this many plans in a row have waited in vain for an idle core, the machine is taken to stay as it is.
MAX_VAIN_WAITS = 2

Running = dict[Workers, tuple[Job, Coroutine[Any, None, None]]]
"""The replicates that are under way, by the workers that each waits for."""


class Scheduler:
    """The state that the plans of one command share."""

    def __init__(self, host: Host, settings: Settings, on_step: Callable[[str], None] | None = None) -> None:
        """`on_step` is told what is being measured, whenever a worker has answered."""
        self._host, self._settings, self._on_step = host, settings, on_step
        hooked = [event for event in settings.events if event in allocations.EVENTS]
        self.events = host.plan_events(
            [event for event in settings.events if event not in (*hooked, *usage.EVENTS)]
        )
        self.events.scopes.update({name: scope for name, (scope, _) in usage.EVENTS.items()})
        if reason := allocations.why_not_counted():
            self.events.unavailable.update(dict.fromkeys(hooked, reason))
        else:
            self.events.scopes.update(dict.fromkeys(hooked, "user"))
        self._cycles = host.plan_events(["cycles"])
        self.passes = Passes(
            [*self._cycles.passes[0].values()] if self._cycles.passes else [],
            self.events.passes,
            [] if reason else hooked,
        )
        self._rig: Rig | None = None
        self._started = itertools.count()
        self._vain_waits, self._gate_left_s = 0, GATE_S - GATE_EACH_S

    @property
    def rig(self) -> Rig:
        """Made on first use, since it calibrates."""
        self._rig = self._rig or Rig(
            self._host, Calibrator(self._host), self._settings, random.Random(self._settings.seed)
        )
        return self._rig

    def close(self) -> None:
        self._host.close()
        if self._rig:
            self._rig.calibrator.remember()

    def new_measurement(self, task: Task, criteria: Criteria | None = None) -> Measurement:
        raw = RawSamples(
            sides=[blank_side(task, side, bool(self._settings.trials)) for side in range(len(task.sides))],
            size=task.size,
            calibration=self.rig.calibrator.calibration,
            cycles_scope=self._cycles.scopes.get("cycles"),
            events={event: self.events.scopes.get(event) for event in self._settings.events},
            criteria=criteria or Criteria(),
            more_replicates="Raise --trials." if self._settings.trials else "Let the run finish.",
            notices=list(task.notices),
        )
        raw.why_not_counted = self._cycles.unavailable.get("cycles", raw.why_not_counted)
        return Measurement(task, raw, Known("apart" if task.apart else "together"))

    def record(self, plan: Plan, criteria: Criteria | None) -> Iterator[RawSamples]:
        """Each task's recording, as soon as it and those before it are finished."""
        if criteria and plan[0].sides[0].value_unit:
            criteria = replace(criteria, metric=VALUE)
        measurements = [self.new_measurement(task, criteria) for task in plan]
        goal, waiting = self._goal(measurements, criteria), list(measurements)
        replicates = Replicates(self.rig, measurements, goal, self.passes)
        try:
            yield from map(self._recording, self._finished(waiting, goal, replicates))
        except KeyboardInterrupt:
            # A suite's tests advance together, so none is finished much before the rest.
            kept = (each for each in waiting if each.done or (each.task.in_suite and each.replicates))
            yield from map(self._recording, kept)
            raise
        self._gate_left_s -= replicates.elapsed_s
        seen = [
            Seen(each.task, each.raw, each.known.loading == "apart", each.results) for each in measurements
        ]
        compare_results(self.rig, seen, replicates.in_caller)
        in_vain = isinstance(goal, Precision) and all(goal.lingers(each) for each in measurements)
        self._vain_waits = self._vain_waits + 1 if in_vain else 0

    def profile(self, plan: Plan, criteria: Criteria, tasks: int) -> Iterator[RawSamples]:
        """Each task's stacks, from replicates of their own. `tasks` are all that the command profiles."""
        from cyclebench.sampling.attribution import attribute

        measurements, goal = (
            [self.new_measurement(task, criteria) for task in plan],
            Profiles(tasks, self._settings.budget_s),
        )
        replicates = Replicates(self.rig, measurements, goal, Passes([], profile=True))
        # No file is read while another task is being sampled.
        for each in list(self._finished(list(measurements), goal, replicates)):
            for side, noted in attribute(each.task.sides, each.profiled).items():
                each.raw.sides[side].benchmark.notices += noted
            yield each.raw

    def _finished(
        self, waiting: list[Measurement], goal: Goal, replicates: Replicates
    ) -> Iterator[Measurement]:
        """Takes each from `waiting`, in order, when it is done."""
        running = Running()
        with contextlib.closing(replicates), contextlib.ExitStack() as stack:
            while waiting:
                while not waiting[0].done:
                    self._advance(
                        [each for each in waiting if not each.done], goal, replicates, running, stack
                    )
                yield waiting.pop(0)

    def _recording(self, measurement: Measurement) -> RawSamples:
        noted = [*self.events.notices, *count_notices(self.events.unavailable)]
        if measurement.task.is_fixed and self._settings.events:
            measurement.raw.events = dict.fromkeys(self._settings.events)
            noted = [
                notices.cannot_count(self._settings.events, "its suite leaves no calls to count them in")
            ]
        for side in measurement.sides():
            measurement.raw.sides[side].benchmark.notices += noted
        return measurement.raw

    def _goal(self, plan: list[Measurement], criteria: Criteria | None) -> Goal:
        trials, budget_s = self._settings.trials, self._settings.budget_s
        if plan[0].task.is_fixed and not criteria:
            return Repeats(len(plan), budget_s)
        if trials and not plan[0].task.is_fixed:
            return Trials(trials, budget_s, VERDICT_REPLICATES if criteria else FEWEST_REPLICATES)
        if not criteria:
            return Precision(plan, budget_s, self._vain_waits < MAX_VAIN_WAITS)
        # What the decided benchmarks leave of their time goes to the undecided ones.
        self._gate_left_s += GATE_EACH_S * len(plan)
        gate_s = min(max(self._gate_left_s, GATE_EACH_S), GATE_S * len(plan))
        return Verdicts(plan, budget_s, None if criteria.limit is None else gate_s)

    def _advance(
        self,
        waiting: list[Measurement],
        goal: Goal,
        replicates: Replicates,
        running: Running,
        stack: contextlib.ExitStack,
    ) -> None:
        """Start a replicate if one is wanted and a CPU is free. Otherwise take the next step of one that is running."""
        wanted = []
        if len(running) < replicates.overlap.jobs:
            end_s = replicates.elapsed_s + replicates.least_cost_s(waiting)
            wanted = [each for each in waiting if each.sides() and goal.may_go_on(each, end_s, len(running))]
        if wanted:
            cpus = replicates.overlap.cpus if replicates.overlap.jobs > 1 else self._host.machine.cpus
            free = [cpu for cpu in cpus if all(job.cpu != cpu for job, _ in running.values())]
            job = Job(free[next(self._started) % len(free)], is_alone=not running)
            for other, _ in running.values():
                other.is_alone = False
            steps = stack.enter_context(contextlib.closing(replicates.take(wanted, job)))
        elif running:
            job, steps = running.pop(self._host.wait(list(running)))
        else:
            for each in waiting:
                each.done = True
            return
        if self._on_step:
            self._on_step(waiting[0].task.sides[-1].name)
        try:
            running[steps.send(None)] = job, steps
        except StopIteration:
            for each in waiting:
                each.raw.calibration = self.rig.calibrator.calibration
                if not each.sides():
                    each.done = True
                elif each.replicates and not replicates.overlap.is_in_doubt:
                    each.record(goal.look(each, replicates.elapsed_s))
