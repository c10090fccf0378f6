"""The keywords that say how native functions are built and called, and the checks that some target uses each."""

import os
import re
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from cyclebench import _core
from cyclebench.errors import MachineError, UsageError
from cyclebench.machine.project import project_path
from cyclebench.targets.target import DataFile, Target, TargetOptions
from cyclebench.text import clean_text

POLICIES = ("same", "varied", "cold", "auto")

Pairs = Mapping[str, object] | str | Iterable[str]
"""A dict, or the command line's NAME=VALUE texts."""

_EXAMPLES = {"arg": "rounds=20", "data": "text=corpus.txt", "length": "'out=2 * size'"}
_LIST_OF_VALUES = re.compile(r"[\w.+-]+(\s*,\s*[\w.+-]+)+")


def with_native_options(into: TargetOptions, options: Mapping[str, Any]) -> TargetOptions:
    arguments, lengths = _pairs("arg", options.get("arguments")), _pairs("length", options.get("length"))
    data = _pairs("data", options.get("data"))
    for name, value in arguments.items():
        if _LIST_OF_VALUES.fullmatch(value):
            raise UsageError(
                f"--arg {name} takes one value, and C would use the last", f"use --sweep {name}={value}"
            )
    for name in (*arguments, *into.sweeps):
        flags = [
            flag
            for flag, names in (
                ("arg", arguments),
                ("sweep", into.sweeps),
                ("data", data),
                ("length", lengths),
            )
            if name in names
        ]
        if len(flags) > 1:
            raise UsageError(f"{name} is set by both --{flags[0]} and --{flags[1]}", "choose one")
    expect = options.get("expect")
    into = into._replace(
        cc=options.get("cc"),
        cflags=words_of(options.get("cflags")),
        ldflags=words_of(options.get("ldflags")),
        signature=options.get("signature"),
        arguments=arguments,
        expect=None if expect is None else str(expect),
        inputs=_policy(options),
        data={name: DataFile(clean_text(project_path(Path(path))), path) for name, path in data.items()},
        lengths=lengths,
    )
    toolchains = toolchains_of(options)
    if toolchains and into.cc:
        raise UsageError("--cc and --toolchain both name a compiler", "leave out --cc")
    return with_toolchain(into, toolchains[0]) if len(toolchains) == 1 else into


def toolchains_of(options: Mapping[str, Any]) -> list[str]:
    given = options.get("toolchain")
    return [given] if isinstance(given, str) else list(given or ())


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


def words_of(flags: str | Sequence[str] | None) -> list[str]:
    if isinstance(flags, str):
        from cyclebench.targets.native.compiler import split_flags

        return split_flags(flags)
    return list(map(os.fspath, flags or ()))


def _pairs(flag: str, given: Pairs | None) -> dict[str, str]:
    if isinstance(given, Mapping):
        return {name: str(value) for name, value in given.items()}
    found = {}
    for text in [given] if isinstance(given, str) else given or ():
        name, _, value = (part.strip() for part in text.partition("="))
        if not name or not value:
            raise UsageError(
                f"--{flag} {text!r} is not NAME=VALUE", f"write it as --{flag} {_EXAMPLES[flag]}"
            )
        found[name] = value
    return found


def _policy(options: Mapping[str, Any]) -> Any:
    policy = given if isinstance(given := options.get("inputs"), str) else "auto"
    if policy not in POLICIES:
        raise UsageError(f"there is no --inputs {policy}", f"choose from {', '.join(POLICIES)}")
    if policy == "cold" and options.get("simulate"):
        raise UsageError("--simulate cannot flush its caches for --inputs cold", "choose one")
    if policy == "cold" and not _core.CAN_FLUSH:
        raise MachineError("--inputs cold works on x86-64 and arm64", "use a --size beyond the caches")
    return "same" if policy == "auto" and options.get("kernel") else policy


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
