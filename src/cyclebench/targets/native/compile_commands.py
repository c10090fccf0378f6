"""Finds a source's include paths and definitions in its project's compile_commands.json."""

import functools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from cyclebench.errors import UsageError
from cyclebench.machine.project import project_root
from cyclebench.targets.native.compiler import split_flags

NAME = "compile_commands.json"

_PATH_FLAGS = ("-isystem", "-iquote", "-idirafter", "-include", "-I")
_TEXT_FLAGS = ("-D", "-U")


class _Entry(msgspec.Struct):
    directory: str
    file: str
    command: str = ""
    arguments: list[str] = []


def project_flags(source: Path, linked: Sequence[str], moved: tuple[str, str] | None) -> list[str]:
    """Those of `source`, and of the further sources in `linked`, which are compiled with it.

    `moved` is the checkout and this side's copy of it, which has no database of its own unless it was built.
    """
    checkout, root = moved or ("", "")

    def here(path: str) -> str:
        is_inside = moved and Path(path).is_relative_to(checkout) and not Path(path).is_relative_to(root)
        own = root + path.removeprefix(checkout) if is_inside else path
        return own if os.path.exists(own) else path

    files = [os.path.realpath(each) for each in (str(source), *linked) if os.path.isfile(each)]
    found: dict[str, list[tuple[str, ...]]] = {}
    for database in _databases(Path(files[0]), moved):
        for entry in _read(database, database.stat().st_mtime_ns):
            folder = os.path.join(database.parent, entry.directory)
            is_named = any(os.path.basename(entry.file) == os.path.basename(each) for each in files)
            if is_named and (file := here(os.path.realpath(os.path.join(folder, entry.file)))) in files:
                flags = _flags(entry.arguments or split_flags(entry.command), folder, file == files[0])
                found.setdefault(file, [(*each[:-1], here(each[-1])) for each in flags])
    return [
        word
        for flag in dict.fromkeys(each for file in files for each in found.get(file, ()))
        for word in flag
    ]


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


def _flags(words: Sequence[str], folder: str, with_standard: bool) -> Iterator[tuple[str, ...]]:
    rest = iter(words[1:])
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
