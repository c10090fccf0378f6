"""What this machine can measure, why not the rest, and how to get it."""

import shutil

from cyclebench.api.noise import noise_checks
from cyclebench.clock import timebase
from cyclebench.clock.declared import declared_rates
from cyclebench.counters.status import counter_status
from cyclebench.errors import MachineError, UsageError
from cyclebench.machine.affinity import can_pin
from cyclebench.machine.check import Check
from cyclebench.model import Machine
from cyclebench.runners.kernel.status import kernel_status
from cyclebench.runners.process import ProcessRunner
from cyclebench.runners.simulator.status import simulator_status
from cyclebench.sampling.plan import Settings, Task
from cyclebench.stats.intervals import figure_of
from cyclebench.stats.location import median
from cyclebench.targets.native.compiler import find_compiler
from cyclebench.targets.python import statement_target
from cyclebench.units import format_cpus, format_percent, format_size

PROBE_BUDGET_S = 0.6
ESTIMATOR_WITHIN = 0.02
CLEAN_SHARE = 0.5


def examine(machine: Machine, cpus: list[int]) -> dict[str, list[Check]]:
    """The checks under each heading. It changes nothing on the machine."""
    estimates, sharing = _cycle_checks(cpus)
    return {
        "Timers": _timer_checks(),
        "Cycles and counters": [*estimates, *counter_status(), *simulator_status()],
        "Topology": _topology_checks(machine),
        "Noise": [*sharing, *noise_checks(cpus)],
        "Tools": _tool_checks(),
        "Kernel mode": kernel_status(),
    }


def _timer_checks() -> list[Check]:
    clock = timebase()
    rate = f"{clock.timer} at {clock.hz / 1e6:.4f} MHz, {clock.source}"
    checks = [
        Check(
            "timer",
            False,
            clock.notice.removesuffix(" `cyclebench doctor` shows the timers.").rstrip("."),
            "check that the OS clock is steady, and that CYCLEBENCH_DISABLE is unset",
        )
        if clock.notice
        else Check("timer", True, rate)
    ]
    if clock.step_ticks:
        checks.append(
            Check("step", True, f"{clock.step_ticks:.4g} ticks ({clock.to_ns(clock.step_ticks):.3g} ns)")
        )
    if clock.invariant:
        checks.append(Check("invariant", True, "its rate does not follow the core's clock"))
    else:
        remedy = "if times look wrong, set CYCLEBENCH_DISABLE=timer to use the OS clock"
        checks.append(Check("invariant", False, "the CPU does not promise a constant rate", remedy))
    if declared := [f"{source} {hz / 1e6:.3f} MHz" for source, hz in declared_rates() if hz]:
        checks.append(Check("declared rates", True, ", ".join(declared)))
    return checks


def _cycle_checks(cpus: list[int]) -> tuple[list[Check], list[Check]]:
    """Measure a small loop as `run` would, and look at the chains, the canary and the counter beside it."""
    with ProcessRunner(Settings(cpus, budget_s=PROBE_BUDGET_S)) as runner:
        calibration = runner.scheduler.rig.calibrator.calibration
        if not calibration.multiply_cycles:
            remedy = "times are still measured; --simulate gives exact counts"
            return [Check("estimated cycles", False, calibration.why_not_estimated, remedy)], []
        (raw,) = runner.record_plan([Task([statement_target("for _ in range(200): pass")], None)], None)
    workers, limit = raw.summaries_of(0), raw.calibration.clean_limit
    if not workers:
        return [Check("workers", False, raw.sides[0].benchmark.error or "", "check this installation")], []

    ghz = median(rate for each in workers for rate in each.rates)
    chains = f"a multiply takes {calibration.multiply_cycles} cycles; the core ran at {ghz:.2f} GHz"
    estimates = [Check("estimated cycles", True, chains)]
    levels = [each.whole.levels for each in workers]
    counted = [each for each in levels if "counted" in each and each["counted"].typical > 0]
    if counted:
        ratios = [each["estimated"].typical / each["counted"].typical for each in counted]
        error = figure_of(ratios, "paired")
        detail = f"{format_percent(error.value - 1, signed=True)} against the PMU"
        if error.low is not None and error.high is not None:
            detail += (
                f" ({' to '.join(format_percent(end - 1, signed=True) for end in (error.low, error.high))})"
            )
        close = abs(error.value - 1) <= ESTIMATOR_WITHIN
        estimates.append(
            Check("estimator's error", close, detail, "" if close else "rely on counted cycles here")
        )

    canaries = [canary for each in workers for canary in each.canaries]
    share = sum(canary <= limit for canary in canaries) / len(canaries)
    detail = f"ours alone in {share:.0%} of {len(canaries)} samples"
    remedy = "a sibling hyperthread is busy; use `compare`, a larger --budget, or a host with dedicated cores"
    return estimates, [Check("core", share >= CLEAN_SHARE, detail, "" if share >= CLEAN_SHARE else remedy)]


def _topology_checks(machine: Machine) -> list[Check]:
    topology = machine.topology
    kind = ", ".join(filter(None, (machine.core, machine.architecture, machine.virtual and "virtual")))  # type: ignore[arg-type]
    checks = [Check("CPU", True, f"{machine.cpu or 'unknown'} ({kind})")]
    if len(topology.allowed) > 1:
        checks.append(Check("allowed CPUs", True, format_cpus(topology.allowed)))
    else:
        remedy = "`cores` and `pong` need two; widen taskset or the container's cpuset"
        checks.append(Check("allowed CPUs", False, f"only {topology.allowed[0]}", remedy))
    if not can_pin():
        checks.append(
            Check("pinning", False, "threads cannot be pinned here", "use Linux for the steadiest figures")
        )
    groups = {
        "cores": topology.cores,
        "last-level caches": topology.last_level_caches,
        "sockets": topology.packages,
        "memory nodes": topology.nodes,
    }
    layout = ", ".join(f"{name}: {len(found) if found else 'unknown'}" for name, found in groups.items())
    caches = ", ".join(
        f"L{cache.level}{ {'data': 'd', 'instruction': 'i'}.get(cache.kind, '') } {format_size(cache.size_bytes)}"
        for cache in topology.caches
    )
    return [
        *checks,
        Check("layout", True, layout),
        Check("caches", True, caches)
        if caches
        else Check("caches", False, "the system declares none", "`cyclebench run memory` finds them"),
    ]


def _tool_checks() -> list[Check]:
    try:
        compiler = Check("C compiler", True, find_compiler(None).version)
    except (MachineError, UsageError) as error:
        compiler = Check("C compiler", False, error.cause, error.remedy)
    mpi = (
        Check("MPI", True, "mpicc is on the PATH")
        if shutil.which("mpicc")
        else Check("MPI", False, "there is no mpicc", "for `pong --transport mpi`, install Open MPI or MPICH")
    )
    return [compiler, mpi]
