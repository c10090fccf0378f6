"""Samples a benchmark whose suite says what to call: pytest's `pedantic` rounds, or one of asv's numbers."""

from cyclebench.analysis.raw_samples import Readings
from cyclebench.sampling import passes, profile_pass
from cyclebench.sampling.batch_size import is_threaded, others_share
from cyclebench.sampling.measurement import Measurement
from cyclebench.sampling.survey import HELD_SHARE
from cyclebench.sampling.worker_group import BatchSizes, Taken, WorkerGroup
from cyclebench.stats.location import mean


async def take_fixed(
    group: WorkerGroup, measurement: Measurement, counted: passes.Passes
) -> dict[int, Taken]:
    """No call is made beyond those that the test names, so there is no survey, warm-up or pass for events."""
    targets, held = measurement.task.sides, bool(measurement.sizes and measurement.sizes.held)
    if targets[0].value_unit:
        measurement.sizes = BatchSizes({})
        return {
            side: Taken(Readings(calls=1, value=each.value), [], 0, False)
            for side, each in group.loaded.items()
        }
    round_s = measurement.sizes.round_s if measurement.sizes else 0.0
    named = min((each.rounds for each in targets if each.rounds), key=lambda rounds: rounds[2])
    counts = {side: targets[side].rounds or named for side in group.loaded}
    sizes = measurement.sizes = BatchSizes({side: each[0] for side, each in counts.items()}, held=held)
    if not held:
        group.pin()
    for side, (calls, untimed, _) in counts.items():
        if untimed:
            await group.sample(BatchSizes({side: calls}), untimed)
    if counted.profile:
        taken = await profile_pass.take_rounds(group, measurement, sizes._replace(round_s=round_s), named[2])
    else:
        taken = await group.sample(sizes, named[2], stir_turns=int(len(targets) > 1), counters=counted.cycles)
    for side, each in taken.items():
        group.calibrator.observe(
            passes.costs(group, measurement, side, passes.with_cycles(each).readings).canary
        )
    round_ticks = sum(mean(each.readings.ticks) for each in taken.values())
    measurement.sizes = sizes._replace(round_s=round_ticks / group.calibrator.hz)
    return taken


def confirm(measurement: Measurement, taken: dict[int, Taken]) -> bool:
    """Whether these samples stand. If they show threads, the task starts again, unpinned."""
    assert measurement.sizes
    is_shared = any(each.has_children or others_share(each) > HELD_SHARE for each in taken.values())
    if measurement.sizes.held or not is_shared:
        return True
    for side, each in taken.items():
        measurement.raw.sides[side].threaded = is_threaded(each)
    measurement.sizes = measurement.sizes._replace(held=True)
    measurement.start_again()
    return False
