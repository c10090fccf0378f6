"""Where a result was measured, and how."""

import shlex
from typing import NamedTuple

from cyclebench.model import Result
from cyclebench.units import format_cpus, format_number, format_size


class Facts(NamedTuple):
    title: str
    facts: dict[str, str]


_METHODS = {
    "throughput": (
        "Batches",
        "Each worker timed many batches of calls, and the loop's own cost was subtracted. A figure "
        "is the cost of the typical call, or the mean where calls are uneven or sides are compared. Its interval "
        "comes from how much the workers differ.",
    ),
    "latency": ("Single calls", "Each call was timed alone between fences, less the cost of an empty call."),
    "kernel": ("Kernel", "The calls ran in a kernel module, on one CPU, with preemption and interrupts off."),
    "simulator": ("Simulation", "Valgrind counted what the code executes. Its counts are not times."),
    "estimated": (
        "Estimated cycles",
        "A chain of instructions of known cost was timed beside each sample. It gives the core's clock at that "
        "moment, which turns the sample's time into cycles.",
    ),
    "counted": ("Counted cycles", "The core's own counter was read around each sample."),
    "paired": (
        "Verdicts",
        "A change is slower or faster only when its interval says so. Unresolved means that the interval is too "
        "wide to tell; it does not mean the same.",
    ),
    "regions": (
        "Regions",
        "Every entry was timed in the running program, less the probe's own cost. Estimated cycles are time on "
        "the CPU times a clock rate that was read outside the entries.",
    ),
    "links": (
        "Links",
        "One-way latency is half a round trip. Bandwidth comes from a stream in one direction.",
    ),
}


def about(result: Result) -> list[Facts]:
    found = (Facts("Machine", _machine(result)), Facts("Method", _method(result)))
    return [each for each in found if each.facts]


def _machine(result: Result) -> dict[str, str]:
    machine, timer = result.machine, result.machine.timebase
    traits = (
        machine.core != machine.cpu and machine.core,
        machine.architecture,
        machine.virtual and "virtual",
    )
    caches = (
        f"L{each.level}{each.kind[:1] if each.kind != 'unified' else ''} {format_size(each.size_bytes)}"
        for each in machine.topology.caches
    )
    builds = {
        f"{each.build.compiler}: {shlex.join(each.build.flags)}": None
        for each in result.benchmarks
        if each.build
    }
    facts = {
        "CPU": ", ".join(trait for trait in (machine.cpu, *traits) if trait),
        "Allowed CPUs": format_cpus(machine.topology.allowed),
        "Caches": ", ".join(caches),
        "Timer": timer and f"{timer.timer} at {format_number(timer.hz / 1e6, 6)} MHz ({timer.source})",
        "Kernel": machine.kernel,
        "Python": machine.python,
        "Compiler": "; ".join(build.removesuffix(": ") for build in builds),
        "Commit": machine.git_commit,
        "Seed": None if machine.seed is None else str(machine.seed),
        "cyclebench": machine.cyclebench,
    }
    return {name: text for name, text in facts.items() if text}


def _method(result: Result) -> dict[str, str]:
    used: set[str] = {each.runner for each in result.benchmarks}
    used |= {each.mode for each in result.benchmarks if each.ns}
    used |= {each.cycles.source for each in result.benchmarks if each.cycles}
    parts = {"paired": result.comparisons, "regions": result.regions, "links": result.links}
    used |= {name for name, part in parts.items() if part}
    return dict(method for name, method in _METHODS.items() if name in used)
