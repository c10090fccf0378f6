"""From what a module's loader saved to recordings. Each round is a replicate."""

import copy
import struct

from cyclebench.analysis.raw_samples import Calibration, Counts, Criteria, RawSamples, Readings, RecordedSide
from cyclebench.model import Benchmark, Build, notices
from cyclebench.runners.kernel.calibration import probes_of, why_not_counted
from cyclebench.runners.kernel.samples import Capture, Turn
from cyclebench.targets.bodies.native import unexpected_result
from cyclebench.units import format_ns

_FAILURES = {
    "too-slow": "a call took {time}, and interrupts may stay off for only 100 ms; measure less work, or leave out --kernel",
    "sleeps": "it sleeps, which code may not do with interrupts off; allocate with GFP_ATOMIC, or in a setup_ function",
    "interrupts-on": "it turns interrupts on; use the _irqsave and _irqrestore forms of its locks",
    "interrupts-left-off": "it leaves interrupts off; restore them before it returns",
    "no-memory": "the kernel has no room for its buffers or samples; use a smaller --size or fewer --trials",
    "moved": "its CPU was taken away meanwhile; run it again, or choose another with --cpus",
    "counter-stopped": "the cycle counter stopped meanwhile; end whatever else uses the PMU, and run it again",
}


def recordings_of(capture: Capture, calibration: Calibration, criteria: Criteria | None) -> list[RawSamples]:
    """One for each group. A group that the loader did not finish has none, unless a crash is the reason."""
    plan, recordings = capture.plan, []
    for number, group in enumerate(plan.groups):
        rounds = capture.rounds.get(number, [])
        if len(rounds) < plan.rounds and not capture.crashed:
            continue
        raw = RawSamples(
            sides=[
                RecordedSide(benchmark=copy.deepcopy(side.benchmark), interpreted=False)
                for side in group.sides
            ],
            size=group.size,
            calibration=calibration,
            replicates=[{} for _ in rounds],
            why_not_counted=why_not_counted(capture),
            criteria=criteria or Criteria(),
            more_replicates="Raise --trials.",
        )
        for at, benchmark in enumerate(side.benchmark for side in raw.sides):
            benchmark.build = Build(capture.compiler, benchmark.build.flags if benchmark.build else [])
            if len(rounds) >= plan.rounds:
                benchmark.error = _add_side(
                    raw, at, [each[at] for each in rounds], capture, group.sides[at].expect
                )
            elif capture.crashed == (number, at):
                cause = "it crashed in the kernel; see dmesg, and reboot before you rely on this machine"
                benchmark.error = "\n".join([cause, *capture.log])
            else:
                benchmark.error = "it was not measured, because another target crashed in the kernel"
            benchmark.status = "failed" if benchmark.error else "ok"
        recordings.append(raw)
    return recordings


def _add_side(
    raw: RawSamples, side: int, turns: list[Turn], capture: Capture, expect: str | None
) -> str | None:
    """Add its readings, or return why there are none."""
    benchmark: Benchmark = raw.sides[side].benchmark
    if turns[0].state == "absent":
        benchmark.notices.append(notices.unavailable(f"This CPU does not offer {benchmark.name.upper()}."))
        return None
    for turn, replicate in zip(turns, raw.replicates, strict=True):
        if turn.state != "ok":
            return _FAILURES.get(turn.state, "it ended as {state}").format(
                time=format_ns(turn.call_ns), state=turn.state
            )
        readings = replicate[side] = _readings(turn, capture)
        kind, _, text = turn.report.partition(" ")
        if kind == "broken":
            return text
        if kind == "retries":
            count, calls = map(int, text.split())
            readings.tally = kind, count / calls
        if kind == "returned":
            if text.startswith("double "):
                text = f"{struct.unpack('>d', bytes.fromhex(text.split()[1].zfill(16)))[0]:.17g}"
            if error := unexpected_result("a call", text, expect):
                return str(error)
            readings.returned = text
    if (trials := sum(len(each[side].ticks) for each in raw.replicates)) < capture.plan.trials:
        benchmark.notices.append(notices.fewer_trials(trials, capture.plan.trials))
    return None


def _readings(turn: Turn, capture: Capture) -> Readings:
    assert capture.core
    rows = (
        (*call, *probes)
        for stretch in turn.stretches
        for probes in [probes_of(stretch, capture)]
        for call in stretch.calls
    )
    ticks, cycles, empty_ticks, empty_cycles, *probes = map(list, zip(*rows, strict=True))
    return Readings(
        calls=1,
        cpu=capture.core.cpu,
        ticks=ticks,
        overhead_ticks=empty_ticks,
        multiply_before=probes[0],
        canary_before=probes[1],
        multiply_after=probes[2],
        canary_after=probes[3],
        cycles=Counts(cycles, empty_cycles) if capture.core.counter else None,
        native_call=True,
    )
