"""Finds the installed packages whose pins differ between two sides, though both sides use the one version."""

import contextlib
import importlib.metadata
import json
import os
import re
import shlex
import tomllib
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from cyclebench.reach.change import Change

_PIN_FILE = re.compile(
    r"(.*/)?(pyproject\.toml|setup\.(cfg|py)|Pipfile(\.lock)?|(uv|poetry|pdm)\.lock|pylock.*\.toml|environment.*\.ya?ml)"
    r"|.*(requirements|constraints|reqs).*\.(txt|in|lock)"
)
_INSTALLERS = {
    "uv.lock": "uv sync",
    "poetry.lock": "poetry install",
    "pdm.lock": "pdm sync",
    "Pipfile": "pipenv install",
    "Pipfile.lock": "pipenv sync",
}


class ChangedPin(NamedTuple):
    package: str
    file: str
    installed: str
    folder: str
    """Where it is installed."""


def has_pin_files(change: Change) -> bool:
    return any(map(_PIN_FILE.fullmatch, change.tracked))


def changed_pins(change: Change, path: Sequence[str]) -> dict[str, ChangedPin]:
    """By package. A pin that the installed version meets on both sides is left out, since either would install it."""
    found: dict[str, ChangedPin] = {}
    for file in sorted(filter(_PIN_FILE.fullmatch, change.tracked)):
        old, new = (_pins_in(file, side.read(file) or b"") for side in (change.old, change.new))
        for package in old.keys() | new.keys():
            installed = next(iter(importlib.metadata.distributions(name=package, path=list(path))), None)
            unlike = old[package] ^ new[package]
            if installed and not all(_is_met(each, installed.version) for each in unlike):
                found.setdefault(
                    package, ChangedPin(package, file, installed.version, str(installed.locate_file("")))
                )
    return found


def install_command(file: str) -> str:
    """The --build that gives each side the versions in this file, quoted for a shell."""
    folder, name = os.path.split(file)
    if name.endswith((".txt", ".in")) or name.startswith(("pylock", "requirements")):
        return shlex.quote(f"pip install -r {shlex.quote(file)}")
    command = _INSTALLERS.get(name, "pip install -e .")
    return shlex.quote(f"cd {shlex.quote(folder)} && {command}" if folder else command)


def packages_behind(modules: Collection[str], loaded: Collection[str], path: Sequence[str]) -> set[str]:
    """The distributions that hold these top-level modules, and those that they require, as far as they were loaded."""
    tops, requires = dict[str, set[str]](), dict[str, list[str]]()
    for each in importlib.metadata.distributions(path=list(path)):
        if each.name and (name := canonicalize_name(each.name)) not in tops:
            files = {file.parts[0].partition(".")[0] for file in each.files or ()}
            tops[name] = {*files, *(each.read_text("top_level.txt") or "").split(), name.replace("-", "_")}
            requires[name] = [
                canonicalize_name(re.split(r"[^\w.-]", text)[0]) for text in each.requires or ()
            ]
    found = [name for name, own in tops.items() if not own.isdisjoint(modules)]
    for package in found:  # It grows as requirements are found.
        found += [
            each
            for each in requires[package]
            if each not in found and not tops.get(each, set()).isdisjoint(loaded)
        ]
    return set(found)


def _is_met(pin: str, version: str) -> bool:
    try:
        return SpecifierSet(pin).contains(version, prereleases=True)
    except InvalidSpecifier:
        return False


def _pins_in(file: str, content: bytes) -> defaultdict[str, set[str]]:
    pins = defaultdict[str, set[str]](set)
    for package, pin in _listed_in(os.path.basename(file), content.decode("utf-8-sig", "replace")):
        pins[canonicalize_name(package)].add(pin)
    return pins


def _listed_in(name: str, text: str) -> Iterator[tuple[str, str]]:
    with contextlib.suppress(ValueError):
        if name == "Pipfile.lock":
            yield from _in_table(json.loads(text), "dependencies")
        elif name.endswith((".toml", "Pipfile")) or name in ("uv.lock", "poetry.lock", "pdm.lock"):
            yield from _in_table(tomllib.loads(text), "")
        elif name == "setup.py":
            yield from (
                pin for quoted in re.findall(r"""["']([^"'\n]+)["']""", text) for pin in _required(quoted)
            )
        else:
            for line in text.splitlines():
                # conda writes one equals sign, and setup.cfg may have a requirement after its key.
                line = re.sub(r"^\s*(-\s+|\w+\s+=\s+)?|\s+(#|--hash|\\).*", "", line)
                yield from _required(re.sub(r"^([\w.-]+)=(?=\d)([\d.]+).*", r"\1==\2.*", line))


def _in_table(value: object, key: str) -> Iterator[tuple[str, str]]:
    """`key` is the one that this value stands under."""
    if isinstance(value, list):
        for each in value:
            yield from _required(each) if isinstance(each, str) else _in_table(each, key)
    elif isinstance(value, dict):
        if key in ("package", "packages") and "name" in value:  # An entry of a lock file.
            source = value.get("source", {})
            origin = (
                source.get("git") or source.get("resolved_reference") if isinstance(source, dict) else None
            )
            yield value["name"], f"@{origin}" if origin else f"=={value.get('version')}"
            return
        for inner, each in value.items():
            pin = each.get("version") if isinstance(each, dict) else each
            if key.endswith(("dependencies", "packages", "default", "develop")) and isinstance(pin, str):
                yield inner, re.sub(r"^(?=\d)", "==", re.sub(r"^(\^|~(?!=))", ">=", pin)).removeprefix("*")
            else:
                yield from _in_table(each, inner)


def _required(text: str) -> Iterator[tuple[str, str]]:
    with contextlib.suppress(InvalidRequirement):
        requirement = Requirement(text)
        if not requirement.marker or requirement.marker.evaluate({"extra": ""}):
            yield requirement.name, f"@{requirement.url}" if requirement.url else str(requirement.specifier)
