"""The `memory` suite: the latency of a load by the size of its working set, and the cache levels that shows."""

import itertools
import os
from collections.abc import Sequence
from pathlib import Path

from cyclebench.errors import UsageError
from cyclebench.machine.topology import alike_cpus, read_caches
from cyclebench.model import Benchmark, Cache, Notice, Result, notices
from cyclebench.suites.memory_levels import plateaus_of
from cyclebench.targets.bodies.native import NativeCode
from cyclebench.targets.native.compiler import build_library, find_compiler
from cyclebench.targets.native.flags import LIBRARY_FLAGS, compile_flags, link_flags
from cyclebench.targets.target import Target, TargetOptions
from cyclebench.units import format_size

LOADS_PER_TURN = 64
SMALLEST_BYTES, USUAL_LAST_LEVEL_BYTES, LARGEST_BYTES = 4 << 10, 32 << 20, 512 << 20
MAX_FINE_BYTES = 32 << 20

# Levels are numbered from the first, so a ladder must start inside any L1 and be too fine to skip one.
MAX_FIRST_BYTES, MAX_STEP = 16 << 10, 2

# No cache takes this long, and no memory is this quick.
MIN_MEMORY_NS = 55


def data_caches(cpu: int) -> list[Cache]:
    return [each for each in read_caches(cpu) if each.kind != "instruction"]


def ladder(last_level_bytes: int, limit_bytes: int) -> list[int]:
    """Two sizes to each doubling, and one where they are slow to build, up to four times the last cache."""
    sizes, size = [], SMALLEST_BYTES
    while size < 8 * max(last_level_bytes, 16 << 20) and size <= min(limit_bytes, LARGEST_BYTES):
        sizes += [size, size * 3 // 2] if size < MAX_FINE_BYTES else [size]
        size *= 2
    return sizes


def targets(options: TargetOptions, cpus: Sequence[int]) -> list[Target]:
    caches = data_caches(alike_cpus(list(cpus))[0])
    line_bytes = max((each.line_bytes or 0 for each in caches), default=0) or (
        128 if (os.uname().sysname, os.uname().machine) == ("Darwin", "arm64") else 64
    )
    memory_bytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    for size in options.sizes or ():
        if not line_bytes <= size <= memory_bytes // 2:
            raise UsageError(
                f"a working set of {format_size(size)} is out of range",
                f"give bytes, from one line ({line_bytes}) to half of the memory ({memory_bytes >> 21}M)",
            )
    compiler, flags = find_compiler(options.cc), compile_flags(options)
    defines = [f"-DCB_LINE_BYTES={line_bytes}", f"-DCB_LOADS_PER_TURN={LOADS_PER_TURN}"]
    source = Path(__file__).with_suffix(".c")
    library = build_library(
        compiler, "the memory suite", [*flags, *LIBRARY_FLAGS, *defines], source, link_flags()
    )
    code = NativeCode(
        str(library),
        "memory_",
        roles={"first": "one", "body": "body", "overhead": "nothing"},
        latency_roles={"first": "one", "body": "one", "overhead": "nothing"},
        hooks=["bind", "tally"],
        calls_per_loop=LOADS_PER_TURN,
    )
    sizes = ladder(caches[-1].size_bytes if caches else USUAL_LAST_LEVEL_BYTES, memory_bytes // 8)
    return [
        Target(
            "memory:load", "load", code, "required", sizes, build=compiler.describe(flags), fills_caches=True
        )
    ]


def finish(result: Result, benchmarks: list[Benchmark]) -> None:
    timed = sorted((each for each in benchmarks if each.ns and each.size), key=lambda each: each.size or 0)
    if not timed:
        return
    found = []
    if timed[0].mode == "throughput":
        allowed = result.machine.topology.allowed
        found += name_levels(timed, data_caches(alike_cpus(allowed)[0]) if allowed else [])
    if any(float(str(each.info.get("huge_page_percent", 0))) < 50 for each in timed):
        found.append(notices.SMALL_PAGES)
    if not any(count for each in timed for event, count in each.counters.items() if "miss" in event):
        found.append(notices.NO_MISSES)
    result.notices += [each for each in found if each not in result.notices]


def name_levels(rungs: Sequence[Benchmark], caches: Sequence[Cache]) -> list[Notice]:
    """Give each rung its level, from the latencies alone. What the system declares is only put beside it."""
    sizes = [each.size or 0 for each in rungs]
    if len(sizes) < 2:
        return []
    if sizes[0] > MAX_FIRST_BYTES or any(b > MAX_STEP * a for a, b in itertools.pairwise(sizes)):
        return [notices.SPARSE_LADDER]
    in_cycles = all(each.cycles for each in rungs)
    figures = [each.cycles if in_cycles else each.ns for each in rungs]
    levels = plateaus_of([figure.value for figure in figures if figure])
    if not levels:
        return [notices.NO_LEVELS]
    last = rungs[-1].ns
    reaches_memory = len(levels) > 1 and last is not None and last.value >= MIN_MEMORY_NS
    declared = {f"L{each.level}": each.size_bytes for each in caches}
    names = [f"L{number + 1}" for number in range(len(levels))]
    names[-1] = "memory" if reaches_memory else names[-1]
    for name, members in zip(names, levels, strict=True):
        for at in members:
            rungs[at].info["level"] = name
            if name in declared:
                rungs[at].info["declared_bytes"] = declared[name]
    doubts = [
        f"{name} ends by {format_size(sizes[members.stop])}, not at {format_size(declared[name])}"
        for name, members in zip(names[:-1], levels, strict=False)
        if sizes[members.stop] * 2 < declared.get(name, 0)
    ]
    if reaches_memory and declared and len(levels) - 1 != len(declared):
        doubts = [f"there are {len(levels) - 1} cache levels, not {len(declared)}"]
    return [notices.unlike_declared(doubts)] if doubts else []
