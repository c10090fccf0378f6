"""A kernel's build folder, and the architecture that it is for."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from cyclebench.errors import MachineError, UsageError
from cyclebench.machine.files import read_text


class Architecture(NamedTuple):
    machine: str
    """As `uname -m` and the GNU triplet spell it."""
    kbuild: str
    """As ARCH does."""
    options: tuple[str, ...]
    """What its kernels' configurations all have."""


_ARCHITECTURES = (
    Architecture("x86_64", "x86", ("X86_64",)),
    Architecture("aarch64", "arm64", ("ARM64",)),
    Architecture("powerpc64le", "powerpc", ("PPC64", "CPU_LITTLE_ENDIAN")),
    Architecture("powerpc64", "powerpc", ("PPC64",)),
    Architecture("powerpc", "powerpc", ("PPC32",)),
    Architecture("riscv64", "riscv", ("RISCV", "64BIT")),
)
_ALIASES = {"amd64": "x86_64", "ppc64le": "powerpc64le", "ppc64": "powerpc64", "ppc": "powerpc"}


class Headers(NamedTuple):
    folder: Path
    release: str
    options: frozenset[str]
    """Those that are on, without CONFIG_."""

    @property
    def architecture(self) -> Architecture | None:
        return next((each for each in _ARCHITECTURES if self.options.issuperset(each.options)), None)


def architecture_named(name: str) -> Architecture | None:
    """The one that `uname -m`, a triplet or ARCH calls `name`."""
    name = _ALIASES.get(name, name)
    found = [each for each in _ARCHITECTURES if each.machine == name]
    return next(iter(found or (each for each in _ARCHITECTURES if each.kbuild == name)), None)


def find_headers(given: str | None, root: Path = Path("/")) -> Headers:
    """Those in `given`, or else the running kernel's."""
    running = os.uname().release
    folder = Path(given).absolute() if given else root / "lib/modules" / running / "build"
    generated = folder / "include/generated"
    release = re.search(r'UTS_RELEASE "(.*)"', read_text(str(generated / "utsrelease.h")) or "")
    configuration = read_text(str(generated / "autoconf.h"))
    if not (release and configuration and (folder / "Makefile").is_file()):
        if given:
            raise UsageError(
                f"{given} is not a kernel's build folder",
                "give one like /lib/modules/RELEASE/build, or a tree after `make modules_prepare`",
            )
        raise MachineError(
            f"the headers of Linux {running} are not installed",
            f"install linux-headers-{running} (or kernel-devel), or give --kernel-headers DIR",
        )
    options = frozenset(re.findall(r"^#define CONFIG_(\w+) 1$", configuration, re.MULTILINE))
    for needed in ("MODULES", "MODULE_UNLOAD", "DEBUG_FS"):
        if needed not in options:
            raise MachineError(
                f"Linux {release[1]} was built without CONFIG_{needed}", "use a kernel that has it"
            )
    return Headers(folder, release[1], options)
