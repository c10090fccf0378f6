"""Sets a task's batch sizes from a brief survey, and corrects them if the samples show that it was wrong."""

from collections.abc import Mapping, Sequence

from cyclebench.counters.spec import Spec
from cyclebench.sampling import batch_size
from cyclebench.sampling.measurement import Measurement
from cyclebench.sampling.worker_group import Taken, WorkerGroup
from cyclebench.stats.location import mean, median
from cyclebench.switches import debug

# Sides are held between turns once the threads of one take this share of its time.
HELD_SHARE = 0.02
SHORT_BATCH_SHARE = 1 / 8


def _target_ns(measurement: Measurement) -> float:
    return batch_size.batch_ns(measurement.raw.calibration, len(measurement.task.sides) > 1)


def _resize(measurement: Measurement, held: bool) -> None:
    surveys = {side: each for side, each in measurement.surveys.items() if side in measurement.sides()}
    measurement.sizes = batch_size.batch_sizes(
        surveys, _target_ns(measurement), held, measurement.raw.latency
    )


async def survey_loaded(
    group: WorkerGroup, measurement: Measurement, allowance_s: float, counters: Sequence[Spec]
) -> None:
    surveys, take_turns = measurement.surveys, len(group.loaded) > 1
    for side in group.loaded:
        surveys[side] = await batch_size.survey(group, side, _target_ns(measurement), allowance_s, counters)
        measurement.raw.sides[side].threaded = surveys[side].threaded
    held = any(each.threaded or (take_turns and each.last.has_children) for each in surveys.values())
    _resize(measurement, held)
    assert measurement.sizes
    is_affordable = 2 * batch_size.COLD_ROUNDS * measurement.sizes.round_s < allowance_s / 16
    if take_turns and is_affordable and not held and not group.workers.in_caller:
        group.pin()
        measurement.sizes = await batch_size.with_rewarming(group, measurement.sizes, surveys)
    debug(f"{measurement.sizes}")


def confirm(measurement: Measurement, taken: Mapping[int, Taken]) -> bool:
    """Whether these samples stand. If they show threads or a far lower cost than the survey did, the task starts again."""
    assert measurement.sizes
    sizes, raw = measurement.sizes, measurement.raw
    held, is_too_short = sizes.held, False
    for side, loops in sizes.loops.items():
        found, share = measurement.surveys[side], batch_size.others_share(taken[side])
        batch_ns = median(taken[side].readings.ticks[-64:]) * raw.calibration.ns_per_tick
        if not raw.latency and batch_ns < SHORT_BATCH_SHARE * min(
            _target_ns(measurement), found.loop_ns * loops
        ):
            measurement.surveys[side], is_too_short = found._replace(loop_ns=max(batch_ns, 1) / loops), True
        if not sizes.held and len(taken) > 1 and (share > HELD_SHARE or taken[side].has_children):
            raw.sides[side].threaded, held = batch_size.is_threaded(taken[side]), True
    if is_too_short or held != sizes.held:
        _resize(measurement, held)
        measurement.start_again()
        return False
    if not raw.latency:
        measurement.sizes = sizes._replace(
            round_s=sum(_turn_s(measurement, side, taken[side]) for side in sizes.loops)
        )
    return True


def _turn_s(measurement: Measurement, side: int, taken: Taken) -> float:
    """What one sample took, with all that goes with it."""
    assert measurement.sizes
    readings, loops = taken.readings, measurement.sizes.loops[side]
    ticks = mean(readings.ticks) * (1 + measurement.sizes.rewarm_loops.get(side, 0) / loops / 2)
    ticks += sum(
        mean(each) for each in (readings.overhead_ticks, readings.empty_ticks, readings.spin_ticks) if each
    )
    untimed_s = measurement.surveys[side].setup_ns * loops / 1e9 + batch_size.SAMPLE_OVERHEAD_S
    return ticks / measurement.raw.calibration.hz + untimed_s
