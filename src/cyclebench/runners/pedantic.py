"""Runs `benchmark.pedantic` in the test's own process, since its code may not bear more calls or a second process."""

import contextlib
from collections.abc import Iterator

from cyclebench.analysis.raw_samples import Criteria, RawSamples
from cyclebench.model import notices
from cyclebench.runners.process import ProcessRunner
from cyclebench.sampling import passes
from cyclebench.sampling.batch_size import is_threaded
from cyclebench.sampling.fixed import take_fixed
from cyclebench.sampling.host import Failure
from cyclebench.sampling.measurement import Measurement
from cyclebench.sampling.pilot import Pilot
from cyclebench.sampling.plan import Plan, Settings
from cyclebench.sampling.worker_group import BatchSizes, WorkerGroup, finish

MAX_REPLICATES = 8


class PedanticRunner(ProcessRunner):
    def __init__(self, settings: Settings, iterations: int, warm_up_rounds: int, rounds: int) -> None:
        super().__init__(settings)
        self._counts = iterations, warm_up_rounds, rounds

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
        """The test's rounds are made only once, so each replicate takes a share of them."""
        task, raw = measurement.task, measurement.raw
        iterations, untimed, rounds = self._counts
        await group.load(task, [0])
        # It is held, which is to say never pinned, since whether the body runs threads is known only afterwards.
        measurement.begin(Pilot(BatchSizes({0: iterations}, held=True)))
        count = min(rounds, MAX_REPLICATES)
        for number in range(count):
            share = iterations, 0 if number else untimed, len(range(number, rounds, count))
            measurement.task = task._replace(sides=[task.sides[0]._replace(rounds=share)])
            taken = (await take_fixed(group, measurement, self.scheduler.passes))[0]
            raw.sides[0].threaded |= is_threaded(taken)
            await passes.report(group, measurement, 0, taken.readings)
            raw.replicates.append({0: taken.readings})
        raw.calibration = group.calibrator.calibration
