"""Finds a source's include paths and definitions in its project's compile_commands.json."""

import filecmp
import functools
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from cyclebench.errors import UsageError
from cyclebench.machine.project import project_root
from cyclebench.model import Notice, notices
from cyclebench.targets.native.compiler import split_flags

NAME = "compile_commands.json"

_PATH_FLAGS = ("-isystem", "-iquote", "-idirafter", "-include", "-I")
_TEXT_FLAGS = ("-D", "-U")
_BUILD_FILE = re.compile(
    r"CMakeLists\.txt|CMakePresets\.json|meson[._].*|(GNUm|M|m)akefile.*|configure.*|BUILD|SCons.*|xmake\.lua"
    r"|.*\.(cmake|mk|bazel|bzl|gni?|pr[io])"
)


class _Entry(msgspec.Struct):
    directory: str
    file: str
    command: str = ""
    arguments: list[str] = []


class _Configuration(NamedTuple):
    database: Path
    is_borrowed: bool
    """Whether it was generated for the checkout, and this side is another tree."""
    flags: tuple[tuple[str, ...], ...]


def project_flags(
    source: Path, linked: Sequence[str], moved: tuple[str, str] | None
) -> tuple[list[str], list[Notice]]:
    """Those of `source`, and of the further sources in `linked`, which are compiled with it.

    `moved` is the checkout and this side's copy of it, which has no database of its own unless it was built.
    """
    checkout, root = moved or ("", "")

    def is_borrowed(path: str | Path) -> bool:
        return bool(moved) and Path(path).is_relative_to(checkout) and not Path(path).is_relative_to(root)

    def here(path: str) -> str:
        own = root + path.removeprefix(checkout) if is_borrowed(path) else path
        return own if os.path.exists(own) else path

    files = [os.path.realpath(each) for each in (str(source), *linked) if os.path.isfile(each)]
    found: dict[str, list[_Configuration]] = {}
    for database in _databases(Path(files[0]), moved):
        for entry in _read(database, database.stat().st_mtime_ns):
            folder = os.path.join(database.parent, entry.directory)
            is_named = any(os.path.basename(entry.file) == os.path.basename(each) for each in files)
            if is_named and (file := here(os.path.realpath(os.path.join(folder, entry.file)))) in files:
                flags = _flags(entry.arguments or split_flags(entry.command), folder, file == files[0])
                own = tuple((*each[:-1], here(each[-1])) for each in flags)
                found.setdefault(file, []).append(
                    _Configuration(database, is_borrowed(os.path.realpath(folder)), own)
                )

    chosen, noted = list[tuple[str, ...]](), list[Notice]()
    for file in filter(found.__contains__, files):
        candidates = [each for each in found[file] if not each.is_borrowed] or found[file]
        candidates = [each for each in candidates if each.database.parent == Path(file).parent] or candidates
        database, borrowed, own = min(candidates, key=lambda each: ("-DNDEBUG",) not in each.flags)
        chosen += own
        shown = os.path.relpath(database, checkout if is_borrowed(database) else root or None)
        if len({frozenset(flag for flag in each.flags if len(flag) == 1) for each in candidates}) > 1:
            noted.append(notices.several_configurations(shown))
        if borrowed and (changed := _changed_build_file(Path(root), Path(checkout))):
            noted.append(notices.borrowed_definitions(shown, changed))
    return [word for flag in dict.fromkeys(chosen) for word in flag], list(dict.fromkeys(noted))


def _changed_build_file(revision: Path, checkout: Path) -> str | None:
    for path in revision.rglob("*"):
        if _BUILD_FILE.fullmatch(path.name) and path.is_file():
            theirs = checkout / (name := path.relative_to(revision))
            if not (theirs.is_file() and filecmp.cmp(path, theirs, shallow=False)):
                return str(name)
    return None


def _databases(source: Path, moved: tuple[str, str] | None) -> Iterator[Path]:
    """The nearest first: in each folder up to the project's, and then in those folders' own, such as `build`."""
    sources = [(source, Path(moved[1]))] if moved and source.is_relative_to(moved[1]) else []
    source = Path(moved[0]) / source.relative_to(moved[1]) if moved and sources else source
    sources.append((source, project_root(source.parent) or Path.cwd()))
    for file, root in sources:
        for folder in (each for each in file.parents if each.is_relative_to(root) or each == file.parent):
            paths = [
                folder / NAME,
                *sorted(folder.glob(f"*/{NAME}")),
                *sorted(folder.glob(f"build/*/{NAME}")),
            ]
            yield from filter(os.path.isfile, paths)


@functools.lru_cache(maxsize=8)
def _read(database: Path, modified_ns: int) -> list[_Entry]:
    import json

    try:
        return msgspec.convert(json.loads(database.read_bytes()), list[_Entry])
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot read {database} ({error})", "generate it again, or delete it") from None


def _unwrapped(words: Sequence[str], folder: str) -> Iterator[str]:
    for word in words:
        if word.startswith("@") and (path := Path(folder, word[1:])).is_file():
            yield from split_flags(os.fsdecode(path.read_bytes()))
        else:
            yield from word.split(",")[1:] if word.startswith("-Wp,") else [word]


def _flags(words: Sequence[str], folder: str, with_standard: bool) -> Iterator[tuple[str, ...]]:
    rest = _unwrapped(words[1:], folder)
    for word in rest:
        flag = next((each for each in _PATH_FLAGS + _TEXT_FLAGS if word.startswith(each)), None)
        if word == "-Xclang":  # What follows is for a precompiled header, which our flags would not suit.
            next(rest, None)
        elif flag in _TEXT_FLAGS:
            yield (word if word != flag else word + next(rest, ""),)
        elif flag:
            yield flag, os.path.realpath(os.path.join(folder, word.removeprefix(flag) or next(rest, "")))
        elif word.startswith("-std=") and with_standard:
            yield (word,)
