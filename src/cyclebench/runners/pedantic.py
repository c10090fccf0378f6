"""Runs pytest's `benchmark.pedantic`. Its code may not bear more calls or a second process, so it gets neither."""

import contextlib
from collections.abc import Iterator

from cyclebench.analysis.raw_samples import Criteria, RawSamples
from cyclebench.model import notices
from cyclebench.runners.process import ProcessRunner
from cyclebench.sampling import passes
from cyclebench.sampling.batch_size import THREAD_SHARE, others_share
from cyclebench.sampling.host import Failure
from cyclebench.sampling.measurement import Measurement
from cyclebench.sampling.plan import Plan, Settings
from cyclebench.sampling.worker_group import BatchSizes, WorkerGroup, finish

MAX_REPLICATES = 8


class PedanticRunner(ProcessRunner):
    def __init__(self, settings: Settings, iterations: int, warm_up_rounds: int, rounds: int) -> None:
        super().__init__(settings)
        self._sizes, self._warm_up_rounds, self._rounds = BatchSizes({0: iterations}), warm_up_rounds, rounds

    def record_plan(self, plan: Plan, criteria: Criteria | None) -> Iterator[RawSamples]:
        """Raises whatever the function, its set-up or its teardown raises."""
        measurement, error = self.scheduler.new_measurement(plan[0]), None
        measurement.raw.events = dict.fromkeys(self.settings.events)
        measurement.raw.more_replicates = "Raise `rounds` to 3, or use benchmark(...)."
        measurement.note(0, notices.PEDANTIC)
        if self.settings.events:
            measurement.note(
                0, notices.cannot_count(self.settings.events, "pedantic() leaves no calls to count them in")
            )
        with contextlib.closing(self.host.start({0: plan[0].sides[0]}, 0, in_caller=True)) as workers:
            try:
                finish(self._sample(WorkerGroup(workers, self.scheduler.rig, 0), measurement), self.host)
            except Failure as failure:
                error = failure.__cause__ or failure
        if error:
            raise error
        yield measurement.raw

    async def _sample(self, group: WorkerGroup, measurement: Measurement) -> None:
        """Never pinned: whether the body runs threads is known only afterwards."""
        await group.load(measurement.task, [0])
        if self._warm_up_rounds:
            await group.sample(self._sizes, self._warm_up_rounds)
        count, raw = min(self._rounds, MAX_REPLICATES), measurement.raw
        for number in range(count):
            rounds = len(range(number, self._rounds, count))
            taken = passes.with_cycles(
                (await group.sample(self._sizes, rounds, counters=self.scheduler.passes.cycles))[0]
            )
            raw.sides[0].threaded |= others_share(taken) > THREAD_SHARE
            group.calibrator.observe(passes.costs(group, measurement, 0, taken.readings).canary)
            await passes.report(group, measurement, 0, taken.readings)
            raw.replicates.append({0: taken.readings})
        raw.calibration = group.calibrator.calibration
