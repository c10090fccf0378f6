"""Applies the options for native functions, and checks that some target uses each of them."""

import os
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from cyclebench.errors import UsageError
from cyclebench.targets.target import DataFile, Target, TargetOptions


def with_toolchain(options: TargetOptions, toolchain: str) -> TargetOptions:
    """Its own flags come last, and so win."""
    from cyclebench.targets.native.compiler import split_toolchain

    compiler, flags = split_toolchain(toolchain)
    return options._replace(cc=compiler, cflags=[*options.cflags, *flags])


def with_copied_data(options: TargetOptions, new_folder: Callable[[], str]) -> TargetOptions:
    """Every worker of every side then reads the same bytes, even from a pipe or a file that is being written."""
    copies = {}
    for name, (shown, path) in options.data.items():
        copies[name] = DataFile(shown, os.path.join(new_folder(), "data"))
        try:
            if os.path.getsize(path) > os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 4:
                raise UsageError(
                    f"--data {name}: {path} is over a quarter of this machine's memory", "use a part of it"
                )
            if Path(path).is_char_device():
                raise UsageError(f"--data {name}: {path} has no end", "give a file")
            with open(path, "rb") as source, open(copies[name].path, "wb") as copy:
                shutil.copyfileobj(source, copy)
        except OSError as error:
            raise UsageError(
                f"--data {name}: cannot read {path} ({error.strerror})", "check the path"
            ) from None
    return options._replace(data=copies)


def check_native_options(targets: Sequence[Target], options: TargetOptions) -> None:
    parameters = {name for target in targets for name in target.parameters}
    known = f"choose from {', '.join(sorted(parameters))}" if parameters else "it is for native functions"
    for flag, names in (("arg", options.arguments), ("data", options.data), ("length", options.lengths)):
        for name in names:
            if name not in parameters:
                raise UsageError(f"--{flag} {name}: no function has a parameter of that name", known)
    if options.expect is not None and not any(target.call for target in targets):
        raise UsageError(
            "--expect has no native function to check", "in Python, assert in the benchmark's set-up"
        )
    if options.inputs in ("varied", "cold") and not any(target.call for target in targets):
        raise UsageError(
            "--inputs is for native functions", "in Python, use @cb.case(inputs=[...]) or fresh=True"
        )
