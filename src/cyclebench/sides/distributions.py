"""Finds the Python distributions that the checkout holds, and how the user's environment has installed each."""

import json
import os
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import unquote, urlsplit

from cyclebench.sides.checkout import Checkout, parents_of
from cyclebench.sides.environments import Environment
from cyclebench.sides.file_kinds import stem_of

if TYPE_CHECKING:
    import importlib.metadata

PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")

_EXTENSION_MODULE = re.compile(r".*\.(cpython-[^./]+|abi3t?)\.so")
_QUOTED_PATH = re.compile(r"""['"](/[^'"\n]+)['"]""")


class Distribution(NamedTuple):
    source: str
    """The folder of its project file, from the checkout's root."""
    is_installed: bool = False
    files: dict[str, Path] = {}  # noqa: RUF012
    """What the user's Python loads as this distribution, by its path from site-packages."""
    programs: tuple[Path, ...] = ()
    """What it put into the environment's `bin`, other than the scripts of its entry points."""
    pth_files: tuple[Path, ...] = ()
    hooks: tuple[Path, ...] = ()
    """The modules through which an editable install imports from the checkout."""
    needs_hooks: bool = True
    """False if `files` already says all that they would."""
    spelt_source: str = ""
    """Its folder as the installer was given it, which may be through a link."""


def find_distributions(checkout: Checkout, environment: Environment) -> list[Distribution]:
    """Those that were installed from the checkout, and those that are used where they lie."""
    found = {each.source: each for each in installed_from(checkout, environment.path)}
    here = os.path.relpath(Path.cwd().resolve() / "file", checkout.root)
    for name in (here, *extension_modules(checkout.ignored)):
        if (source := project_folder_of(name, checkout)) is not None:
            found.setdefault(source, Distribution(source))
    return list(found.values())


def installed_from(checkout: Checkout, path: list[str], root: Path | None = None) -> Iterator[Distribution]:
    """The distributions on `path` whose installer recorded, by PEP 610, that they came from `root`.

    That is the checkout itself, unless a side's copy of it is given.
    """
    root = root or checkout.root
    for record in (file for entry in path for file in Path(entry).glob("*.dist-info/direct_url.json")):
        origin = json.loads(record.read_bytes())
        address = urlsplit(origin.get("url", ""))
        spelt = os.path.join(unquote(address.path), origin.get("subdirectory", "")).rstrip(os.sep)
        if address.scheme != "file" or not (real := Path(spelt).resolve()).is_relative_to(root):
            continue
        import importlib.metadata

        installed = importlib.metadata.PathDistribution(record.parent)
        name = real.relative_to(root).as_posix()
        source = project_folder_of(name if "archive_info" in origin else f"{name}/file", checkout)
        if (
            "archive_info" in origin and source is not None
        ):  # A wheel in dist/ is the project's, but not any other.
            stated = _settings(checkout.root / source).get("project", {}).get("name", installed.name)
            is_another = _normalised(stated) != _normalised(installed.name) or name in checkout.files
            source = None if is_another else source
        if source is not None and installed.name != "cyclebench":
            yield _describe(installed, record.parent, source, spelt, origin.get("dir_info", {}))


def _describe(
    installed: "importlib.metadata.Distribution", about: Path, source: str, spelt: str, folder_info: Any
) -> Distribution:
    site, scripts = about.parent, {each.name for each in installed.entry_points}
    names = [each.as_posix() for each in installed.files or () if "__pycache__" not in each.parts]
    programs = [Path(os.path.normpath(site / name)) for name in names if re.match(r"(\.\./)+bin/", name)]
    files = {name: site / name for name in names if not name.startswith(("../", "/", f"{about.name}/"))}
    pth_files = [files.pop(name) for name in list(files) if "/" not in name and name.endswith(".pth")]
    started = b" ".join(path.read_bytes() for path in pth_files if path.is_file())
    hooks = [
        files.pop(name)
        for name in list(files)
        if folder_info.get("editable") and name.endswith(".py") and os.fsencode(name[:-3]) in started
    ]
    planned = {name: path for hook in hooks for name, path in _planned_by_meson(hook)}
    return Distribution(
        source,
        True,
        {name: path for name, path in (files | planned).items() if path.is_file()},
        tuple(each for each in programs if each.name not in scripts),
        tuple(pth_files),
        tuple(hooks),
        not planned,
        spelt,
    )


def _planned_by_meson(hook: Path) -> Iterator[tuple[str, Path]]:
    """The files of an editable install by meson-python. Its hook cannot be used, since it builds in the checkout."""
    for folder in _QUOTED_PATH.findall(hook.read_text(errors="replace")):
        if not (plan := Path(folder, "meson-info", "intro-install_plan.json")).is_file():
            continue
        for origin, about in (
            pair for part in json.loads(plan.read_bytes()).values() for pair in part.items()
        ):
            place, _, name = about["destination"].partition("/")
            for path in [Path(origin), *Path(origin).rglob("*")] if place.startswith("{py_") else ():
                if "__pycache__" not in path.parts:
                    yield os.path.normpath(Path(name, path.relative_to(origin))), path


def extension_modules(names: list[str]) -> list[str]:
    return [name for name in names if name.endswith(".so") and _EXTENSION_MODULE.fullmatch(name)]


def project_folder_of(name: str, checkout: Checkout) -> str | None:
    """The nearest folder above a file that a build back end can install."""
    return next(
        (each for each in parents_of(os.path.normpath(name)) if is_project_folder(each, checkout)), None
    )


def is_project_folder(folder: str, checkout: Checkout) -> bool:
    if os.path.join(folder, "setup.py") in checkout.files:
        return True
    if os.path.join(folder, "pyproject.toml") not in checkout.files:
        return False
    settings = _settings(checkout.root / folder)
    return "build-system" in settings or "project" in settings


def folder_that_offers(module: str, checkout: Checkout) -> str | None:
    """The project folder that seems to install a top-level module, from its files or else from its settings."""
    for name in (each for each in checkout.files if module in each):
        for path in (each for each in (name, *parents_of(name)) if stem_of(each) == module):
            is_top_level = os.path.join(os.path.dirname(path), "__init__.py") not in checkout.files
            if is_top_level and (source := project_folder_of(f"{path}/file", checkout)) is not None:
                return source
    # As in `package-dir = {pkg = "lib"}`, `name = "pkg"` and `Extension("pkg", ...)`.
    word = re.escape(module)
    offer = re.compile(
        rf"""\b{word}["']?\s*[=:]\s*["']?[\w./]+["']?\s*[,}}\n]|(name\s*=|Extension\()\s*["']?{word}\b"""
    )
    folders = {os.path.dirname(name) for name in checkout.files if os.path.basename(name) in PROJECT_FILES}
    offering = (each for each in sorted(folders) if offer.search(project_text(each, checkout)))
    return next((each for each in offering if is_project_folder(each, checkout)), None)


def project_text(folder: str, checkout: Checkout) -> str:
    """The text of a project's settings files, joined."""
    paths = (checkout.root / folder / name for name in PROJECT_FILES)
    return "\n".join(path.read_text(errors="replace") for path in paths if path.is_file())


def build_requirements(folder: Path) -> list[str]:
    """What a project's back end needs. PEP 517 names setuptools for a project that says nothing."""
    return list(_settings(folder).get("build-system", {}).get("requires", ["setuptools"]))


def _settings(folder: Path) -> dict[str, Any]:
    """Its pyproject.toml. If that is damaged, the installer will say how."""
    try:
        return tomllib.loads((folder / "pyproject.toml").read_text("utf-8-sig"))
    except (OSError, ValueError):
        return {}


def _normalised(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()
