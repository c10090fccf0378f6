"""Samples a benchmark whose suite says what to call: pytest's `pedantic` rounds, or one of asv's numbers."""

from cyclebench.analysis.raw_samples import Readings
from cyclebench.sampling import passes, profile_pass
from cyclebench.sampling.measurement import Measurement
from cyclebench.sampling.pilot import Pilot
from cyclebench.sampling.plan import Task
from cyclebench.sampling.worker_group import BatchSizes, Taken, WorkerGroup


def _rounds(task: Task) -> tuple[int, int, int]:
    """The calls in a round, the untimed rounds and the timed rounds of the side that has the fewest timed ones."""
    return min((each.rounds for each in task.sides if each.rounds), key=lambda rounds: rounds[2])


def pilot_of(measurement: Measurement) -> Pilot:
    """No call may be made beyond those that the test names, so nothing is surveyed."""
    task, threaded = measurement.task, measurement.known.threaded
    if task.sides[0].value_unit:
        return Pilot(BatchSizes({}))
    loops = {side: (task.sides[side].rounds or _rounds(task))[0] for side in measurement.sides()}
    return Pilot(BatchSizes(loops, held=bool(threaded)), threaded=frozenset(filter(threaded.get, threaded)))


async def take_fixed(
    group: WorkerGroup, measurement: Measurement, counted: passes.Passes
) -> dict[int, Taken]:
    """The test's own rounds, with no warm-up of ours and no pass for events."""
    task = measurement.task
    if task.sides[0].value_unit:
        return {
            side: Taken(Readings(calls=1, value=each.value), [], 0, False)
            for side, each in group.loaded.items()
        }
    sizes = measurement.sizes.only(group.loaded)
    # The first replicate is never pinned. A pool that is sized by the CPUs that it may use would start no threads,
    # and nothing would then show that it must not be pinned.
    if measurement.replicates and not sizes.held:
        group.pin()
    for side, calls in sizes.loops.items():
        if untimed := (task.sides[side].rounds or _rounds(task))[1]:
            await group.sample(BatchSizes({side: calls}), untimed)
    rounds = _rounds(task)[2]
    if counted.profile:
        taken = await profile_pass.take_rounds(group, measurement, sizes, rounds)
    else:
        stir_turns = int(len(task.sides) > 1)
        taken = await group.sample(
            sizes._replace(round_s=0.0), rounds, stir_turns=stir_turns, counters=counted.cycles
        )
    for side, each in taken.items():
        passes.observe(group, measurement, side, passes.with_cycles(each).readings)
    return taken
