"""The whole core compiles and links for macOS. Nothing here runs it."""

import importlib.util
import os
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest
from emulated.rig import PROJECT, call, missing
from emulated.rig.host import CACHE

from cyclebench.targets.native.compiler import find_compiler
from cyclebench.targets.native.source import find_functions
from cyclebench.targets.target import TargetOptions

pytestmark = pytest.mark.emulated

MACH_O_64 = bytes.fromhex("cffaedfe")


@pytest.mark.parametrize("target", ["aarch64-macos", "x86_64-macos"])
def test_the_core_builds_for_macos(target, tmp_path):
    if not importlib.util.find_spec("ziglang"):
        missing("zig is missing; run `make test-emulated`, or `pip install ziglang`")
    # Python's headers are portable, but for the one that describes the system that they were built on.
    (tmp_path / "python").mkdir()
    for entry in os.scandir(sysconfig.get_path("include")):
        if entry.name != "pyconfig.h":
            copy = shutil.copytree if entry.is_dir() else shutil.copy
            copy(entry.path, tmp_path / "python" / entry.name)
    shutil.copy(Path(__file__).with_name("counters") / "macos_pyconfig.h", tmp_path / "python/pyconfig.h")

    zig = [sys.executable, "-m", "ziglang", "cc", "-target", target, "-std=gnu11", "-O1", "-shared"]
    flags = ["-Wall", "-Wextra", "-Wshadow", "-Werror", "-D_GNU_SOURCE=1", "-Wl,-undefined,dynamic_lookup"]
    includes = [
        f"-I{PROJECT}/csrc",
        f"-I{PROJECT}/src/cyclebench",
        f"-I{PROJECT}/src/cyclebench/include",
        "-isystem",
        tmp_path / "python",
    ]
    caches = {"ZIG_GLOBAL_CACHE_DIR": str(CACHE / "zig"), "ZIG_LOCAL_CACHE_DIR": str(tmp_path / "zig")}
    output = tmp_path / "_core.so"
    call(
        *zig,
        *flags,
        *includes,
        *sorted((PROJECT / "csrc").rglob("*.c")),
        "-o",
        output,
        env=os.environ | caches,
    )
    built = output.read_bytes()
    assert built.startswith(MACH_O_64)
    assert b"_PyInit__core" in built and b"kperf.framework" in built


@pytest.mark.parametrize("target", ["aarch64-macos", "x86_64-macos"])
def test_a_c_file_needs_no_signature_on_macos(target, tmp_path, monkeypatch):
    if not importlib.util.find_spec("ziglang"):
        missing("zig is missing; run `make test-emulated`, or `pip install ziglang`")
    monkeypatch.setenv("ZIG_GLOBAL_CACHE_DIR", str(CACHE / "zig"))
    monkeypatch.chdir(tmp_path)  # For a macOS target, `zig cc --version` writes an empty a.o.
    source = tmp_path / "it.c"
    source.write_text(
        "#include <stdint.h>\n#include <stddef.h>\nstatic int state;\nvoid setup_sum(size_t size) { state = 1; }\n"
        "static uint64_t bench_sum(const uint8_t *data, size_t size) { return data[size - 1] + state; }\n"
    )
    zig = f"{sys.executable} -m ziglang cc -target "
    as_elf = find_functions(find_compiler(zig + "x86_64-linux-gnu"), source, None, TargetOptions(), False)
    monkeypatch.setattr(sys, "platform", "darwin")
    options = TargetOptions(cc=zig + target)
    (function,), others = find_functions(find_compiler(options.cc), source, None, options, False)
    assert [each.name for each in function.parameters] == ["data", "size"] and "setup_sum" in others
    assert function.parameters == as_elf[0][0].parameters
