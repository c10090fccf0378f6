"""From one side's readings to its costs per call. Ticks become time and cycles here, and nowhere else."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from cyclebench import tuning
from cyclebench.analysis.core_kind import other_latencies
from cyclebench.analysis.raw_samples import Calibration, Counts, Readings
from cyclebench.stats.location import mean, median, midmean, quantile
from cyclebench.stats.percentiles import stepped_median

CONTROL_WINDOW = 8
MIN_TRIMMED_SAMPLES = 12

# The CPU clock is read by a system call, so it is trusted only for larger losses than this.
MIN_LOST_NS = 5_000


@dataclass
class Costs:
    """One side in one replicate. Each list has an entry for each sample, or is empty."""

    readings: Readings
    ns: list[float]
    """Less the overhead, and less the time that other processes took."""
    own_ns: list[float]
    """The same, but for single calls `ns` is what a caller waited, and only this leaves out other processes."""
    overhead_ns: float
    empty_ns: float | None
    step_ns: float
    asleep_share: float
    cpu_ns: float
    """The calling thread's mean time on a CPU."""
    start: int
    """The first sample after a slow start."""
    on_other_core: frozenset[int] = frozenset()
    """The samples that ran on another kind of core than the calibration did."""
    rates: list[float] = field(default_factory=list)
    """The core's clock, in cycles per nanosecond."""
    estimated: list[float] = field(default_factory=list)
    counted: list[float] = field(default_factory=list)
    canary: list[float] = field(default_factory=list)
    """The worst of those around the sample, in cycles per instruction."""

    @property
    def timed(self) -> dict[str, list[float]]:
        """The series of time and of cycles that were measured."""
        series = {"ns": self.ns, "estimated": self.estimated, "counted": self.counted}
        return {name: values for name, values in series.items() if values}

    @property
    def resolution_ns(self) -> float:
        """How far above an empty body's reading a body must be, to be told from one."""
        loop_ns = abs(self.overhead_ns + (self.empty_ns or 0))
        return (
            tuning.RESOLUTION_SHARE * loop_ns
            + self.step_ns / 2
            + (tuning.NATIVE_RESOLUTION_NS if self.readings.native_call else 0.0)
        )


def per_call(
    readings: Readings,
    calibration: Calibration,
    latency: bool = False,
    threaded: bool = False,
    keeps_waits: bool = False,
) -> Costs:
    """With `keeps_waits`, the time that a sample waited for a CPU is not subtracted."""
    scale, step = calibration.ns_per_tick / readings.calls, calibration.step_ticks
    rates = _cycles_per_tick(readings, calibration.multiply_cycles)
    multiply = calibration.multiply_cycles or 1
    elsewhere = other_latencies(readings, multiply) if rates else {}
    for at, other in elsewhere.items():
        rates[at] *= other / multiply
    overhead = _steady(readings.overhead_ticks, latency, step, rates)
    elapsed = [ticks - fixed for ticks, fixed in zip(readings.ticks, overhead, strict=True)]
    on_cpu, own = _without_absences(readings, elapsed, calibration.ns_per_tick)
    # A percentile is of what a caller waits.
    ns = [each * scale for each in (elapsed if latency or keeps_waits else own)]
    costs = Costs(
        readings,
        ns,
        own_ns=[each * scale for each in own] if latency and not keeps_waits else ns,
        overhead_ns=midmean(overhead) * scale,
        empty_ns=(midmean(readings.empty_ticks) - midmean(overhead)) * scale
        if readings.empty_ticks
        else None,
        step_ns=step * scale,
        asleep_share=1 - sum(on_cpu) / sum(own) if sum(own) > 0 else 0.0,
        cpu_ns=mean(on_cpu) * scale,
        on_other_core=frozenset(elsewhere),
        start=0 if latency else _steady_from(ns),
        counted=net_counts(readings.cycles, readings.calls, latency) if readings.cycles else [],
    )
    is_known = min(readings.process_ns) >= 0 if readings.process_ns else not threaded
    if threaded and is_known:
        fixed_ns = median(readings.overhead_process_ns)
        on_cpu = [max(each - fixed_ns, 0.0) / calibration.ns_per_tick for each in readings.process_ns]
        costs.asleep_share = max(1 - sum(on_cpu) / sum(own), 0.0) if sum(own) > 0 else 0.0
    if rates and is_known:
        costs.rates = [rate / calibration.ns_per_tick for rate in rates]
        costs.estimated = [busy * rate / readings.calls for busy, rate in zip(on_cpu, rates, strict=True)]
    # A function's own threads may keep the siblings busy. Those of a launch have ended before the canary.
    if rates and not (threaded and calibration.has_own_siblings and not readings.is_launched):
        costs.canary = _canaries(readings, rates, threaded, with_waits=readings.is_launched and not is_known)
    return costs


def _canaries(readings: Readings, rates: Sequence[float], threaded: bool, with_waits: bool) -> list[float]:
    """Without a sample's CPU time, its wait for a CPU cannot be subtracted. That wait then slows its canary alike."""
    # While other threads work, the worker's own CPU may go idle, which slows the canary after it a little.
    margin = tuning.WOKEN_MARGIN if threaded else 1.0
    around = zip(readings.canary_before, readings.canary_after, rates, strict=True)
    canaries = [(after if after > margin * before else before) * rate for before, after, rate in around]
    if not with_waits:
        return canaries
    waits = zip(canaries, readings.cpu_ns, readings.waited_ns, strict=True)
    return [canary * (1 + waited_ns / max(ran_ns, 1)) for canary, ran_ns, waited_ns in waits]


def net_counts(counts: Counts, calls: int, latency: bool = False) -> list[float]:
    fixed = _steady(counts.control, latency, 0.0, [])
    return [(count - each) / (counts.calls or calls) for count, each in zip(counts.body, fixed, strict=True)]


def _steady(control: Sequence[float], latency: bool, step: float, rates: Sequence[float]) -> list[float]:
    """A control's value at each sample: that of its neighbours, so that it follows the machine but not one spike."""
    if latency and rates:
        # It takes a fixed number of cycles, and not of ticks, when the core's clock moves.
        cycles = stepped_median(
            [each * rate for each, rate in zip(control, rates, strict=True)], step * median(rates)
        )
        return [cycles / rate for rate in rates]
    if latency:
        return [stepped_median(control, step)] * len(control)
    steady: list[float] = []
    for at in range(0, len(control), CONTROL_WINDOW):
        steady += [
            midmean(control[max(min(at, len(control) - CONTROL_WINDOW), 0) : at + CONTROL_WINDOW])
        ] * CONTROL_WINDOW
    return steady[: len(control)]


def _without_absences(
    readings: Readings, elapsed: list[float], ns_per_tick: float
) -> tuple[list[float], list[float]]:
    """Each sample's ticks on the CPU, and those with its sleep. Dropping preempted samples would favour short calls."""
    fixed_ns = median(readings.overhead_cpu_ns) if readings.overhead_cpu_ns else 0.0
    # The CPU clock was not read, or moves only at timer ticks. A launch reports its own time, and has no control.
    if fixed_ns <= 0 and not readings.is_launched:
        return elapsed, elapsed
    if readings.has_own_clock:
        return elapsed, elapsed
    on_cpu, own = list(elapsed), list(elapsed)
    for at, cpu_ns in enumerate(readings.cpu_ns):
        if elapsed[at] * ns_per_tick > cpu_ns - fixed_ns + MIN_LOST_NS:
            on_cpu[at] = own[at] = max(cpu_ns - fixed_ns, 0.0) / ns_per_tick
            if readings.slept[at]:
                waited = max(readings.waited_ns[at] / ns_per_tick - readings.outside_ticks[at], 0.0)
                own[at] = max(elapsed[at] - waited, on_cpu[at])
    return on_cpu, own


def _cycles_per_tick(readings: Readings, latency: int | None) -> list[float]:
    """From each sample's own two chains, unless an interrupt hit one."""
    befores, afters, rates = readings.multiply_before, readings.multiply_after, []
    for at, (before, after) in enumerate(zip(befores, afters, strict=True) if latency else ()):
        if not abs(before - after) < tuning.CHAINS_AGREE_WITHIN * before:
            near = slice(max(0, at - 2), at + 3)
            usual = median(befores[near] + afters[near]) if len(befores) > 1 else min(before, after)
            before, after = (
                each if abs(each - usual) <= tuning.CHAINS_AGREE_WITHIN * usual else usual
                for each in (before, after)
            )
        rates.append(2 * (latency or 0) / max(before + after, 1e-9))
    return rates


def _steady_from(ns: Sequence[float]) -> int:
    """Where a run of leading samples ends that are all slower than nearly all of the second half, as a JIT's are."""
    half = len(ns) // 2
    if len(ns) < MIN_TRIMMED_SAMPLES:
        return 0
    limit = quantile(sorted(ns[half:]), 0.9) * 1.02
    return next((at for at in range(half) if ns[at] <= limit), half)
