"""`run --disassemble`."""

import ctypes.util
import json
import os
import shutil
import subprocess
import sys

import pytest

from cyclebench.api.keywords import new_request
from cyclebench.errors import MachineError
from cyclebench.suites import BuiltInSuite
from cyclebench.targets import listing
from cyclebench.targets.kinds.assembly import Assembly
from cyclebench.targets.kinds.statement import Statement
from cyclebench.targets.native.machine_code import MAX_LINES, read_code
from cyclebench.targets.target import TargetOptions

X86 = os.uname().machine == "x86_64"
MULTIPLY = "imul rax, rbx" if X86 else "mul x0, x0, x1"
pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or os.uname().machine not in ("x86_64", "aarch64"),
    reason="needs ELF on x86-64 or arm64",
)

CALLS = """
#include <string.h>
static __attribute__((noinline)) long helper(long a) { return a * a; }
long bench_outer(char *p, size_t n) { memset(p, 1, n); return helper(n) + 1; }
long bench_other(long a) { return a; }
"""


def listed(named, **options):
    targets = new_request("run", [named]).named[0].resolve(TargetOptions(**options), lambda *_: [])
    return [listing.with_listing(target) for target in targets]


def words(target):
    return [" ".join(line.split()[1:]) or line for line in target.disassembly]


def test_the_listing_is_saved_and_shown(cli, tmp_path):
    shown = cli("run", "--asm", MULTIPLY, "--disassemble", "--budget", "0.2", "-o", "r.json").stdout
    (line,) = json.loads((tmp_path / "r.json").read_text())["benchmarks"][0]["disassembly"]
    assert " ".join(line.split()) == f"0 {MULTIPLY}" and line in shown


def test_a_snippet_is_listed_without_its_loop_or_its_init():
    inner = "1: dec ecx; jnz 1b" if X86 else "1: sub x2, x2, #1; cbnz x2, 1b"
    (target,) = listed(Assembly(f"{MULTIPLY}; {inner}"), asm_init="nop")
    assert len(words(target)) == 3 and words(target)[0] == MULTIPLY
    assert words(target)[2].endswith("+0x4")


def test_a_function_is_listed_with_what_it_calls(tmp_path):
    (tmp_path / "f.c").write_text(CALLS)
    outer, other = map(words, listed(str(tmp_path / "f.c")))
    call = "call" if X86 else "bl"
    assert {f"{call} memset", f"{call} helper", "helper:"} <= set(outer)
    assert len(other) <= 3 and other[-1] == "ret"


def test_cxx_functions_of_one_name_are_told_apart(tmp_path):
    (tmp_path / "f.cpp").write_text(
        "namespace a { static int bench_f() { return 0x111; } }\n"
        "namespace b { namespace { int bench_f() { return 0x222; } } }\n"
        "int bench_g() { return 0x333; }\n"
    )
    for target, value in zip(listed(str(tmp_path / "f.cpp")), ("0x111", "0x222", "0x333"), strict=True):
        assert value in " ".join(words(target))


def test_a_label_with_no_size_ends_at_its_last_exit(tmp_path):
    branch = "jz 1f" if X86 else "b.eq 1f"
    (tmp_path / "f.S").write_text(f"bench_f: {branch}\nret\n1: nop\nret\nafter: nop\nret\n")
    assert words(listed(str(tmp_path / "f.S"))[0])[1:] == ["ret", "nop", "ret"]


def test_an_indirect_function_lists_the_variant_that_runs(tmp_path):
    (tmp_path / "i.c").write_text(
        "static int chosen(void) { return 0x777; }\nstatic void *pick(void) { return chosen; }\n"
        'int f(void) __attribute__((ifunc("pick")));\n'
    )
    subprocess.run(["cc", "-O2", "-s", "-shared", "-fPIC", "i.c", "-o", "libi.so"], cwd=tmp_path, check=True)
    (target,) = listed(f"{tmp_path}/libi.so:f", signature="int f(void)")
    assert "0x777" in " ".join(words(target)) and words(target)[-1] == "ret"


def test_a_library_is_found_by_its_soname():
    (target,) = listed(f"{ctypes.util.find_library('c')}:abs", signature="int abs(int x)")
    assert len(words(target)) < 8 and words(target)[-1] == "ret"


def test_a_long_function_is_cut_and_says_so(tmp_path):
    (tmp_path / "f.c").write_text('void bench_f(void) { __asm__(".rept 2000\\nnop\\n.endr"); }')
    lines = listed(str(tmp_path / "f.c"))[0].disassembly
    assert len(lines) == MAX_LINES + 1 and "cut at" in lines[-1]


def test_what_cannot_be_listed_is_still_measured_and_says_why(tmp_path):
    (tmp_path / "f.c").write_text(CALLS)
    for (target, *_), why in (
        (listed(Statement("pass")), "native"),
        (listed(str(tmp_path / "f.c"), ldflags=["-s"]), "-s"),
    ):
        assert not target.disassembly and why in target.notices[0].message


def test_without_capstone_the_extra_is_named(monkeypatch):
    monkeypatch.setattr(listing, "find_spec", lambda name: None)
    with pytest.raises(MachineError, match="`asm` extra"):
        listed(Assembly(MULTIPLY))


@pytest.mark.skipif(not shutil.which("aarch64-linux-gnu-gcc"), reason="needs a compiler for arm64")
def test_arm64_code_is_read_on_any_machine(tmp_path):
    (tmp_path / "f.c").write_text(CALLS)
    subprocess.run(
        ["aarch64-linux-gnu-gcc", "-O2", "-shared", "-fPIC", "f.c", "-o", "f.so"], cwd=tmp_path, check=True
    )
    code = read_code(str(tmp_path / "f.so"))
    lines = [
        " ".join(line.text.split()[1:]) for line in code.listing(code.addresses["bench_outer"], "bench_outer")
    ]
    assert {"bl memset", "bl helper", "mul x0, x0, x0"} <= set(lines)


def test_a_suite_lists_the_loop_that_it_times():
    (target,) = map(listing.with_listing, BuiltInSuite("memory", [0]).resolve(TargetOptions(), None))
    assert len(words(target)) > 64 and "ret" in words(target)
