"""`--inputs auto`: tries a native function on one input and on many, and chooses for all the sides of a task."""

from typing import TYPE_CHECKING

from cyclebench import tuning
from cyclebench.analysis.inputs import FEWEST_ROUNDS, differ
from cyclebench.analysis.per_call import per_call
from cyclebench.model import notices
from cyclebench.sampling.host import Failure
from cyclebench.sampling.measurement import Measurement
from cyclebench.sampling.plan import may_be_learnt
from cyclebench.sampling.worker_group import BatchSizes, WorkerGroup
from cyclebench.stats.location import mean, median
from cyclebench.text import clean_text
from cyclebench.worker.messages import FindWrites, UseInputs

if TYPE_CHECKING:
    from cyclebench.targets.bodies import Inputs

MAX_ROUNDS, SAMPLES, SAMPLE_S, MAX_LOOPS = 9, 3, 30e-6, 128
# A longer call has too many branches to learn, so it gets one round; and the longest none, unless it writes.
LEARNABLE_S, TRIED_S = 0.001, 0.02


async def apply(group: WorkerGroup, measurement: Measurement) -> None:
    """Straight after loading. The first replicate to load a side tries it out."""
    undecided = [side for side in group.loaded if measurement.task.sides[side].inputs == "auto"]
    for side in (untried := [side for side in undecided if side not in measurement.wants_varied]):
        await _try_out(group, measurement, side)
    is_varied = any(measurement.wants_varied.values()) and not measurement.needs_same
    if is_varied != measurement.is_varied:
        measurement.is_varied = is_varied
        measurement.surveys, measurement.sizes = {}, None
        if measurement.raw.replicates or len(group.loaded) < len(measurement.sides()):
            measurement.start_again()
    for side in undecided:
        if is_varied or side in untried:
            await group.ask(side, UseInputs("varied" if is_varied else "same"))
        group.loaded[side].fresh = is_varied
        measurement.raw.sides[side].benchmark.inputs = "varied" if is_varied else "same"
        if is_varied and may_be_learnt(
            measurement.task.sides[side].with_inputs("varied"), measurement.task.size
        ):
            measurement.note(side, notices.REPEATED_INPUT)


def excuse(failure: Failure, measurement: Measurement) -> bool:
    """Whether it came of a policy that was only being tried, which is then ruled out."""
    if measurement.trying is None:
        return False
    (side, policy), measurement.trying = measurement.trying, None
    measurement.wants_varied[side] = policy == "left"
    if policy == "left":
        measurement.note(side, notices.CHANGES_INPUT)
    else:
        measurement.needs_same = True
        measurement.note(side, notices.fails_on_other_input(clean_text(failure.raised.cause)))
    return True


async def _try_out(group: WorkerGroup, measurement: Measurement, side: int) -> None:
    measurement.trying = side, "varied"
    writes, notice = await group.ask(side, FindWrites()), None
    # The first call may have been unlike the rest.
    call_s = max(await _cost_ns(group, side, "restored", 1, 1) / 1e9, 1e-9)
    others: list[Inputs] = []
    others += (
        ["varied"]
        if call_s <= TRIED_S and not all(each.is_kept for each in measurement.task.sides[side].buffers)
        else []
    )
    others += ["left"] if writes.any and not writes.to_input else []
    for policy in others:
        measurement.trying = side, policy
        repeated_ns, other_ns = await _in_turn(group, side, policy, call_s)
        if differ(repeated_ns, other_ns):
            costs = median(repeated_ns), median(other_ns)
            notice = (
                notices.input_dependent(*costs) if policy == "varied" else notices.output_dependent(*costs)
            )
            break
    measurement.trying, measurement.wants_varied[side] = None, bool(notice) or writes.to_input
    for each in [notice] if notice else [notices.CHANGES_INPUT] * writes.to_input:
        measurement.note(side, each)


async def _in_turn(
    group: WorkerGroup, side: int, policy: "Inputs", call_s: float
) -> tuple[list[float], list[float]]:
    """The costs on the first content and under `policy`, in each round. All else is alike, even the renewing."""
    loops, is_short = min(max(round(SAMPLE_S / call_s), 1), MAX_LOOPS), call_s <= LEARNABLE_S
    learning_s, samples = (
        (tuning.LEARNING_S * (policy == "varied") or SAMPLE_S, SAMPLES) if is_short else (0.0, 1)
    )
    repeated_ns, other_ns = list[float](), list[float]()
    for number in range(1, MAX_ROUNDS + 1 if is_short else 2):
        repeated_ns.append(await _cost_ns(group, side, "restored", loops, samples, learning_s))
        other_ns.append(await _cost_ns(group, side, policy, loops, samples, SAMPLE_S * is_short))
        if (
            number == FEWEST_ROUNDS
            and abs(median(other_ns) / (median(repeated_ns) or 1) - 1) < tuning.INPUTS_DIFFER / 4
        ):
            break
    return repeated_ns, other_ns


async def _cost_ns(
    group: WorkerGroup, side: int, policy: "Inputs", loops: int, samples: int, warm_up_s: float = 0.0
) -> float:
    await group.ask(side, UseInputs(policy))
    taken = await group.sample(BatchSizes({side: loops}), samples, warm_up_s=warm_up_s)
    return mean(per_call(taken[side].readings, group.calibrator.calibration).ns)
