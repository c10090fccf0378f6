"""Takes a plan's replicates: starts their workers, and has them load and sample each task."""

from dataclasses import dataclass, field

from cyclebench.analysis.raw_samples import Readings
from cyclebench.analysis.select import clean_samples, is_judged_by_canary
from cyclebench.model import notices
from cyclebench.sampling import fixed, input_policy, passes, profile_pass, survey, usage
from cyclebench.sampling.failures import blame
from cyclebench.sampling.host import Failure
from cyclebench.sampling.measurement import Measurement
from cyclebench.sampling.overlap import Overlap
from cyclebench.sampling.stopping.goal import Effort, Goal
from cyclebench.sampling.stopping.precision import Precision
from cyclebench.sampling.worker_group import LOCK_PATIENCE_S, Rig, Taken, WorkerGroup, joined
from cyclebench.switches import debug
from cyclebench.worker.messages import Reported

MAX_IDLE_BYTES = 128 << 20
QUIET_S, MAX_WATCHED_ROUND_S = 0.25, 0.1


@dataclass
class Job:
    """A replicate that is under way."""

    cpu: int
    is_alone: bool
    layout: int = 0
    group: WorkerGroup | None = None
    tasks: int = 1
    shared_start_s: float = 0.0
    """Each task's share of the time that a suite took to start."""

    async def finish(self) -> None:
        if self.group:
            await self.group.quit()
        self.end_workers()

    def end_workers(self) -> None:
        group, self.group = self.group, None
        if group:
            group.workers.close()


@dataclass
class _Visit:
    """A job's work on one task."""

    measurement: Measurement
    is_last: bool
    start_s: float
    sampling_s: float = 0.0
    effort: Effort | None = None
    taken: dict[int, Taken] = field(default_factory=dict)
    reports: list[Reported] = field(default_factory=list)


class Replicates:
    def __init__(self, rig: Rig, plan: list[Measurement], goal: Goal, counted: passes.Passes) -> None:
        self._rig, self._host, self._plan, self._goal, self._passes = rig, rig.host, plan, goal, counted
        self._start_s, targets = self._host.now_s(), plan[0].task.sides
        is_live = any(each.provider.is_live for each in targets)
        why_in_caller = rig.settings.why_not_fork or self._host.why_not_fork() if is_live else None
        self._in_caller, self._series = bool(why_in_caller), object()
        is_serial = rig.settings.trials or self._in_caller or plan[0].task.is_fixed
        jobs = (
            1
            if is_serial
            else rig.settings.jobs
            or (1 if plan[0].task.in_suite or any(each.provider.launches for each in targets) else None)
        )
        self.overlap = Overlap(self._host.machine, jobs, len(targets))
        self._retrying: list[tuple[WorkerGroup, dict[int, Readings]]] = []
        """Those that sampled on a shared core. Kept alive to retry, because quiet periods are shorter than start-up."""
        for each in plan:
            for side, target in enumerate(each.task.sides):
                if why_in_caller:
                    each.note(side, notices.in_caller(why_in_caller))
                elif self._host.machine.fixed_hash_seed and target.provider.interpreted and not is_live:
                    each.note(side, notices.FIXED_HASH_SEED)

    @property
    def elapsed_s(self) -> float:
        return self._host.now_s() - self._start_s

    def close(self) -> None:
        while self._retrying:
            self._retrying.pop()[0].workers.close()

    def _will_retry(self) -> bool:
        return bool(self._retrying) and len(self._plan[0].raw.replicates) >= Precision.WANTED

    def least_cost_s(self, wanted: list[Measurement]) -> float:
        starts = not self._will_retry()
        return sum(each.start_s * starts + each.sizes.round_s for each in wanted if each.sizes)

    async def take(self, wanted: list[Measurement], job: Job) -> None:
        """Give each task one more replicate. They share their workers for as long as those live."""
        job.layout, job.tasks = self._rig.random.getrandbits(48) | 1 << 48, len(wanted)
        try:
            for measurement in wanted:
                if measurement.sides() and not measurement.done:
                    await self._attempt(
                        _Visit(measurement, measurement is wanted[-1], self._host.now_s()), job
                    )
            await job.finish()
        finally:
            job.end_workers()

    async def _attempt(self, visit: _Visit, job: Job) -> None:
        try:
            await (self._retry(visit.measurement, job) if self._will_retry() else self._visit(visit, job))
        except Failure as failure:
            debug(f"side {failure.side} failed: {failure}")
            job.end_workers()
            if visit.measurement.long_replicate == "running":
                visit.measurement.long_replicate = "wanted"
            if input_policy.excuse(failure, visit.measurement):
                return
            if failure.while_loading and not job.is_alone:
                self.overlap.forbid()  # It may only have met another replicate.
            else:
                blame(failure, visit.measurement, self._plan, not self._in_caller)

    async def _visit(self, visit: _Visit, job: Job) -> None:
        measurement = visit.measurement
        replicates, sides = measurement.raw.replicates, measurement.sides()
        apart = [[side] for side in self._rig.random.sample(sides, len(sides))]
        for part in apart if measurement.loading == "apart" else [sides]:
            group = await self._load(visit, job, part)
            if replicates is not measurement.raw.replicates or sides != measurement.sides():
                await group.unload()
                return  # The task has started again, or lost a side.
            await (self._sample_fixed if measurement.task.is_fixed else self._sample)(visit, group)
            await group.unload()
        start_s = max(self._host.now_s() - visit.start_s - visit.sampling_s, 0)
        measurement.start_s = (measurement.start_s + start_s) / 2
        is_wanted = replicates is measurement.raw.replicates and not measurement.done
        if is_wanted and (fixed if measurement.task.is_fixed else survey).confirm(measurement, visit.taken):
            self._add(visit, job)

    async def _load(self, visit: _Visit, job: Job, sides: list[int]) -> WorkerGroup:
        measurement, task = visit.measurement, visit.measurement.task
        may_clash = measurement.loading == "together" and not measurement.raw.replicates
        patience_s, start_s = LOCK_PATIENCE_S if may_clash else None, self._host.now_s()
        if not job.group or set(job.group.loaded) != set(sides):
            await job.finish()
            ahead = len(task.sides) == 1 and self.overlap.is_serial and not task.in_suite
            workers = self._host.start(
                {side: task.sides[side] for side in sides}, job.layout, self._in_caller, ahead, self._series
            )
            job.group, start_s = WorkerGroup(workers, self._rig, job.cpu), self._host.now_s()
            self._start_s -= workers.earlier_s
            visit.start_s -= workers.earlier_s
            await job.group.start_suites(task, sides, patience_s)
            if task.in_suite and measurement.loading != "apart":
                job.shared_start_s = (self._host.now_s() - start_s) / job.tasks
                visit.start_s += job.shared_start_s * job.tasks
        visit.start_s -= job.shared_start_s
        needs_quiet = not measurement.sizes or (len(sides) > 1 and not measurement.sizes.held)
        await job.group.load(task, sides, QUIET_S * needs_quiet, patience_s)
        if measurement.waited_to_load and self._host.now_s() - start_s > LOCK_PATIENCE_S:
            measurement.load_again("patiently")  # It is as slow alone.
        await input_policy.apply(job.group, measurement)
        return job.group

    async def _sample_fixed(self, visit: _Visit, group: WorkerGroup) -> None:
        """Every replicate makes the same calls, so each is as long as any can be, and all its time is its cost."""
        taken = await fixed.take_fixed(group, visit.measurement, self._passes)
        visit.taken, visit.effort = visit.taken | taken, Effort(0.0, is_long=True)
        for side, each in taken.items():
            visit.reports.append(await passes.report(group, visit.measurement, side, each.readings))

    async def _sample(self, visit: _Visit, group: WorkerGroup) -> None:
        measurement, loaded_s, allowance_s = visit.measurement, self._host.now_s(), self._goal.allowance_s
        if is_new := any(side not in measurement.surveys for side in group.loaded):
            measurement.start_s = loaded_s - visit.start_s
            await survey.survey_loaded(group, measurement, allowance_s, self._passes.cycles)
        assert measurement.sizes
        sizes = measurement.sizes._replace(
            loops={side: measurement.sizes.loops[side] for side in group.loaded}
        )
        if sizes.held or measurement.loading == "apart":
            self.overlap.forbid()
        if not sizes.held:
            group.pin()
        effort = visit.effort = visit.effort or self._goal.effort(measurement, self.elapsed_s)
        if self._passes.profile:
            taken = await profile_pass.take_profile(group, measurement, sizes, effort.duration_s)
        elif (
            is_new
            and not effort.trials
            and max(sizes.loops.values()) == 1
            and sizes.round_s > allowance_s / 4
        ):
            # Too slow to call again: the survey's calls are its samples.
            taken = {side: passes.with_cycles(measurement.surveys[side].last) for side in group.loaded}
        else:
            taken = await passes.take_samples(group, measurement, sizes, effort, self._passes)
        visit.taken |= taken
        usage.add_usage(measurement, group.loaded, taken)
        await passes.count_events(
            group, measurement, sizes, {side: each.readings for side, each in taken.items()}, self._passes
        )
        warm_up_s = max(each.warm_up_s for each in group.loaded.values())
        if warm_up_s and passes.needs_warm_up(measurement, sizes):
            # A warm-up is at least one round, with its set-up.
            warm_up_s = max(warm_up_s, passes.set_up_s(measurement, sizes))
        visit.sampling_s += self._host.now_s() - loaded_s - warm_up_s
        # Watching slows a worker for good, so it comes after its last sample.
        is_checked = measurement.task.check and sizes.round_s < MAX_WATCHED_ROUND_S
        is_watched = visit.is_last and (self.overlap.needs_watching or is_checked)
        for side, each in taken.items():
            loops = sizes.loops[side] if is_watched else 0
            visit.reports.append(await passes.report(group, measurement, side, each.readings, loops))

    def _add(self, visit: _Visit, job: Job) -> None:
        measurement, raw, goal = visit.measurement, visit.measurement.raw, self._goal
        assert measurement.sizes and visit.effort
        replicate = {side: visit.taken[side].readings for side in sorted(visit.taken)}
        raw.replicates.append(replicate)
        if visit.effort.is_long:
            measurement.long_replicate = "done"
        if self._rig.settings.budget_s:
            raw.replicate_s = (
                measurement.start_s + measurement.sizes.round_s + 1.5 * min(measurement.start_s, 0.25)
            )
        if measurement.task.in_suite and any(each.holds_resources for each in visit.reports):
            self.overlap.forbid()
        if visit.is_last:
            self.overlap.add(raw, replicate, visit.reports, job.is_alone)
        if self.overlap.disagrees:
            debug("replicates cost more side by side, so they run one at a time")
            self.overlap.forbid()
            for each in (each for each in self._plan if not each.done):
                each.start_again()
        # In a sweep, one worker's pass over the sizes would use up an idle core anyway.
        if (
            isinstance(goal, Precision)
            and len(self._plan) == 1
            and self.overlap.is_serial
            and not self._in_caller
            and not measurement.task.in_suite
        ):
            (reported,) = visit.reports
            goal.can_retry = not reported.holds_resources and (reported.resident_bytes or 0) < MAX_IDLE_BYTES
            if goal.can_retry and goal.waits_for_core(measurement):
                self._keep_if_shared(measurement, job, replicate)

    def _keep_if_shared(self, measurement: Measurement, job: Job, replicate: dict[int, Readings]) -> None:
        assert job.group
        costs, limit = (
            passes.costs(job.group, measurement, 0, replicate[0]),
            self._rig.calibrator.calibration.clean_limit,
        )
        if is_judged_by_canary([costs]) and not clean_samples(costs, limit):
            self._retrying.append((job.group, replicate))
            job.group = None

    async def _retry(self, measurement: Measurement, job: Job) -> None:
        """More samples from the worker that has been idle longest."""
        assert measurement.sizes
        job.group, replicate = self._retrying.pop(0)
        effort = self._goal.effort(measurement, self.elapsed_s)
        taken = await passes.take_samples(job.group, measurement, measurement.sizes, effort, self._passes)
        replicate[0] = joined(replicate[0], taken[0].readings)
        await passes.report(job.group, measurement, 0, replicate[0])
        self._keep_if_shared(measurement, job, replicate)
