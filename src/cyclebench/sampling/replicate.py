"""Takes a plan's replicates: starts their workers, has them load and sample each task, and deals with what goes wrong."""

from dataclasses import dataclass

from cyclebench.analysis.raw_samples import Readings
from cyclebench.analysis.select import clean_samples, is_judged_by_canary
from cyclebench.model import notices
from cyclebench.sampling import batch_size, passes
from cyclebench.sampling.host import Failure
from cyclebench.sampling.measurement import Measurement
from cyclebench.sampling.overlap import Overlap
from cyclebench.sampling.plan import SMALLER_TIMED_OUT
from cyclebench.sampling.stopping import Effort, Goal, Precision
from cyclebench.sampling.worker_group import LOCK_PATIENCE_S, Rig, Taken, WorkerGroup, joined
from cyclebench.stats.location import mean, median
from cyclebench.switches import debug
from cyclebench.text import clean_text
from cyclebench.worker.messages import Reported

MAX_IDLE_BYTES = 128 << 20
QUIET_S, MAX_WATCHED_ROUND_S = 0.25, 0.1

# Sides are held between turns once the threads of one take this share of its time.
HELD_SHARE = 0.02
SHORT_BATCH_SHARE = 1 / 8


@dataclass
class Job:
    """A replicate that is under way."""

    cpu: int
    is_alone: bool
    layout: int = 0
    group: WorkerGroup | None = None

    def end_workers(self) -> None:
        group, self.group = self.group, None
        if group:
            group.workers.close()


class Replicates:
    def __init__(self, rig: Rig, plan: list[Measurement], goal: Goal, counted: passes.Passes) -> None:
        self._rig, self._host, self._plan, self._goal, self._passes = rig, rig.host, plan, goal, counted
        self._start_s = self._host.now_s()
        targets = plan[0].task.sides
        self._target_ns = batch_size.batch_ns(rig.calibrator.calibration, len(targets) > 1)
        is_live = any(each.provider.is_live for each in targets)
        self._why_in_caller = self._host.why_not_fork() if is_live else None
        self.overlap = Overlap(
            self._host.machine,
            1 if rig.settings.trials or self._why_in_caller else rig.settings.jobs,
            len(targets),
        )
        if any(each.task.apart for each in plan):
            self.overlap.forbid()
        self._retrying: list[tuple[WorkerGroup, dict[int, Readings]]] = []
        """Those that sampled on a shared core. Kept alive to retry, because quiet periods are shorter than start-up."""
        for each in plan:
            for side, target in enumerate(each.task.sides):
                if self._why_in_caller:
                    each.note(side, notices.in_caller(self._why_in_caller))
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
        return sum(
            each.start_s * (not self._will_retry()) + each.sizes.round_s for each in wanted if each.sizes
        )

    async def take(self, wanted: list[Measurement], job: Job) -> None:
        """Give each task one more replicate. They share their workers for as long as those live."""
        job.layout = self._rig.random.getrandbits(48) | 1 << 48
        try:
            for measurement in wanted:
                while measurement.sides() and not measurement.done:
                    try:
                        await (
                            self._retry(measurement, job)
                            if self._will_retry()
                            else self._visit(measurement, job, measurement is wanted[-1])
                        )
                        break
                    except Failure as failure:
                        job.end_workers()
                        self._blame(failure, measurement, job)
        finally:
            job.end_workers()

    async def _visit(self, measurement: Measurement, job: Job, is_last: bool) -> None:
        replicates, sides, start_s = measurement.raw.replicates, measurement.sides(), self._host.now_s()
        parts = (
            [[side] for side in self._rig.random.sample(sides, len(sides))]
            if measurement.loading == "apart"
            else [sides]
        )
        taken: dict[int, Taken] = {}
        reports: list[Reported] = []
        effort, is_long, sampling_s = None, False, 0.0
        for part in parts:
            group, earlier_s = await self._load(measurement, job, part)
            start_s -= earlier_s
            loaded_s, is_new = self._host.now_s(), any(side not in measurement.surveys for side in part)
            if is_new:
                measurement.start_s = loaded_s - start_s
                await self._survey(group, measurement, part)
            assert measurement.sizes
            sizes = measurement.sizes._replace(loops={side: measurement.sizes.loops[side] for side in part})
            if not sizes.held:
                group.pin()
            if effort is None:
                was_wanted, effort = (
                    measurement.long_replicate == "wanted",
                    self._goal.effort(measurement, self.elapsed_s),
                )
                is_long = was_wanted and measurement.long_replicate == "running"
            if (
                is_new
                and not effort.trials
                and max(sizes.loops.values()) == 1
                and sizes.round_s > self._goal.allowance_s / 4
            ):
                # Too slow to call again: the survey's calls are its samples.
                own = {side: passes.with_cycles(measurement.surveys[side].last) for side in part}
            else:
                own = await passes.take_samples(group, measurement, sizes, effort, self._passes)
            readings = {side: each.readings for side, each in own.items()}
            await passes.count_events(group, measurement, sizes, readings, self._passes)
            sampling_s += (
                self._host.now_s() - loaded_s - max(each.warm_up_s for each in group.loaded.values())
            )
            # Watching slows a worker for good, so it comes after its last sample.
            watched = is_last and (
                self.overlap.needs_watching
                or (measurement.task.check and sizes.round_s < MAX_WATCHED_ROUND_S)
            )
            reports += [
                await passes.report(
                    group, measurement, side, readings[side], sizes.loops[side] if watched else 0
                )
                for side in part
            ]
            taken |= own
        measurement.start_s = (measurement.start_s + max(self._host.now_s() - start_s - sampling_s, 0)) / 2
        if (
            replicates is measurement.raw.replicates
            and not measurement.done
            and self._is_sound(measurement, taken)
        ):
            measurement.long_replicate = "done" if is_long else measurement.long_replicate
            self._add(
                measurement,
                job,
                dict(sorted((side, each.readings) for side, each in taken.items())),
                reports,
                is_last,
            )

    async def _load(self, measurement: Measurement, job: Job, sides: list[int]) -> tuple[WorkerGroup, float]:
        """The job's workers with these sides loaded, and the time that they had taken before the job began."""
        earlier_s, task = 0.0, measurement.task
        if not job.group or set(job.group.loaded) != set(sides):
            job.end_workers()
            ahead = len(task.sides) == 1 and self.overlap.is_serial
            workers = self._host.start(
                {side: task.sides[side] for side in sides}, job.layout, bool(self._why_in_caller), ahead
            )
            job.group, earlier_s = WorkerGroup(workers, self._rig, job.cpu), workers.earlier_s
            self._start_s -= earlier_s
        needs_quiet = not measurement.sizes or (len(sides) > 1 and not measurement.sizes.held)
        may_clash = measurement.loading == "together" and not measurement.raw.replicates
        start_s = self._host.now_s()
        await job.group.load(task, sides, QUIET_S * needs_quiet, LOCK_PATIENCE_S if may_clash else None)
        if (
            measurement.clash
            and measurement.clash.timed_out
            and measurement.clash.while_loading
            and self._host.now_s() - start_s > LOCK_PATIENCE_S
        ):
            measurement.loading, measurement.clash = "patiently", None
            measurement.start_again()
        return job.group, earlier_s

    async def _survey(self, group: WorkerGroup, measurement: Measurement, sides: list[int]) -> None:
        for side in sides:
            found = await batch_size.survey(
                group, side, self._target_ns, self._goal.allowance_s, self._passes.cycles
            )
            measurement.surveys[side], measurement.raw.sides[side].threaded = found, found.threaded
        surveys = measurement.surveys.values()
        self._resize(
            measurement, any(each.threaded or (each.last.has_children and len(sides) > 1) for each in surveys)
        )
        assert measurement.sizes
        is_affordable = 2 * batch_size.COLD_ROUNDS * measurement.sizes.round_s < self._goal.allowance_s / 16
        if len(sides) > 1 and is_affordable and not measurement.sizes.held and not self._why_in_caller:
            group.pin()
            measurement.sizes = await batch_size.with_rewarming(group, measurement.sizes, measurement.surveys)
        debug(f"{measurement.sizes}")

    def _resize(self, measurement: Measurement, held: bool) -> None:
        surveys = {side: each for side, each in measurement.surveys.items() if side in measurement.sides()}
        measurement.sizes = batch_size.batch_sizes(surveys, self._target_ns, held, measurement.raw.latency)
        if held:
            self.overlap.forbid()

    def _is_sound(self, measurement: Measurement, taken: dict[int, Taken]) -> bool:
        """A survey is brief. If the samples show threads or a far lower cost that it missed, the task starts again."""
        assert measurement.sizes
        sizes, held, round_ticks, is_sound = measurement.sizes, measurement.sizes.held, 0.0, True
        for side, each in taken.items():
            found, readings, loops = measurement.surveys[side], each.readings, sizes.loops.get(side, 1)
            batch_ns = median(readings.ticks[-64:]) * measurement.raw.calibration.ns_per_tick
            if (
                batch_ns < SHORT_BATCH_SHARE * min(self._target_ns, found.loop_ns * loops)
                and not measurement.raw.latency
            ):
                measurement.surveys[side], is_sound = found._replace(loop_ns=max(batch_ns, 1) / loops), False
            if (
                not sizes.held
                and len(taken) > 1
                and (batch_size.others_share(each) > HELD_SHARE or each.has_children)
            ):
                measurement.raw.sides[side].threaded, held = (
                    batch_size.others_share(each) > batch_size.THREAD_SHARE,
                    True,
                )
            round_ticks += mean(readings.ticks) * (1 + sizes.rewarm_loops.get(side, 0) / loops / 2)
            round_ticks += (
                mean(readings.overhead_ticks) + mean(readings.empty_ticks or [0]) + mean(readings.spin_ticks)
            )
        if is_sound and held == sizes.held:
            setup_s = sum(
                measurement.surveys[side].setup_ns * loops / 1e9 + batch_size.SAMPLE_OVERHEAD_S
                for side, loops in sizes.loops.items()
            )
            round_s = round_ticks / measurement.raw.calibration.hz + setup_s
            measurement.sizes = sizes if measurement.raw.latency else sizes._replace(round_s=round_s)
            return True
        self._resize(measurement, held)
        measurement.start_again()
        return False

    def _add(
        self,
        measurement: Measurement,
        job: Job,
        replicate: dict[int, Readings],
        reports: list[Reported],
        is_last: bool,
    ) -> None:
        raw, goal = measurement.raw, self._goal
        assert measurement.sizes and job.group
        raw.replicates.append(replicate)
        if not self._rig.settings.trials or self._rig.settings.budget_s:
            raw.replicate_s = (
                measurement.start_s + measurement.sizes.round_s + 1.5 * min(measurement.start_s, 0.25)
            )
        if measurement.clash and len(raw.replicates) == 1:
            cause = (
                "one waited for the other"
                if measurement.clash.timed_out
                else clean_text(measurement.clash.raised.cause)
            )
            raw.notices = [*measurement.task.notices, notices.one_after_the_other(cause)]
        if is_last and self.overlap.needs_watching:
            self.overlap.clear(reports)
        if is_last and not self.overlap.is_serial:
            self.overlap.add(raw, replicate, job.is_alone)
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
            and not self._why_in_caller
        ):
            goal.can_retry = (
                not reports[0].holds_resources and (reports[0].resident_bytes or 0) < MAX_IDLE_BYTES
            )
            if goal.can_retry and goal.waits_for_core(measurement):
                self._keep_if_shared(measurement, job, replicate)

    def _keep_if_shared(self, measurement: Measurement, job: Job, replicate: dict[int, Readings]) -> None:
        assert job.group
        costs = passes.costs(job.group, measurement, 0, replicate[0])
        if is_judged_by_canary([costs]) and not clean_samples(
            costs, self._rig.calibrator.calibration.clean_limit
        ):
            self._retrying.append((job.group, replicate))
            job.group = None

    async def _retry(self, measurement: Measurement, job: Job) -> None:
        """More samples from the worker that has been idle longest."""
        assert measurement.sizes
        job.group, replicate = self._retrying.pop(0)
        effort: Effort = self._goal.effort(measurement, self.elapsed_s)
        taken = await passes.take_samples(job.group, measurement, measurement.sizes, effort, self._passes)
        replicate[0] = joined(replicate[0], taken[0].readings)
        await passes.report(job.group, measurement, 0, replicate[0])
        self._keep_if_shared(measurement, job, replicate)

    def _blame(self, failure: Failure, measurement: Measurement, job: Job) -> None:
        """Fail the side, unless it may only have met another side or another replicate, as at a lock or a port."""
        debug(f"side {failure.side} failed: {failure}")
        error, sides, is_first = failure.text(), measurement.sides(), not measurement.raw.replicates
        measurement.long_replicate = (
            "wanted" if measurement.long_replicate == "running" else measurement.long_replicate
        )
        may_have_clashed = failure.while_others_wait or (
            failure.while_loading and is_first and len(sides) > 1
        )
        if failure.while_loading and not job.is_alone:
            self.overlap.forbid()
            job.is_alone = True
        elif may_have_clashed and measurement.loading != "apart" and not self._why_in_caller:
            measurement.loading, measurement.clash = "apart", failure
            measurement.start_again()
            self.overlap.forbid()
        else:
            side = failure.side or 0
            measurement.fail(side, error)
            if is_first and measurement.clash:
                measurement.loading, measurement.clash = "together", None
                measurement.surveys, measurement.sizes = {}, None
            # Each larger size would cost another timeout.
            for later in self._plan if failure.timed_out else ():
                if later.task.sides[side] is measurement.task.sides[side] and (later.task.size or 0) > (
                    measurement.task.size or 0
                ):
                    later.fail(side, SMALLER_TIMED_OUT)
