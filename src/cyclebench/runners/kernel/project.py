"""The folder from which a module is built and loaded. It needs nothing of cyclebench."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from cyclebench.errors import UsageError
from cyclebench.runners.kernel.kbuild import NO_BTF, Toolchain
from cyclebench.runners.kernel.units import Unit
from cyclebench.targets.native.compiler import INCLUDE

MODULE = Path(__file__).with_name("module")

_KBUILD = """\
obj-m := cyclebench.o
cyclebench-y := main.o targets.o {objects}

CB_HERE := $(abspath $(or $(KBUILD_EXTMOD),$(src)))
CB_LIBC = -I$(CB_HERE)/libc -isystem $(shell $(CC) -print-file-name=include)
ccflags-y := -I$(CB_HERE) -I$(CB_HERE)/include -std=gnu11

# Functions are aligned alike and never merged, and no tracing hook is timed with them.
CB_TIMED := -falign-functions=64 $(if $(CONFIG_CC_IS_GCC),-fno-ipa-icf)
"""


def module_files(units: Sequence[Unit], symbols: Sequence[str], toolchain: Toolchain) -> dict[str, bytes]:
    """Each file by its place in the folder, all but plan.txt."""
    ours = [*MODULE.glob("*.h"), *MODULE.glob("libc/*.h"), MODULE / "main.c", MODULE / "load.sh"]
    ours += [MODULE / f"{unit.name}.c" for unit in units if unit.text is None]
    copied = {str(path.relative_to(MODULE)): path for path in ours}
    shared = [INCLUDE / name for name in ("cyclebench.h", "cyclebench/timer.h", "cyclebench/barriers.h")]
    for path in (*shared, *INCLUDE.glob("cyclebench/timers/*.h")):
        copied[f"include/{path.relative_to(INCLUDE)}"] = path
    texts = {"targets.c": _table(symbols), "Kbuild": _kbuild(units), "Makefile": _makefile(toolchain)}
    for unit in units:
        copied |= unit.copied
        texts |= {} if unit.text is None else {f"{unit.name}.c": unit.text}
    return {
        **{name: path.read_bytes() for name, path in copied.items()},
        **{name: os.fsencode(text) for name, text in texts.items()},
    }


def check_emittable(folder: Path) -> None:
    """Only an empty folder, or one that we wrote before, so that no Makefile or main.c of the user's is lost."""
    try:
        in_use = folder.exists() and any(folder.iterdir())
    except OSError as error:
        raise _unwritable(folder, error) from None
    if in_use and not all((folder / name).is_file() for name in ("plan.txt", "load.sh", "target.h")):
        raise UsageError(f"--emit {folder}: the folder holds other files", "name a new or an empty one")


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    """A file that has not changed keeps its date, so that make does not compile it again."""
    try:
        for name, content in files.items():
            path = folder / name
            if not path.is_file() or path.read_bytes() != content:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
                # An earlier module would be run with this plan, and its samples given these names.
                (folder / "cyclebench.ko").unlink(missing_ok=True)
            if name.endswith(".sh"):
                path.chmod(0o755)
    except OSError as error:
        raise _unwritable(folder, error) from None


def _unwritable(folder: Path, error: OSError) -> UsageError:
    return UsageError(f"cannot write the module to {folder} ({error.strerror})", "choose another folder")


def _table(symbols: Sequence[str]) -> str:
    declared = "".join(f"extern const struct cb_target {symbol};\n" for symbol in symbols)
    listed = "".join(f"&{symbol}, " for symbol in symbols)
    return f'#include "target.h"\n{declared}const struct cb_target *const cb_targets[] = {{{listed}0}};\n'


def _kbuild(units: Sequence[Unit]) -> str:
    lines = [_KBUILD.format(objects=" ".join(f"{unit.name}.o" for unit in units))]
    for unit in units:
        lines.append(" ".join([f"CFLAGS_{unit.name}.o := $(CB_TIMED)", *unit.flags]))
        lines.append(" ".join([f"CFLAGS_REMOVE_{unit.name}.o := $(CC_FLAGS_FTRACE)", *unit.removed_flags]))
    return "\n".join(lines) + "\n"


def _makefile(toolchain: Toolchain) -> str:
    """Its defaults are those given here. On a machine where they do not apply, it uses that machine's kernel."""

    def escaped(text: object) -> str:
        return str(text).replace("$", "$$").replace("#", r"\#")

    lines = []
    if toolchain.headers:
        lines += [f"CB_HEADERS := {escaped(toolchain.headers.folder)}"]
        lines += [
            'KDIR ?= $(shell test -d "$(CB_HEADERS)" && echo "$(CB_HEADERS)" || echo /lib/modules/`uname -r`/build)'
        ]
    else:
        lines += ["KDIR ?= /lib/modules/$(shell uname -r)/build"]
    if toolchain.variables:
        lines.append(f"ifeq ($(shell uname -m),{os.uname().machine})")
        lines += [f"{name} := {escaped(value)}" for name, value in toolchain.variables.items()]
        lines.append("endif")
    return (
        (MODULE / "Makefile.in")
        .read_text()
        .replace("@NO_BTF@", NO_BTF)
        .replace("@SETTINGS@", "\n".join(lines))
    )
