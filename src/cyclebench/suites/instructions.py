"""The `instructions` suite: known latencies, as the proof that cycles are right on this machine."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from cyclebench.errors import MachineError
from cyclebench.machine.cores import core_of
from cyclebench.machine.cpuinfo import read_cpuinfo
from cyclebench.machine.published import published_latency
from cyclebench.machine.topology import alike_cpus
from cyclebench.model import Benchmark, Result, notices
from cyclebench.targets.native.snippet import Snippet, snippet_targets
from cyclebench.targets.target import Target, TargetOptions

AGREES_WITHIN = 0.03


class _Instruction(NamedTuple):
    key: str
    """Its name in the published tables."""
    name: str
    form: str
    """With `{}` for the register that carries the chain."""
    registers: Sequence[str]
    flag: str = ""
    """What /proc/cpuinfo must list."""
    init: str = ""


_GENERAL = ("rax", "rcx", "rdx", "rsi", "rdi", "rbp", "r8", "r9", "r10", "r11", "r12", "r13")
_XMM = tuple(f"xmm{number}" for number in range(12))
# Division is quicker when the divisor is a power of two, or the quotient short. This one keeps it near 1.
_DIVISOR = "mov rax, 0x3ff0000000000001; movq xmm15, rax; mov rax, 0x3ff921fb54442d18; " + "; ".join(
    f"movq {register}, rax" for register in _XMM
)
_X86_64 = (
    _Instruction("add", "add r64", "add {0}, rbx", _GENERAL),
    _Instruction("mul", "imul r64", "imul {0}, rbx", _GENERAL),
    _Instruction(
        "crc32",
        "crc32 r32",
        "crc32 {0}, ebx",
        ("eax", "ecx", "edx", "esi", "edi", "ebp", "r8d", "r9d", "r10d", "r11d"),
        "sse4_2",
    ),
    _Instruction("popcnt", "popcnt r64", "popcnt {0}, {0}", _GENERAL, "popcnt"),
    _Instruction("pdep", "pdep r64", "pdep {0}, {0}, rbx", _GENERAL, "bmi2"),
    _Instruction("fmul", "mulsd", "mulsd {0}, xmm15", _XMM),
    _Instruction("fadd", "addsd", "addsd {0}, xmm15", _XMM),
    _Instruction("fdiv", "divsd", "divsd {0}, xmm15", _XMM, init=_DIVISOR),
    _Instruction("aes", "aesenc", "aesenc {0}, xmm15", _XMM, "aes"),
    _Instruction("load", "L1 load", "mov {0}, [{0}]", _GENERAL, init="mov rdx, rax"),
)

_X = tuple(f"x{number}" for number in range(16))
_D = tuple(f"d{number}" for number in range(16))
_ARM64 = (
    _Instruction("add", "add x", "add {0}, {0}, x17", _X),
    _Instruction("mul", "mul x", "mul {0}, {0}, x17", _X, init="orr x17, x17, #1"),
    _Instruction(
        "crc32", "crc32c w", "crc32cw {0}, {0}, w17", [f"w{number}" for number in range(16)], "crc32"
    ),
    _Instruction("fmul", "fmul d", "fmul {0}, {0}, d31", _D),
    _Instruction("fadd", "fadd d", "fadd {0}, {0}, d31", _D),
    _Instruction("aes", "aese", "aese {0}.16b, v31.16b", [f"v{number}" for number in range(16)], "aes"),
    _Instruction("load", "L1 load", "ldr {0}, [{0}]", _X),
)
_TABLES = {"x86_64": _X86_64, "amd64": _X86_64, "aarch64": _ARM64, "arm64": _ARM64}


def targets(options: TargetOptions, cpus: Sequence[int]) -> list[Target]:
    """One chain gives an instruction's latency. Many independent ones give its throughput."""
    table = _TABLES.get(os.uname().machine)
    if table is None:
        raise MachineError("the instructions suite is for x86-64 and arm64", "measure a .S file of your own")
    cpu = alike_cpus(list(cpus))[0]
    core, flags = core_of(cpu), read_cpuinfo(cpu).flags
    rows = [(each, kind) for kind in ("latency", "throughput") for each in table]
    snippets = []
    for each, kind in rows:
        registers = each.registers[:1] if kind == "latency" else each.registers
        snippets.append(Snippet("; ".join(map(each.form.format, registers)), each.init, len(registers)))

    found = []
    for (each, kind), target in zip(rows, snippet_targets(snippets, options), strict=True):
        published = published_latency(core, each.key) if kind == "latency" else None
        text = f"{published[0]}-{published[1]}" if isinstance(published, tuple) else published
        found.append(
            target._replace(
                id=f"instructions:{each.key}:{kind}",
                name=f"{each.name} {kind}",
                info={} if published is None else {"published": text},
                absent=f"This CPU lacks {each.flag}."
                if flags and each.flag and each.flag not in flags
                else None,
            )
        )
    return found


def finish(result: Result, benchmarks: list[Benchmark]) -> None:
    known = [each for each in benchmarks if "published" in each.info]
    if not known and any(each.id.endswith(":latency") for each in benchmarks):
        result.notices.append(notices.UNKNOWN_CORE)
    for each in known:
        ends = [float(end) for end in str(each.info["published"]).split("-")]
        if each.mode == "throughput" and each.cycles and not each.has_notice("shared-core"):
            low, high = ends[0] * (1 - AGREES_WITHIN), ends[-1] * (1 + AGREES_WITHIN)
            # A division's time depends on its operands, so a published figure is only one of several.
            if ":fdiv:" not in each.id and not low <= each.cycles.value <= high:
                each.notices.append(notices.UNLIKE_PUBLISHED)
