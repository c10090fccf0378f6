"""Builds a distribution with the project's own back end, through pip or uv."""

import importlib.metadata
import os
import shutil
import sysconfig
from collections.abc import Iterator, Sequence
from pathlib import Path

from cyclebench.errors import MachineError, UsageError
from cyclebench.sides.copies import Copy, run_at_roots
from cyclebench.sides.distributions import build_requirements, extension_modules
from cyclebench.sides.environments import Environment

FULL_DISK = "No space left on device"


def build_distributions(source: str, copies: Sequence[Copy], environment: Environment) -> list[Path]:
    """Build the project in `source` in each copy, all at once. Gives the folders that they were installed into.

    If the user's environment has what the back end needs, that is used, as a contributor's own build would. The
    back end may need more than it declares, so a build that fails there is tried again with requirements of its own.
    """
    installer = _installer(environment)
    folders = [Path(each.project.scratch, "built") for each in copies]
    commands = []
    for copy, folder in zip(copies, folders, strict=True):
        for name in extension_modules(copy.tree.checkout.ignored):
            (copy.tree.root / name).unlink(missing_ok=True)  # It could be packed as data, over the new one.
        python = f"{copy.layer.prefix}/bin/python"
        words = [word or python for word in installer]
        commands.append([*words, "--no-deps", "--target", str(folder), str(copy.tree.root / source)])
    failures: dict[int, str] = {}
    is_ready = all(_has_all(build_requirements(each.tree.root / source), environment) for each in copies)
    for options in (["--no-build-isolation"], []) if is_ready else ([],):
        ended = run_at_roots(
            [(copy, [*words, *options]) for copy, words in zip(copies, commands, strict=True)]
        )
        failures = {at: failures.get(at, output) for at, (status, output) in enumerate(ended) if status}
        if not failures:
            return folders
        for folder in folders:
            shutil.rmtree(folder, ignore_errors=True)
    at = max(failures)
    cause = f"{source or 'the project'} does not build for {copies[at].tree.label}"
    raise failed_build(
        cause, "mend that, or give --build 'COMMAND' to build each side your own way", failures[at]
    )


def failed_build(cause: str, remedy: str, output: str) -> MachineError | UsageError:
    if FULL_DISK in output:
        return MachineError(f"{cause}, because the disk is full", "free some space, or set TMPDIR", output)
    return UsageError(cause, remedy, output)


def _installer(environment: Environment) -> list[str]:
    """The start of an install command, in which an empty word stands for the side's Python."""
    if any(os.path.isdir(os.path.join(each, "pip")) for each in environment.path):
        return ["", "-m", "pip", "install", "--no-compile", "--disable-pip-version-check"]
    if uv := shutil.which("uv") or shutil.which("uv", path=environment.scripts):
        return [uv, "pip", "install", "--python", "", "--no-sources"]
    for wheel in _bundled_pips():
        return ["", str(wheel / "pip"), "install", "--no-compile", "--disable-pip-version-check"]
    raise MachineError("building the project needs pip or uv", "install either, or give --build 'COMMAND'")


def _bundled_pips() -> Iterator[Path]:
    folder = sysconfig.get_config_var("WHEEL_PKG_DIR") or Path(
        sysconfig.get_path("stdlib"), "ensurepip/_bundled"
    )
    return Path(folder).glob("pip-*.whl")


def _has_all(requirements: Sequence[str], environment: Environment) -> bool:
    from packaging.requirements import InvalidRequirement, Requirement

    version = ".".join(map(str, environment.version))
    python = {"python_full_version": version, "python_version": version.rpartition(".")[0]}
    try:
        needed = [
            each for each in map(Requirement, requirements) if not each.marker or each.marker.evaluate(python)
        ]
    except InvalidRequirement:
        return False
    return all(
        any(
            each.specifier.contains(found.version, prereleases=True)
            for found in importlib.metadata.distributions(name=each.name, path=environment.path)
        )
        for each in needed
    )
