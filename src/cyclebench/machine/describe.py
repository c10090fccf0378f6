"""The `machine` part of a result."""

import os
import sys

from cyclebench.machine.affinity import allowed_cpus
from cyclebench.machine.cores import core_of
from cyclebench.machine.cpuinfo import CpuInfo, read_cpuinfo
from cyclebench.machine.files import read_text
from cyclebench.machine.project import git_commit
from cyclebench.machine.topology import alike_cpus, read_topology
from cyclebench.model.machine import Machine


def name_cpu(info: CpuInfo, core: str | None) -> str | None:
    part = None if info.part is None else f"Arm implementer {info.implementer or 0:#x}, part {info.part:#x}"
    return info.name or core or part or (_mac_cpu() if sys.platform == "darwin" else None)


def _mac_cpu() -> str | None:
    import ctypes

    name, size = ctypes.create_string_buffer(256), ctypes.c_size_t(255)
    ctypes.CDLL(None).sysctlbyname(
        b"machdep.cpu.brand_string", name, ctypes.byref(size), None, ctypes.c_size_t(0)
    )
    return name.value.decode(errors="replace") or None


def describe_machine(cpus: list[int] | None = None) -> Machine:
    """This machine, with the core that a run on `cpus` uses."""
    allowed = allowed_cpus()
    cpu = alike_cpus(cpus or allowed)[0]
    info, core, system = read_cpuinfo(cpu), core_of(cpu), os.uname()
    return Machine(
        cpu=name_cpu(info, core),
        core=core,
        architecture=system.machine,
        # Some hypervisors hide themselves, so the lack of a sign proves nothing.
        virtual=True if "hypervisor" in info.flags or read_text("/sys/hypervisor/type") else None,
        topology=read_topology(allowed),
        kernel=f"{system.sysname} {system.release}",
        python=f"{sys.implementation.name} {sys.version.split()[0]}",
        git_commit=git_commit(),
    )
