"""From the words of a command line to targets."""

import os
import re
import shlex
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from cyclebench.errors import UsageError
from cyclebench.targets.folders import source_files
from cyclebench.targets.python import file_targets, module_targets, statement_targets
from cyclebench.targets.target import (
    Assembly,
    Command,
    Inspect,
    Program,
    Statement,
    Suite,
    Target,
    TargetOptions,
    selected,
)
from cyclebench.text import did_you_mean

C_SUFFIXES = (".c",)
CXX_SUFFIXES = (".cpp", ".cc", ".cxx", ".C")
ASSEMBLY_SUFFIXES = (".S", ".s")
SOURCE_SUFFIXES = (".py", *C_SUFFIXES, *CXX_SUFFIXES, *ASSEMBLY_SUFFIXES)

_LIBRARY = re.compile(r"\.(so(\.[0-9]+)*|dylib)$")
_MODULE = re.compile(r"\w+(\.\w+)*")
_DEFINES_BENCHMARK = {
    ".py": re.compile(rb"^(?:\xef\xbb\xbf)?[ \t]*(?:(?:async\s+)?def\s+bench_|bench_\w*\s*=)", re.MULTILINE),
    ".c": re.compile(rb"\bbench_\w*\s*[(:#]"),
}
_FORMS = "give file.py, file.c:function, package.module:function, a folder, -c 'STATEMENT' or a suite's name"


class NoBenchmarks(UsageError):
    """A source that loads, and has nothing to measure."""


def resolve(
    named: str | Statement | Assembly | Suite | Program, options: TargetOptions, inspect: Inspect
) -> list[Target]:
    """Every target that `named` stands for, before -k."""
    if isinstance(named, Statement):
        return statement_targets(named.text, options)
    if isinstance(named, Suite):
        from cyclebench.targets.project_suites import suite_cases

        return suite_cases(named, options, inspect)
    if isinstance(named, Program):
        from cyclebench.targets.commands import command_targets, google_targets

        return (command_targets if isinstance(named, Command) else google_targets)(
            named.text, options, inspect
        )
    if isinstance(named, Assembly):
        from cyclebench.targets.native.snippet import snippet_target

        return [snippet_target(named.text, options)]

    source, function = split_target(named)
    if is_foreign_suite(source) and function is None:
        check_not_a_suite(source)
    if os.path.isdir(source) and function is None:
        files = benchmark_files(Path(source))
        targets = [each for path in files for each in _file(path, None, options, inspect)]
    elif is_library(source):
        from cyclebench.targets.native.library import library_targets

        return library_targets(source, function, options, inspect)
    elif os.path.isfile(source):
        targets = _file(Path(source), function, options, inspect)
    elif function and _MODULE.fullmatch(source) and not source.endswith(SOURCE_SUFFIXES):
        targets = module_targets(source, function, options.sweeps, inspect)
    elif "::" in named and os.path.isfile(named.partition("::")[0]):
        raise UsageError(f"{named} is a pytest node id", f"use --pytest {shlex.quote(shlex.quote(named))}")
    else:
        raise UsageError(f"no such target: {named!r}", _suggest_file(source))
    if not targets:
        example = "its functions bench_*" if os.path.isdir(source) else f"one, as in {source}:FUNCTION"
        raise NoBenchmarks(f"{source} has no function named bench_*", f"name {example}")
    return targets


def is_foreign_suite(source: str) -> bool:
    """Whether it may be, since it exists and seems to have no `bench_*` function."""
    if os.path.isdir(source):
        return not benchmark_files(Path(source))
    is_python = source.endswith((".py", ".json", ".jsonc")) and os.path.isfile(source)
    return is_python and not _DEFINES_BENCHMARK[".py"].search(_read(Path(source)))


def is_library(source: str) -> bool:
    return bool(_LIBRARY.search(source))


def split_target(text: str) -> tuple[str, str | None]:
    """The source and the function. A path may hold a colon, and a C++ name holds pairs of them."""
    if os.path.exists(text):
        return text, None
    colons = [match.start() for match in re.finditer(r"(?<!:):(?!:)", text)]
    colons = [at for at in colons if os.path.exists(text[:at])] or colons
    return (text[: colons[-1]], text[colons[-1] + 1 :] or None) if colons else (text, None)


def benchmark_files(folder: Path) -> list[Path]:
    """The sources under `folder` that seem to define a benchmark. No other file is imported or compiled."""
    return [
        path
        for path in source_files(folder, SOURCE_SUFFIXES)
        if _DEFINES_BENCHMARK.get(path.suffix, _DEFINES_BENCHMARK[".c"]).search(_read(path))
    ]


def check_not_a_suite(source: str) -> None:
    """For a source that has none of our own benchmarks."""
    from cyclebench.targets.project_suites import option_for

    if option := option_for(Path(source)):
        kind = "a pytest" if option == "--pytest" else "an asv"
        word = shlex.quote(source)
        raise UsageError(
            f"{source} is {kind} suite", f"use {option} {shlex.quote(word) if option == '--pytest' else word}"
        )


def pick(targets: Iterable[Target], pattern: str | None) -> list[Target]:
    """Those that -k selects, each with an id of its own."""
    picked = []
    seen: Counter[tuple[str, str | None]] = Counter()
    for target in targets:
        if target.error or selected(target.name, target.id, pattern):
            seen[target.id, target.side] += 1
            copy = seen[target.id, target.side]
            picked.append(target if copy == 1 else target._replace(id=f"{target.id}#{copy}"))
    if not picked:
        if pattern is None:
            raise UsageError("nothing to measure", _FORMS)
        raise UsageError(f"no benchmark matches -k {pattern!r}", "give a part of a name, or a pattern with *")
    return picked


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise UsageError(f"cannot read {path} ({error.strerror})", "check its permissions") from None


def _file(path: Path, function: str | None, options: TargetOptions, inspect: Inspect) -> list[Target]:
    if path.suffix == ".py":
        return file_targets(path, function, options.sweeps, inspect)
    if path.suffix in ASSEMBLY_SUFFIXES:
        from cyclebench.targets.native.library import assembly_targets

        return assembly_targets(path, function, options, inspect)
    if path.suffix in SOURCE_SUFFIXES:
        from cyclebench.targets.native.source import source_targets

        return source_targets(path, function, options, path.suffix in CXX_SUFFIXES, inspect)
    if os.access(path, os.X_OK) and path.suffix != ".json":
        raise UsageError(f"{path} is a program", "use --command, or for Google Benchmark's, --gbench")
    hint = "saved results go to `report` or `compare`" if path.suffix == ".json" else _FORMS
    raise UsageError(f"{path} is not a Python, C, C++ or assembly source", hint)


def _suggest_file(source: str) -> str:
    folder, name = os.path.split(source)
    try:
        neighbours = os.listdir(folder or ".")
    except (OSError, ValueError):
        neighbours = []
    return did_you_mean(name, [*neighbours, *([] if folder else ["rng", "instructions", "memory"])], _FORMS)
