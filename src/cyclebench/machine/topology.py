"""Cores, caches, sockets and nodes, as sysfs declares them."""

import contextlib
import glob
import os
from collections.abc import Iterable

from cyclebench.errors import UsageError
from cyclebench.machine.files import read_int, read_text
from cyclebench.model.machine import Cache, Topology
from cyclebench.units import parse_cpus, parse_size

SYSTEM = "/sys/devices/system"

# The favoured cores of one kind clock up to a tenth higher. Zen 5c beside Zen 5 has 3.3 against 5.2 GHz.
ALIKE_CLOCK = 0.85

_GEOMETRY = ("coherency_line_size", "ways_of_associativity")


def read_cpu_list(path: str) -> list[int] | None:
    """The CPUs in a sysfs list, or None when it is absent, empty or garbled."""
    try:
        return sorted(parse_cpus(read_text(path) or ""))
    except UsageError:
        return None


def read_caches(cpu: int, root: str = SYSTEM) -> list[Cache]:
    """The caches of `cpu`, nearest first."""
    caches = []
    for level, kind, folder in _cache_folders(cpu, root):
        with contextlib.suppress(UsageError):
            if size := parse_size(read_text(f"{folder}/size") or ""):
                line, ways = (_positive(f"{folder}/{name}") for name in _GEOMETRY)
                caches.append(Cache(level, kind, size, line, ways))
    return caches


def read_topology(allowed: list[int], root: str = SYSTEM) -> Topology:
    # Many arm64 systems say who shares a cache, and not how large it is.
    indices = [os.path.basename(folder) for _, _, folder in _cache_folders(allowed[0], root)]

    def groups(name: str) -> list[list[int]] | None:
        return _groups(f"{root}/cpu/cpu{cpu}/{name}" for cpu in allowed)

    return Topology(
        allowed=allowed,
        cores=groups("topology/thread_siblings_list"),
        last_level_caches=groups(f"cache/{indices[-1]}/shared_cpu_list") if indices else None,
        packages=groups("topology/core_siblings_list"),
        # A node that holds only memory has an empty list.
        nodes=_groups(filter(read_text, glob.glob(f"{glob.escape(root)}/node/node[0-9]*/cpulist"))),
        caches=read_caches(allowed[0], root),
    )


def alike_cpus(cpus: list[int], root: str = SYSTEM) -> list[int]:
    """The fastest kind of core among `cpus`: on a hybrid CPU, figures from two kinds do not mix."""
    for pmu in ("cpu_core", "cpu_atom"):
        if listed := set(read_cpu_list(f"{root}/../{pmu}/cpus") or []) & set(cpus):
            cpus = [cpu for cpu in cpus if cpu in listed]
            break
    kinds = {cpu: read_text(f"{root}/cpu/cpu{cpu}/regs/identification/midr_el1") for cpu in cpus}
    top_khz = {cpu: read_int(f"{root}/cpu/cpu{cpu}/cpufreq/cpuinfo_max_freq") or 0 for cpu in cpus}
    capacities = {cpu: read_int(f"{root}/cpu/cpu{cpu}/cpu_capacity") or 0 for cpu in cpus}
    fastest = max(cpus, key=lambda cpu: (capacities[cpu], top_khz[cpu]))
    return [
        cpu for cpu in cpus if kinds[cpu] == kinds[fastest] and top_khz[cpu] >= ALIKE_CLOCK * top_khz[fastest]
    ]


def _groups(paths: Iterable[str]) -> list[list[int]] | None:
    found = set()
    for path in paths:
        cpus = read_cpu_list(path)
        if cpus is None:
            return None
        found.add(tuple(cpus))
    return [list(group) for group in sorted(found)] or None


def _cache_folders(cpu: int, root: str) -> list[tuple[int, str, str]]:
    """The level, kind and folder of each cache, nearest first."""
    found = []
    for folder in glob.glob(f"{glob.escape(root)}/cpu/cpu{cpu}/cache/index[0-9]*"):
        level, kind = _positive(f"{folder}/level"), read_text(f"{folder}/type")
        if level and kind:
            found.append((level, kind.lower(), folder))
    return sorted(found)


def _positive(path: str) -> int | None:
    return max(read_int(path) or 0, 0) or None
