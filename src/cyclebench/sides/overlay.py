"""Decides whether a target's file is a benchmark, which both sides share, or is itself the changed code."""

import difflib
import filecmp
import os
import re
from collections.abc import Collection
from pathlib import Path

from cyclebench.model import Notice, notices
from cyclebench.sides.trees import Tree, copy_file
from cyclebench.text import clean_text

_BENCHMARK_PATH = re.compile(r"(^|[/_.-])(bench|perf([/_.-]|ormance)|tests?[/_.-])", re.IGNORECASE)
_BENCHMARK_FOLDERS = ("bench", "benches", "benchmark", "benchmarks")
_IMPORTED = re.compile(r"^\s*(?:from\s+(\S+)\s+import|import\s+([\w., ]+))", re.MULTILINE)
_INCLUDED = re.compile(r'^\s*#\s*include\s*[<"]([^">]+)', re.MULTILINE)
_LOADS_CODE = {"ctypes", "cffi", "importlib", "subprocess", ""}
_DEFINITION = re.compile(r"^(?:class\s+(\w+)|(?=[A-Za-z_])[^=(]*?(\w+)\s*\()")


def share_benchmark(
    name: Path, function: str | None, old: Tree, project: Collection[str], linked: bool
) -> Notice | None:
    """Give the revision the working tree's file `name`, unless it is the code under test. Says which, if it differs.

    `project` lists the working tree's files, and `linked` is whether --ldflags brings in more code.
    """
    ours, theirs = old.checkout / name, old.root / name
    if not ours.is_file():
        return None
    looks_like_one = bool(_BENCHMARK_PATH.search(name.as_posix()))
    is_benchmark = looks_like_one or function is None or function.rpartition("::")[2].startswith("bench_")
    if not theirs.is_file():
        if is_benchmark:
            copy_file(ours.resolve(), theirs)
        return None
    before, after = (path.read_text(errors="replace") for path in (theirs, ours))
    if before == after or not is_benchmark:
        return None
    stands_alone = not linked and not _uses_project(after, name, project)
    if stands_alone or (not looks_like_one and _changes_other_functions(before, after)):
        return notices.own_file(clean_text(str(name)))
    copy_file(theirs, set_aside(old, name))
    copy_file(ours.resolve(), theirs)
    return notices.shared_file(clean_text(str(name)))


def share_helpers(names: Collection[Path], old: Tree, project: Collection[str]) -> dict[Path, Notice]:
    """Give the revision the helpers and data beside the targets' files, if those are in a folder of benchmarks."""
    found = {}
    for folder in {name.parent for name in names if _BENCHMARK_PATH.search(f"{name.parent.as_posix()}/")}:
        inside = [Path(each) for each in project if Path(each).is_relative_to(folder)]
        outside = [each for each in project if not Path(each).is_relative_to(folder)]
        # A folder that uses nothing else of the project's holds the code under test itself.
        is_shared = folder.name in _BENCHMARK_FOLDERS and any(
            _uses_project((old.checkout / each).read_text(errors="replace"), each, outside)
            for each in inside
            if each in names or each.suffix == ".py"
        )
        for name in (each for each in inside if each not in names):
            ours, theirs = old.checkout / name, old.root / name
            if not os.path.lexists(theirs):
                copy_file(ours, theirs)
            elif ours.is_file() and theirs.is_file() and not filecmp.cmp(ours, theirs, shallow=False):
                found[name] = (notices.shared_file if is_shared else notices.own_file)(clean_text(str(name)))
                if is_shared:
                    copy_file(theirs, set_aside(old, name))
                    copy_file(ours, theirs)
    return found


def set_aside(old: Tree, name: Path) -> Path:
    """Where the revision's own version of a shared file is kept."""
    return old.scratch / "replaced" / name


def _uses_project(text: str, name: Path, project: Collection[str]) -> bool:
    others = [Path(each) for each in project if Path(each) != name]
    if name.suffix != ".py":
        return bool({Path(each).name for each in _INCLUDED.findall(text)} & {each.name for each in others})
    imported = {
        module.split()[0].partition(".")[0]
        for match in _IMPORTED.findall(text)
        for module in "".join(match).split(",")
        if module.strip()
    }
    offered = {part.partition(".")[0] for each in others for part in each.parts} - {"cyclebench"}
    return bool(imported & (offered | _LOADS_CODE))


def _changes_other_functions(before: str, after: str) -> bool:
    """Whether an edit lies in a function that is neither a benchmark nor its set-up."""
    lines = after.splitlines()
    for change, _, _, start, end in difflib.SequenceMatcher(None, before.splitlines(), lines).get_opcodes():
        for at in () if change == "equal" else range(start, end) or [start - 1]:
            # As in a diff's hunk header: the nearest line above that starts in the first column.
            head = next((line for line in lines[at::-1] if line[:1].strip() and line[0] not in "{})#/"), "")
            match = _DEFINITION.match(head)
            if match and not (match[1] or match[2]).startswith(("bench_", "setup_")):
                return True
    return False
