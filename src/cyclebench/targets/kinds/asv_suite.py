"""`--asv`: a project's asv suite."""

import os
from pathlib import Path

from cyclebench.errors import UsageError
from cyclebench.targets.asv.configuration import ASV_CONFIGURATIONS, benchmark_folder
from cyclebench.targets.bodies.suite import AsvCase
from cyclebench.targets.kinds.named import Named, SidePaths, SuitePaths
from cyclebench.targets.project_suites import suite_cases
from cyclebench.targets.target import Inspect, Target, TargetOptions


class AsvSuite(Named, frozen=True):
    folder: str
    """The absolute path of the folder of benchmarks."""

    option = "--asv"
    is_suite = True

    def resolve(self, options: TargetOptions, inspect: Inspect) -> list[Target]:
        case = AsvCase(options.scratch(), {}, None, "", self.folder, options.own_timeouts)
        found = suite_cases(case, "the asv suite", "check the folder", options, inspect)
        return [each._replace(suite=repr(self)) for each in found]

    def moved(self, place: SidePaths) -> "AsvSuite":
        return AsvSuite(place.locate(self.folder))

    @property
    def runs_python(self) -> bool:
        return True

    @property
    def suite_paths(self) -> SuitePaths:
        return SuitePaths(folders=[self.folder])


def named(given: str) -> AsvSuite:
    """`given` is the folder of benchmarks, the configuration, or a folder that holds the configuration."""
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
