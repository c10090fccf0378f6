"""Decides whether a target's file is a benchmark, which both sides share, or is itself the changed code."""

import contextlib
import difflib
import filecmp
import os
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from cyclebench.model import Notice, notices
from cyclebench.sides.trees import Tree, copy_file
from cyclebench.targets.project_suites import ASV_BENCHMARK, PYTEST_BENCHMARK
from cyclebench.text import clean_text

_BENCHMARK_PATH = re.compile(r"(^|[/_.-])(bench|perf([/_.-]|ormance)|tests?[/_.-])", re.IGNORECASE)
_BENCHMARK_FOLDERS = ("bench", "benches", "benchmark", "benchmarks")
_TEST_FOLDERS = ("test", "tests", "testing")
_TEST = re.compile(r"^\s*(async\s+)?def\s+(test|bench)", re.MULTILINE)
_TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py")
_IMPORTED = re.compile(r"^\s*(?:from\s+(\S+)\s+import|import\s+([\w., ]+))", re.MULTILINE)
_INCLUDED = re.compile(r'^\s*#\s*include\s*[<"]([^">]+)', re.MULTILINE)
_LOADS_CODE = {"ctypes", "cffi", "importlib", "subprocess", ""}
_DEFINITION = re.compile(r"^(?:class\s+(\w+)|(?=[A-Za-z_])[^=(]*?(\w+)\s*\()")


class Overlay:
    """Gives a revision the working tree's benchmark files, and can take them back."""

    def __init__(self, tree: Tree, working_files: Collection[str]) -> None:
        self._tree, self._working_files = tree, working_files
        self._named: Collection[Path] = ()
        self._added: set[Path] = set()
        self.notices: dict[Path, Notice] = {}
        """For each file that has changed: whose version the revision runs."""

    def share(self, named: Mapping[Path, str | None], suite_folders: Collection[Path], linked: bool) -> None:
        """`named` has each benchmark file, with the function that was named in it."""
        tree, self._named = self._tree, named
        self._added = {name for name in named if not (tree.root / name).is_file()}
        self.notices |= _share_helpers(named, suite_folders, tree, self._working_files)
        for name, function in named.items():
            if notice := _share_benchmark(name, function, tree, self._working_files, linked):
                self.notices[name] = notice

    def own_text(self, name: Path) -> str:
        """Of the revision's own version of a file."""
        files = (_set_aside(self._tree, name), self._tree.root / name) if name not in self._added else ()
        return next((path.read_text(errors="replace") for path in files if path.is_file()), "")

    def replaces(self, name: Path | None) -> bool:
        """Whether the revision has another version of this benchmark file, or with None, of any."""
        return any(_set_aside(self._tree, each).exists() for each in ([name] if name else self._named))

    @contextlib.contextmanager
    def lifted(self) -> Iterator[None]:
        """Within the block, the revision has its own versions."""
        self._exchange()
        try:
            yield
        finally:
            self._exchange()

    def _exchange(self) -> None:
        spare = self._tree.scratch / "exchanged"
        for name in self.notices:
            if (aside := _set_aside(self._tree, name)).exists():
                aside.replace(spare)
                (self._tree.root / name).replace(aside)
                spare.replace(self._tree.root / name)

    def take_back(self, names: Collection[Path], side: str, reason: str) -> bool:
        """Restore these files and all helpers, because they cannot run at `side`. Says whether that changed any."""
        replaced = [
            each
            for each in self.notices
            if _set_aside(self._tree, each).exists() and (each in names or each not in self._named)
        ]
        for each in replaced:
            _set_aside(self._tree, each).replace(self._tree.root / each)
            self.notices[each] = notices.own_benchmark(clean_text(str(each)), side, reason)
        return bool(replaced)


def pytest_files(checkout: Path, working_files: Collection[str]) -> list[Path]:
    """The test files that seem to hold a benchmark. pytest itself says later which do."""
    return [
        Path(name)
        for name in working_files
        if name.endswith(".py")
        and _BENCHMARK_PATH.search(name)
        and os.path.basename(name) != "conftest.py"
        and (checkout / name).is_file()
        and _TEST.search(text := (checkout / name).read_text(errors="replace"))
        and PYTEST_BENCHMARK.search(text)
    ]


def asv_files(checkout: Path, folder: Path, working_files: Collection[str]) -> list[Path]:
    inside = (
        Path(name) for name in working_files if name.endswith(".py") and Path(name).is_relative_to(folder)
    )
    return [
        name
        for name in inside
        if (checkout / name).is_file() and ASV_BENCHMARK.search((checkout / name).read_text(errors="replace"))
    ]


def _share_benchmark(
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
    stands_alone = not linked and not any(
        _uses_project((old.checkout / each).read_text(errors="replace"), each, project)
        for each in (name, *(_conftests(name, old.checkout) if _TEST.search(after) else ()))
    )
    if stands_alone or (not looks_like_one and _changes_other_functions(before, after)):
        return notices.own_file(clean_text(str(name)))
    copy_file(theirs, _set_aside(old, name))
    copy_file(ours.resolve(), theirs)
    return notices.shared_file(clean_text(str(name)))


def _share_helpers(
    names: Collection[Path], suite_folders: Collection[Path], old: Tree, project: Collection[str]
) -> dict[Path, Notice]:
    """Give the revision the helpers and data beside the targets' files, if those are in a folder of benchmarks."""
    beside = {name.parent for name in names if _BENCHMARK_PATH.search(f"{name.parent.as_posix()}/")}
    is_pytest = Path() in suite_folders
    shared_folders = _BENCHMARK_FOLDERS + _TEST_FOLDERS * is_pytest
    # A suite's fixtures and inputs may lie above its files.
    above = {each for name in names for each in name.parents if each.name in shared_folders and suite_folders}
    conftests = sorted({each for name in names if is_pytest for each in _conftests(name, old.checkout)})
    # If neither they nor the tests use anything else of the project's, conftest files hold the code under test.
    suite = [*conftests, *(name for name in names if is_pytest and (old.checkout / name).is_file())]
    rest = [each for each in project if Path(each) not in suite]
    uses_rest = any(
        _uses_project((old.checkout / each).read_text(errors="replace"), each, rest) for each in suite
    )
    helpers = dict.fromkeys(conftests, uses_rest)
    for folder in sorted({*beside, *above, *(each for each in suite_folders if each != Path())}):
        inside = [Path(each) for each in project if Path(each).is_relative_to(folder)]
        outside = [each for each in project if not Path(each).is_relative_to(folder)]
        # A folder that uses nothing else of the project's holds the code under test itself.
        is_shared = (folder.name in shared_folders or folder in suite_folders) and any(
            _uses_project((old.checkout / each).read_text(errors="replace"), each, outside)
            for each in (*inside, *conftests)
            if each in names or each.suffix == ".py"
        )
        for name in (each for each in inside if each not in names and not _TEST_FILE.fullmatch(each.name)):
            helpers[name] = helpers.get(name) or is_shared
    found = {}
    for name, is_shared in helpers.items():
        ours, theirs = old.checkout / name, old.root / name
        if not os.path.lexists(theirs):
            copy_file(ours, theirs)
        elif ours.is_file() and theirs.is_file() and not filecmp.cmp(ours, theirs, shallow=False):
            found[name] = (notices.shared_file if is_shared else notices.own_file)(clean_text(str(name)))
            if is_shared:
                copy_file(theirs, _set_aside(old, name))
                copy_file(ours, theirs)
    return found


def _conftests(name: Path, checkout: Path) -> list[Path]:
    """Those that apply to a test file."""
    return [path for folder in name.parents if (checkout / (path := folder / "conftest.py")).is_file()]


def _set_aside(old: Tree, name: Path) -> Path:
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
