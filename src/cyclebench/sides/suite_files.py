"""Says which of the project's files are the benchmark suite, which is the working tree's on every side."""

import difflib
import os
import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from cyclebench.sides.checkout import Checkout, parents_of

SUITE_FOLDERS = ("test", "tests", "testing", "bench", "benches", "benchmark", "benchmarks", "benchmarking")

_TEST_MODULE = re.compile(r"test_.*\.py|.*_test\.py")
_DEFINITION = re.compile(r"^(?:class\s+(\w+)|(?=[A-Za-z_])[^=(]*?(\w+)\s*\()")


class SuiteFiles(NamedTuple):
    benchmarks: frozenset[str] = frozenset()
    """The files that hold benchmarks."""
    conftests: frozenset[str] = frozenset()
    folders: frozenset[str] = frozenset()
    """The folders of their helpers and data."""

    def holds(self, name: str) -> bool:
        if name in self.benchmarks or name in self.conftests:
            return True
        # pytest would import another test module, which may well need the working tree's product.
        is_other_test = bool(self.conftests) and bool(_TEST_MODULE.fullmatch(os.path.basename(name)))
        return not is_other_test and not self.folders.isdisjoint(parents_of(name))


def is_test_code(name: str) -> bool:
    """True if a file's name says that it holds tests or benchmarks."""
    *folders, file = name.split("/")
    return file.startswith(("test_", "bench_", "conftest.")) or not set(folders).isdisjoint(SUITE_FOLDERS)


def suite_files(
    checkout: Checkout,
    benchmarks: Collection[str],
    tests: Collection[str],
    folders: Collection[str],
    importable: Collection[str],
) -> SuiteFiles:
    """The suite around some files of `bench_*` functions, some of pytest's, and some folders that are suites whole.

    `importable` are the folders that the user's Python imports the project from.
    """
    conftests = {os.path.join(folder, "conftest.py") for name in tests for folder in parents_of(name)}
    own = (_helpers_folder(name, checkout, importable) for name in (*benchmarks, *tests))
    return SuiteFiles(
        frozenset({*benchmarks, *tests}), frozenset(conftests), frozenset(filter(None, (*folders, *own)))
    )


def _helpers_folder(name: str, checkout: Checkout, importable: Collection[str]) -> str | None:
    """The folder that holds a benchmark file's helpers, or None if the file lies among the product's own."""
    above = list(parents_of(name))
    if named := [folder for folder in above if os.path.basename(folder) in SUITE_FOLDERS]:
        return named[-1]
    in_package = any(os.path.join(folder, "__init__.py") in checkout.files for folder in above[:-1])
    is_imported_from = any(folder in importable for folder in above[:-1])
    return above[0] if name.endswith(".py") and not (in_package or is_imported_from) else None


def is_product_too(name: str, suite: SuiteFiles, own_versions: Iterable[str], working_version: str) -> bool:
    """True if a file keeps its benchmarks beside the product's code, and that code is what has changed."""
    if os.path.basename(name).startswith("bench") or not suite.folders.isdisjoint(parents_of(name)):
        return False
    return any(_changes_other_functions(text, working_version) for text in own_versions)


def _changes_other_functions(before: str, after: str) -> bool:
    """True if an edit lies in a function that is neither a benchmark nor its set-up."""
    lines = after.splitlines()
    for change, _, _, start, end in difflib.SequenceMatcher(None, before.splitlines(), lines).get_opcodes():
        for at in () if change == "equal" else range(start, end) or [start - 1]:
            # As in a diff's hunk header: the nearest line above that starts in the first column.
            head = next((line for line in lines[at::-1] if line[:1].strip() and line[0] not in "{})#/"), "")
            match = _DEFINITION.match(head)
            if match and not (match[1] or match[2]).startswith(("bench_", "setup_")):
                return True
    return False
