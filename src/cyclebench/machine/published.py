"""What others have measured of known cores.

x86 latencies are from the InstLatx64 dumps. Neoverse N1 and V1 and the M1 are from ocxtal/insn_bench_aarch64,
and Neoverse N2 and V2 from LLVM's scheduling models.
"""

Latency = float | tuple[float, float]
"""In cycles; a pair is a range, for an instruction whose time depends on its operands."""

_X86 = ("add", "mul", "crc32", "popcnt", "pdep", "fmul", "fadd", "fdiv", "aes", "load")
_ARM = ("add", "mul", "fmul", "fadd", "load")
_LATENCIES: dict[str, tuple[tuple[str, ...], tuple[Latency | None, ...]]] = {
    "Zen 2": (_X86, (1, 3, 3, 1, None, 3, 3, 13, 4, 4)),
    "Zen 3": (_X86, (1, 3, 3, 1, 3, 3, 3, 13.5, 4, 4)),
    "Zen 4": (_X86, (1, 3, 3, 1, 3, 3, 3, 13, 4, 4)),
    "Zen 5": (_X86, (1, 3, 3, 1, 3, 3, 2, 13, 4, 4)),
    "Skylake": (_X86, (1, 3, 3, 3, 3, 4, 4, (13, 14), 4, 4)),
    "Ice Lake": (_X86, (1, 3, 3, 3, 3, 4, 4, (13, 14), 3, 5)),
    "Golden Cove": (_X86, (1, 3, 3, 3, 3, 4, 2, (13, 14), 3, 5)),
    "Gracemont": (_X86, (1, 5, 3, None, None, None, None, None, None, 3)),
    "Lion Cove": (_X86, (1, 3, 4, 4, 4, 3, 2, 10, 3, 4)),
    "Skymont": (_X86, (1, 4, 3, 3, 3, 3, 2, 13, 3, 4)),
    "Neoverse N1": (_ARM, (1, 4, 3, 2, 4)),
    "Neoverse V1": (_ARM, (1, 2, 3, 2, 4)),
    "Neoverse N2": (_ARM, (1, 2, 3, 2, 4)),
    "Neoverse V2": (_ARM, (1, 2, 3, 2, 4)),
    "Apple M1 P": (_ARM, (1, 3, 4, 3, 3)),
}

# Instructions dispatched a cycle, for the cores that run two threads. Zen 5 is wider, but has not shown more.
_DISPATCH_WIDTH = {
    "Zen 2": 5,
    "Zen 3": 6,
    "Zen 4": 6,
    "Zen 5": 6,
    "Skylake": 4,
    "Ice Lake": 5,
    "Golden Cove": 6,
    "Redwood Cove": 6,
}


BRANCH_A_CYCLE = ("Zen 3", "Zen 4")
"""Cores on which we have seen a loop of one branch take a cycle a turn alone, and 1.5 to 2 when shared."""


def published_latency(core: str | None, instruction: str) -> Latency | None:
    names, values = _LATENCIES.get(core or "", ((), ()))
    return dict(zip(names, values, strict=True)).get(instruction)


def canary_ceiling(core: str | None) -> float | None:
    """The most cycles an instruction that the canary can take on this core when it runs alone."""
    width = _DISPATCH_WIDTH.get(core or "")
    return 1.08 / width if width else None
