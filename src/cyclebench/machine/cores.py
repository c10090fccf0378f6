"""Names the microarchitecture of a CPU."""

from cyclebench.machine.cpuinfo import CpuInfo, read_cpuinfo
from cyclebench.machine.topology import read_cpu_list

_INTEL = {
    "Skylake": (0x4E, 0x5E, 0x55, 0x8E, 0x9E, 0xA5, 0xA6),
    "Ice Lake": (0x6A, 0x6C, 0x7D, 0x7E, 0x8C, 0x8D, 0xA7),
    "Golden Cove": (0x8F, 0xCF, 0x97, 0x9A, 0xB7, 0xBA, 0xBF),
    "Gracemont": (0xBE,),
    "Redwood Cove": (0xAA, 0xAC, 0xAD, 0xAE, 0xB5),
    "Crestmont": (0xAF, 0xB6),
    "Lion Cove": (0xBD, 0xC5, 0xC6),
    "Cougar Cove": (0xCC,),
}
_INTEL_EFFICIENT = {
    "Golden Cove": "Gracemont",
    "Redwood Cove": "Crestmont",
    "Lion Cove": "Skymont",
    "Cougar Cove": "Darkmont",
}
_ARM = {
    (0x41, 0xD0C): "Neoverse N1",
    (0x41, 0xD40): "Neoverse V1",
    (0x41, 0xD49): "Neoverse N2",
    (0x41, 0xD4F): "Neoverse V2",
    (0x6D, 0xD49): "Neoverse N2",
    (0x61, 0x023): "Apple M1 P",
    (0x61, 0x025): "Apple M1 P",
    (0x61, 0x029): "Apple M1 P",
}


def name_core(info: CpuInfo, efficient: bool = False) -> str | None:
    """The core's name, or None. `efficient` picks the small core of a hybrid Intel CPU."""
    if info.implementer is not None and info.part is not None:
        return _ARM.get((info.implementer, info.part))
    if info.model is None:
        return None
    if info.vendor == "AuthenticAMD":
        if info.family == 0x17:
            return "Zen 2" if info.model >= 0x30 else "Zen"
        if info.family == 0x19:
            return "Zen 3" if info.model < 0x10 or 0x20 <= info.model < 0x60 else "Zen 4"
        if info.family == 0x1A and (info.model < 0x50 or 0x60 <= info.model < 0x80):
            return "Zen 5"
    if info.vendor == "GenuineIntel" and info.family == 6:
        name = next((name for name, models in _INTEL.items() if info.model in models), None)
        return _INTEL_EFFICIENT.get(name or "") if efficient else name
    return None


def core_of(cpu: int) -> str | None:
    """The name of this machine's core number `cpu`."""
    if cpu in (read_cpu_list("/sys/devices/cpu_lowpower/cpus") or ()):
        return "Crestmont"  # Only Arrow Lake H has this third kind.
    return name_core(read_cpuinfo(cpu), cpu in (read_cpu_list("/sys/devices/cpu_atom/cpus") or ()))
