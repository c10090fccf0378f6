"""Instructions given with --asm.

A snippet is repeated in two loops, a long one and a short one. Their difference is the cost of the extra copies
alone: the loop, the call and --asm-init all cancel.
"""

import os
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from cyclebench.errors import MachineError, UsageError
from cyclebench.targets.bodies.native import NativeCode
from cyclebench.targets.native.compiler import build_library, find_compiler
from cyclebench.targets.native.flags import link_flags
from cyclebench.targets.target import Target, TargetOptions

# Enough that the loop's own branch is never the limit, and few enough to fit every decoded-instruction cache.
SHORT_LOOP_INSTRUCTIONS = 64
SCRATCH_BYTES = 1 << 16


class Snippet(NamedTuple):
    text: str
    init: str = ""
    instructions: int = 1
    """How many of the measured instruction it holds; the cost is then given for each."""


def snippet_target(text: str, options: TargetOptions) -> Target:
    return snippet_targets([Snippet(text, options.asm_init)], options)[0]


def snippet_targets(snippets: Sequence[Snippet], options: TargetOptions) -> list[Target]:
    """Several snippets, in one library."""
    machine = os.uname().machine
    if machine not in _ARCHITECTURES:
        raise MachineError(f"--asm works on x86-64 and arm64, not {machine}", "put the code in a .S file")
    header, write = _ARCHITECTURES[machine]
    copies = [
        max(1, SHORT_LOOP_INSTRUCTIONS // len(re.split(r"[;\n]", each.text.strip()))) for each in snippets
    ]
    source = header + "".join(
        _exported(f"cb{number}_{role}", write(snippet, count))
        for number, (snippet, short) in enumerate(zip(snippets, copies, strict=True))
        for role, count in (("long", 3 * short), ("short", short), ("one", 1), ("none", 0))
    )
    compiler = find_compiler(options.cc)
    try:
        # With no -O, zig would first build its debugging runtime.
        library = build_library(
            compiler, "", ["-O2", *options.cflags], ("snippet.s", source + _DATA), link_flags()
        )
    except UsageError as error:
        # Every copy fails alike, so each message is shown once.
        messages = dict.fromkeys(
            re.sub(r"^snippet\.s:[0-9:]* *", "", line) for line in error.detail.splitlines()
        )
        syntax = "use Intel syntax, and" if "intel" in header else "use"
        remedy = f"{syntax} numbers as labels (1: and 1b)"
        raise UsageError(
            f"--asm {snippets[0].text!r} does not assemble", remedy, "\n".join(messages)
        ) from None

    targets = []
    for number, snippet in enumerate(snippets):
        code = NativeCode(
            str(library),
            f"cb{number}_",
            roles={"first": "one", "body": "long", "overhead": "short"},
            latency_roles={"first": "one", "body": "one", "overhead": "none"},
            calls_per_loop=2 * copies[number] * snippet.instructions,
        )
        name = snippet.text
        identifier = f"asm:{name}" + (f" [{snippet.init}]" if snippet.init else "")
        targets.append(Target(identifier, name, code, build=compiler.describe(options.cflags)))
    return targets


def _exported(name: str, body: str) -> str:
    name = f"_{name}" if _MACH_O else name
    return f".text\n.globl {name}\n.p2align 6\n{name}:\n{body}\n"


def _spare(candidates: Sequence[str], snippet: Snippet, pattern: str) -> str:
    """A register for the loop's count that the user's text does not touch."""
    text = f"{snippet.text}\n{snippet.init}".lower()
    for number in candidates:
        if not re.search(pattern.format(number), text):
            return number
    raise UsageError(
        "the snippet leaves no register for the loop's count", "use one register fewer, or a .S file"
    )


def _x86_64(snippet: Snippet, copies: int) -> str:
    count = "r" + _spare(("15", "14", "13", "12", "10", "9", "8"), snippet, r"\br{}[bwd]?\b")
    saved = ("rbx", "rbp", "r12", "r13", "r14", "r15")
    pointers = {"rbx", "rcx", "rsi", "rdi", "rbp", *(f"r{number}" for number in range(8, 16))} - {count}
    wide = re.search(r"\b[yz]mm", f"{snippet.text} {snippet.init}", re.IGNORECASE)
    ones = "vbroadcastsd ymm{}, [rip + cb_ones]" if wide else "movapd xmm{}, [rip + cb_ones]"
    lines = [
        *(f"push {register}" for register in saved),
        "sub rsp, 8",
        "stmxcsr [rsp]",
        f"mov {count}, rdi",
        f"lea rax, [rip + cb_scratch + {SCRATCH_BYTES // 2}]",
        "mov [rax], rax",
        # Loaded, since a core that knows a register's value may fold the instructions that use it.
        *(f"mov {register}, [rax]" for register in sorted(pointers)),
        "xor edx, edx",
        *(ones.format(number) for number in range(16)),
        snippet.init,
        *_loop(snippet, copies, f"dec {count}\njnz 987654b"),
        "vzeroupper" if wide else "",
        "cld",
        "ldmxcsr [rsp]",
        "add rsp, 8",
        *(f"pop {register}" for register in reversed(saved)),
        "ret",
    ]
    return "\n".join(lines)


def _arm64(snippet: Snippet, copies: int) -> str:
    count = "x" + _spare([str(number) for number in range(28, 18, -1)], snippet, r"\b[xw]{}\b")
    pairs = [f"x{n}, x{n + 1}" for n in range(19, 31, 2)] + [f"d{n}, d{n + 1}" for n in range(8, 16, 2)]
    page, offset = (
        ("cb_scratch@PAGE", "cb_scratch@PAGEOFF") if _MACH_O else ("cb_scratch", ":lo12:cb_scratch")
    )
    lines = [
        *(f"stp {pair}, [sp, #-16]!" for pair in pairs),
        f"mov {count}, x0",
        f"adrp x0, {page}",
        f"add x0, x0, {offset}",
        f"add x0, x0, #{SCRATCH_BYTES // 2}",
        "str x0, [x0]",
        # x18 belongs to the platform.
        *(f"ldr x{number}, [x0]" for number in range(1, 29) if number != 18 and f"x{number}" != count),
        *(f"fmov v{number}.2d, #1.0" for number in range(32)),
        snippet.init.replace(";", "\n"),
        *_loop(
            snippet._replace(text=snippet.text.replace(";", "\n")),
            copies,
            f"sub {count}, {count}, #1\ncbnz {count}, 987654b",
        ),
        *(f"ldp {pair}, [sp], #16" for pair in reversed(pairs)),
        "ret",
    ]
    return "\n".join(lines)


def _loop(snippet: Snippet, copies: int, branch: str) -> list[str]:
    return [".p2align 6", "987654:", f".rept {copies}", snippet.text, ".endr", branch]


_MACH_O = os.uname().sysname == "Darwin"
_DATA = f".data\n.p2align 12\ncb_scratch:\n.space {SCRATCH_BYTES}\ncb_ones:\n.double 1.0, 1.0\n"
_X86_64 = ".intel_syntax noprefix\n", _x86_64
_ARM64 = ".arch armv8.5-a+crc+crypto+rng\n", _arm64
_ARCHITECTURES: dict[str, tuple[str, Callable[[Snippet, int], str]]] = {
    "x86_64": _X86_64,
    "amd64": _X86_64,
    "aarch64": _ARM64,
    "arm64": _ARM64,
}
