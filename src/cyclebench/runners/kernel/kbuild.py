"""Runs the kernel's own build system, for this machine or another."""

import contextlib
import fcntl
import hashlib
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from cyclebench.errors import MachineError, UsageError
from cyclebench.machine.cache import cache_folder
from cyclebench.runners.kernel.headers import Architecture, Headers, architecture_named, find_headers
from cyclebench.switches import debug
from cyclebench.targets.native.compiler import MAX_MESSAGE_LINES

# Kbuild passes paths to the shell and to make unquoted.
_PLAIN_PATH = re.compile(r"[\w./+@-]+", re.ASCII)
# Nothing traces our module, and describing its types would need pahole and take time.
NO_BTF = "CONFIG_DEBUG_INFO_BTF_MODULES="

_SHOW_COMMANDS = """\
obj-m := commands.o
define commands
$(CURDIR)
$(CC) $(c_flags)
$(LD) $(KBUILD_LDFLAGS)
endef
$(obj)/commands.o: FORCE
\t$(file >$(obj)/commands.txt,$(commands))
"""


class Toolchain(NamedTuple):
    headers: Headers | None
    """None if they are only on the machine that will build the module."""
    architecture: Architecture | None
    variables: Mapping[str, str]
    """For make: ARCH, CROSS_COMPILE, CC and LLVM, where they are not the default."""

    @property
    def machine(self) -> str:
        return self.architecture.machine if self.architecture else "this architecture"

    def need_headers(self) -> Headers:
        if self.headers is None and "ARCH" in self.variables:
            raise UsageError("a C source is read with its kernel's headers", "give --kernel-headers DIR")
        return self.headers or find_headers(None)


class Commands(NamedTuple):
    """How the kernel compiles and links a module's files."""

    folder: str
    compile: list[str]
    link: list[str]


def find_toolchain(given_headers: str | None, cc: str | None) -> Toolchain:
    """The architecture is the headers' if they are given, or else that of ARCH, the cross compiler or this machine."""
    prefix = os.environ.get("CROSS_COMPILE", "")
    if cc and (cross := re.fullmatch(r"((?:.*/)?\w+(?:-\w+){1,3}-)gcc(-[\d.]+)?", cc)):
        prefix = cross[1]
    if cc and not shutil.which(cc) and not shutil.which(cc.split()[0]):
        raise UsageError(f"no compiler named {cc!r}", "check --cc")
    host = architecture_named(os.uname().machine)
    named = os.environ.get("ARCH") or os.path.basename(prefix).partition("-")[0]
    architecture, headers = architecture_named(named) if named else host, None
    if given_headers:
        headers = find_headers(given_headers)
        architecture = headers.architecture
    elif architecture == host:
        with contextlib.suppress(MachineError):
            headers = find_headers(None)

    variables = {"ARCH": os.environ.get("ARCH", ""), "CROSS_COMPILE": prefix, "CC": cc or ""}
    if architecture and architecture != host:
        variables["ARCH"] = architecture.kbuild
        variables["CROSS_COMPILE"] = prefix or f"{architecture.machine}-linux-gnu-"
    if headers and "CC_IS_CLANG" in headers.options:
        variables["LLVM"] = os.environ.get("LLVM", "1")
    return Toolchain(headers, architecture, {name: value for name, value in variables.items() if value})


@contextlib.contextmanager
def workshop(toolchain: Toolchain) -> Iterator[Path]:
    """A folder of ours alone for the block. It is kept between runs, so that only what changed is compiled."""
    headers, root = toolchain.need_headers(), cache_folder("kernel")
    if not _PLAIN_PATH.fullmatch(str(root)):
        with tempfile.TemporaryDirectory(prefix="cyclebench-kernel-") as scratch:
            yield Path(scratch)
        return
    identity = (
        os.path.realpath(headers.folder),
        headers.release,
        sorted(headers.options),
        # A kernel that is built again may keep its release and its options.
        [path.stat().st_mtime_ns for path in headers.folder.glob("Module.symvers")],
        toolchain.variables,
    )
    folder = root / hashlib.blake2b(repr(identity).encode(), digest_size=8).hexdigest()
    folder.mkdir(exist_ok=True)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield folder


def run_tool(command: Sequence[str], folder: str | Path | None = None) -> subprocess.CompletedProcess[str]:
    debug(f"running {shlex.join(command)}")
    # An outer make's options and overrides are not meant for the kernel's.
    environment = {name: value for name, value in os.environ.items() if name not in ("MAKEFLAGS", "MFLAGS")}
    try:
        return subprocess.run(
            command,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
    except OSError as error:
        raise MachineError(
            f"cannot run {command[0]} ({error.strerror})", "install it, or name another compiler with --cc"
        ) from None


def shortened(messages: str, folder: Path) -> str:
    lines = messages.replace(f"{folder}{os.sep}", "").splitlines()
    # Every copy of a call fails alike, and make adds nothing.
    kept = dict.fromkeys(line for line in lines if not re.match(r"make(\[\d+\])?: (\*\*\* \[|Leaving)", line))
    return "\n".join(list(kept)[:MAX_MESSAGE_LINES])


def commands(toolchain: Toolchain, shop: Path) -> Commands:
    folder = shop / "commands"
    if not (folder / "commands.txt").exists():
        folder.mkdir(exist_ok=True)
        (folder / "Kbuild").write_text(_SHOW_COMMANDS)
        done = _make(toolchain, folder, "commands.o")
        # Without a compiler make still succeeds, with flags that are wrong.
        if done.returncode or "not found" in done.stderr or not (folder / "commands.txt").exists():
            shutil.rmtree(folder)
            raise _broken(toolchain, done.stderr, folder)
    directory, compile_line, link_line = os.fsdecode((folder / "commands.txt").read_bytes()).splitlines()[:3]
    words = [word for word in shlex.split(compile_line) if not word.startswith("-Wp,-M")]
    return Commands(directory, words, shlex.split(link_line))


def build_module(toolchain: Toolchain, folder: Path) -> Path:
    """Writing a changed file removes the module, so one that is there is current."""
    module = folder / "cyclebench.ko"
    if module.exists():
        return module
    done = _make(toolchain, folder, f"-j{min(os.cpu_count() or 1, 8)}", "modules")
    if not done.returncode and module.exists():
        return module
    module.unlink(missing_ok=True)
    detail = shortened(done.stderr, folder)
    if missing := re.findall(r'"(\w+)" \[.*\] undefined', detail):
        raise UsageError(
            f"the kernel does not export {', '.join(missing)}",
            "a module has no C library: call what Module.symvers lists, or #include the source that has it",
        )
    if re.search(r"snippet\d+\.o", done.stderr):
        syntax = "Intel syntax, and " if toolchain.machine == "x86_64" else ""
        raise UsageError(
            "an --asm snippet does not assemble", f"use {syntax}numbers as labels (1: and 1b)", detail
        )
    if re.search(r"source\d+\.o", done.stderr):
        raise UsageError("the calls do not compile as kernel code", "check --arg and --cflags", detail)
    raise _broken(toolchain, done.stderr, folder)


def _make(toolchain: Toolchain, folder: Path, *goals: str) -> subprocess.CompletedProcess[str]:
    variables = [f"{name}={value}" for name, value in toolchain.variables.items()]
    return run_tool(
        ["make", "-s", "-C", str(toolchain.need_headers().folder), f"M={folder}", NO_BTF, *variables, *goals]
    )


def _broken(toolchain: Toolchain, messages: str, folder: Path) -> MachineError:
    return MachineError(
        f"cannot build a module for Linux {toolchain.need_headers().release}",
        "install the compiler that built that kernel, or name one with --cc or CROSS_COMPILE",
        shortened(messages, folder),
    )
