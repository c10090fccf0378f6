"""What `--kernel` refuses, and what `--emit` writes. Nothing is compiled or loaded."""

import os
import shutil
import subprocess

import pytest

from cyclebench.api.keywords import new_request
from cyclebench.api.pipeline import carry_out
from cyclebench.errors import UsageError
from cyclebench.model import Result
from cyclebench.runners.kernel.kbuild import find_toolchain
from cyclebench.targets.kinds.statement import Statement


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        ("f.py:f", {}, "f.py:f is Python, which cannot run in the kernel; leave out --kernel"),
        ("json:dumps", {}, "is Python"),
        (Statement("1"), {}, "-c does not work with --kernel"),
        ("f.cpp", {}, "cannot go into a kernel module"),
        ("libm.so.6:sin", {}, "cannot go into a kernel module"),
        ("memory", {}, "does not run in the kernel"),
        ("missing.c:f", {}, "no such target"),
        (".", {}, "has no C file"),
        ("rng", {"ldflags": ["-lm"]}, "--ldflags does not work with --kernel"),
        ("rng", {"disassemble": True}, "--disassemble does not work with --kernel"),
    ],
)
def test_what_a_module_cannot_hold_is_bad_usage(tmp_path, monkeypatch, target, options, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "f.py").write_text("def f(): pass")
    (tmp_path / "f.cpp").write_text("void bench_f() {}")
    with pytest.raises(UsageError, match=message):
        carry_out(Result(), new_request("run", [target], kernel=True, **options))


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("run --kernel rng", 3, "--kernel cannot run here"),
        ("compare --kernel rng", 3, "--kernel cannot run here"),
        ("run --kernel rng --events branches", 2, "counts only cycles"),
        ("compare --kernel rng --git HEAD", 2, "--git does not work with --kernel"),
        ("run --kernel rng --kernel-headers .", 2, "is not a kernel's build folder"),
        ("run --kernel rng --emit out --json", 2, "measures nothing"),
    ],
)
def test_the_command_says_why_in_one_line(cli, words, status, message):
    done = cli(*words.split(), status=status)
    assert message in done.stderr and done.stderr.count("\n") == 1 and not done.stdout


def test_emit_needs_no_root_and_splits_the_trials_into_rounds(cli, tmp_path):
    cli("run", "--kernel", "rng", "-k", "get_random", "--emit", "out", "--cpus", "77")
    assert os.access(tmp_path / "out/load.sh", os.X_OK)
    first, _, *rounds = (tmp_path / "out/plan.txt").read_text().splitlines()
    assert first == "load 77 1"
    assert [int(line.split()[5]) for line in rounds] == [2000] * 15


def test_emit_replaces_its_own_folder_and_its_stale_module_but_not_the_users_files(cli, tmp_path):
    cli("run", "--kernel", "rng", "--emit", "out")
    (tmp_path / "out/cyclebench.ko").touch()
    cli("run", "--kernel", "rng", "-k", "get_random", "--emit", "out")
    assert not (tmp_path / "out/cyclebench.ko").exists()
    (tmp_path / "Makefile").write_text("mine")
    assert "holds other files" in cli("run", "--kernel", "rng", "--emit", ".", status=2).stderr
    assert (tmp_path / "Makefile").read_text() == "mine"


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
def test_the_headers_decide_the_architecture_and_the_makefile_remembers_it(cli, tmp_path, fake_headers):
    fake_headers(tmp_path / "board", "RISCV", "64BIT")
    cli("run", "--kernel", "rng", "--emit", "out", "--kernel-headers", "board")
    assert "rdrand" not in (tmp_path / "out/plan.txt").read_text()
    made = subprocess.run(["make", "-s", "-C", tmp_path / "out"], capture_output=True, text=True)
    assert "given riscv riscv64-linux-gnu- modules" in made.stdout
    refused = cli("run", "--kernel", "--asm", "nop", "--emit", "out", "--kernel-headers", "board", status=3)
    assert "--asm works on x86-64 and arm64" in refused.stderr


def test_cross_compile_names_the_architecture(monkeypatch):
    monkeypatch.setenv("CROSS_COMPILE", "/opt/bin/powerpc64le-none-linux-")
    toolchain = find_toolchain(None, None)
    assert toolchain.variables == {"ARCH": "powerpc", "CROSS_COMPILE": "/opt/bin/powerpc64le-none-linux-"}
    with pytest.raises(UsageError, match="--kernel-headers"):
        toolchain.need_headers()
