"""Lists the benchmarks of a project's pytest or asv suite, and recognises one that was named without its option."""

import copy
import os
import re
from pathlib import Path

from cyclebench.errors import LoadError, UsageError
from cyclebench.model import notices
from cyclebench.targets.asv.configuration import ASV_CONFIGURATIONS, benchmark_folder
from cyclebench.targets.bodies.suite import IMPORTING, AsvCase, PytestCase, SuiteCase
from cyclebench.targets.folders import source_files
from cyclebench.targets.target import AsvSuite, Inspect, PytestSuite, Suite, Target, TargetOptions
from cyclebench.text import clean_text

PYTEST_BENCHMARK = re.compile(
    r"(\bdef\s+\w+\s*\([^)]*\b|\bmark\.|\bgetfixturevalue\(\s*.)(codspeed_)?benchmark\b"
)
ASV_BENCHMARK = re.compile(r"^\s*def\s+(time|timeraw|mem|peakmem|track)_\w", re.MULTILINE)


def asv_suite(given: str) -> AsvSuite:
    """From the folder of benchmarks, the configuration, or a folder that holds the configuration."""
    path = Path(given)
    if not given or not path.exists():
        raise UsageError(f"--asv {given!r} does not exist", "name the folder of benchmarks, or asv.conf.json")
    if path.is_dir() and not (path / "__init__.py").exists():
        path = next((path / name for name in ASV_CONFIGURATIONS if (path / name).is_file()), path)
    if path.suffix in (".json", ".jsonc"):
        path = benchmark_folder(path)
    if not path.is_dir():
        raise UsageError(
            f"{path} is not a folder of asv benchmarks", "name the folder, and pick from it with -k"
        )
    return AsvSuite(os.path.abspath(path))


def suite_cases(suite: Suite, options: TargetOptions, inspect: Inspect) -> list[Target]:
    """A part that cannot be imported is a target too, with its error."""
    case: SuiteCase
    if isinstance(suite, PytestSuite):
        case, shown = PytestCase(options.scratch(), {}, None, "", list(suite.arguments)), "the pytest suite"
    else:
        case = AsvCase(options.scratch(), {}, None, "", suite.folder, options.own_timeouts)
        shown = "the asv suite"
    while True:
        try:
            found = inspect(case, shown)
            break
        except LoadError as error:
            note = Path(case.scratch, IMPORTING)
            if not (culprit := os.fsdecode(note.read_bytes()) if note.exists() else ""):
                raise
            case.broken[culprit] = str(error).replace(shown, "it", 1)
            note.unlink()
    found = [each for each in found if not each.skipped or option_for(Path(each.file))]
    if not found:
        remedy = "check its arguments, and that its tests use the `benchmark` fixture or marker"
        raise LoadError(
            f"{shown} has no benchmark", remedy if isinstance(suite, PytestSuite) else "check the folder"
        )
    case.files = sorted({each.file for each in found if not (each.error or each.skipped)})
    targets = []
    for each in found:
        own = copy.copy(case)
        own.name, identifier = each.name, clean_text(each.name)
        targets.append(
            Target(
                identifier,
                (identifier.partition("::")[2] if isinstance(suite, PytestSuite) else "") or identifier,
                own,
                suite=repr(suite),
                error=each.error and clean_text(each.error),
                absent=each.skipped and notices.skipped(clean_text(each.skipped)),
                file=each.file,
                value_unit=None if each.value_unit is None else clean_text(each.value_unit) or "unit",
                timeout_s=(each.timeout_s or 0.0) * options.own_timeouts,
            )
        )
    return targets


def holds(part: Target, identifier: str) -> bool:
    """Whether a benchmark lies in a part of a suite that could not be imported."""
    return part.id == "." or identifier.startswith(tuple(part.id + mark for mark in ("::", "/", ".")))


def option_for(path: Path) -> str | None:
    """The option that a file or a folder seems to need."""
    if path.name in ASV_CONFIGURATIONS:
        return "--asv"
    for file in (path,) if path.suffix == ".py" else source_files(path, (".py",)):
        text = file.read_text(errors="replace") if os.access(file, os.R_OK) and file.is_file() else ""
        if PYTEST_BENCHMARK.search(text):
            return "--pytest"
        if ASV_BENCHMARK.search(text) and (file.parent / "__init__.py").exists():
            return "--asv"
    return None
