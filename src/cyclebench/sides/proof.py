"""Checks that each side ran its own code, from what its worker loaded and opened."""

import filecmp
import functools
import os
from collections.abc import Collection
from pathlib import Path

from cyclebench.errors import WrongCodeError
from cyclebench.sides.trees import Tree
from cyclebench.targets.bodies.native import NativeCode
from cyclebench.targets.native.build_cache import inputs_of
from cyclebench.targets.target import Target
from cyclebench.worker.messages import Reported
from cyclebench.worker.redirect import is_project_file


class Proof:
    """`working_files` are those that git tracks or could, as they were before anything ran."""

    def __init__(self, old: Tree, new: Tree, working_files: Collection[str]) -> None:
        self._old, self._new, self._working_files = old, new, set(working_files)
        # Every replicate reports much the same, and resolving links is slow.
        self._real = functools.cache(os.path.realpath)
        self._checked: set[tuple[bool, str, str]] = set()

    def check(self, target: Target, reported: Reported) -> None:
        """Raise unless everything of the project's that the worker used was its own side's."""
        is_old = bool(target.project and target.project.root == str(self._old.root))
        tree, other = (self._old, self._new) if is_old else (self._new, self._old)

        def unchecked(kind: str, paths: Collection[str]) -> list[str]:
            new = [path for path in paths if (is_old, kind, path) not in self._checked]
            self._checked.update((is_old, kind, path) for path in new)
            return list(map(self._real, new))

        for path in unchecked(
            "code", [*reported.modules, *(reported.libraries or ()), *_compiled_inputs(tree, target)]
        ):
            if (
                target.provider.launches
                and not tree.owns(path)
                and is_project_file(path, str(tree.checkout), tree.apart_from)
            ):
                raise WrongCodeError(
                    f"{target.name} at {tree.label} runs {path}, which is not that side's own",
                    "give --build 'COMMAND', which builds each side in place",
                )
            if not tree.owns(path) and any(
                is_project_file(path, str(root), tree.apart_from) for root in (other.root, tree.checkout)
            ):
                raise WrongCodeError(
                    f"{target.name} at {tree.label} used {path}, which is not that side's own",
                    "give --build 'COMMAND' if it is generated; otherwise refer to project files by relative paths, "
                    "and give libraries an $ORIGIN run path",
                )
        for path in unchecked("read", reported.reads) if tree.commit else ():
            if self._differs(path, tree):
                raise WrongCodeError(
                    f"{target.name} at {tree.label} read {path}, which differs at that revision",
                    "find the project's files from __file__ or the current folder, not by an absolute path",
                )
        built = {_stem(path): path for path in _libraries_in(tree)}
        own = {_stem(path) for path in reported.libraries or () if tree.owns(path)} if built else set()
        for path in reported.libraries or ():
            if _stem(path) in built and _stem(path) not in own:
                raise WrongCodeError(
                    f"{target.name} at {tree.label} loaded {path}, and not its own {os.path.basename(built[_stem(path)])}",
                    "put that library's folder in LD_LIBRARY_PATH, or give it an $ORIGIN run path",
                )

    def _differs(self, path: str, revision: Tree) -> bool:
        """Whether it is a file or folder of the checkout that the revision lacks, or has with other content."""
        folder, name = os.path.split(path)
        if os.path.basename(folder) == "__pycache__":
            path = os.path.join(os.path.dirname(folder), f"{_stem(name)}.py")
        name = os.path.relpath(path, revision.checkout)
        theirs = revision.root / name
        if os.path.isdir(path) and revision.checkout in (Path(path), *Path(path).parents):
            added = (each for each in self._working_files if name == "." or each.startswith(name + os.sep))
            entries = {os.path.relpath(each, name).partition(os.sep)[0] for each in added}
            before = set(os.listdir(theirs)) if theirs.is_dir() else set()
            return bool(entries - before or before - set(os.listdir(path)))
        return name in self._working_files and not (
            theirs.is_file() and os.path.isfile(path) and filecmp.cmp(path, theirs, shallow=False)
        )

    def check_built(self, target: Target, reported: Reported) -> None:
        """Without --build the revision lacks compiled files, and might quietly fall back on slower code."""
        old, new = self._old, self._new
        packages = {
            os.path.basename(os.path.dirname(path)) for path in reported.modules if new.owns(self._real(path))
        }
        # An editable install may keep a package's extension modules apart from its source.
        extensions = [
            path
            for path in reported.modules
            if path.endswith(".so") and os.path.basename(os.path.dirname(path)) in packages
        ]
        for path in map(
            self._real,
            [*filter(new.owns, reported.libraries or ()), *extensions] if new.root == new.checkout else (),
        ):
            if not new.owns(path) or not os.path.exists(old.locate(path)):
                raise WrongCodeError(
                    f"{target.name} loads {os.path.basename(path)}, which is not built at {old.label}",
                    "give --build 'COMMAND', which builds each side in place",
                )

    def touches_project(self, target: Target, reported: Reported) -> bool:
        paths = [
            *reported.modules,
            *(reported.libraries or ()),
            *reported.reads,
            *_compiled_inputs(self._new, target),
        ]
        return any(self._new.owns(self._real(path)) for path in paths)

    def check_not_installed(self, target: Target, reported: Reported) -> None:
        """Where builds install to one place, both sides run whichever came last."""
        copied_s, old = self._old.root.parent.stat().st_ctime, self._old
        libraries = (each for each in reported.libraries or () if not each.startswith(old.apart_from))
        for path in (*reported.outcome.programs, *libraries):
            if os.path.exists(path) and os.stat(path).st_ctime > copied_s:
                raise WrongCodeError(
                    f"{target.name} runs {path}, which was just written outside both sides' copies",
                    "have --build build in place, and name what it built by a relative path",
                )


def shared_file(name: str, before: Reported, after: Reported) -> str | None:
    """A file that both sides write and then read, if any. Raises if one reads what only the other wrote."""
    found = None
    for reader, writer in ((before, after), (after, before)):
        for path in set(reader.reads) & set(writer.writes):
            # Python keeps bytecode, and libraries keep caches of their own in the home folder.
            was_removed = path in reader.writes and not os.path.lexists(path)
            if (
                not (os.path.isfile(path) or was_removed)
                or path.endswith(".pyc")
                or path.startswith(os.path.expanduser("~/."))
            ):
                continue
            if path not in reader.writes:
                raise WrongCodeError(
                    f"one side of {name} reads {path}, which the other wrote",
                    "put it under tempfile.gettempdir(), which each side has to itself",
                )
            found = path
    return found


def _stem(path: str) -> str:
    return os.path.basename(path).partition(".")[0]


def _compiled_inputs(tree: Tree, target: Target) -> list[str]:
    if not isinstance(code := target.provider, NativeCode):
        return []
    return [
        str(tree.folder / name)
        for library in (code.library, *(code.symbol or ())[:1])
        for name in inputs_of(library)
    ]


@functools.cache
def _libraries_in(tree: Tree) -> list[str]:
    found = []
    for parent, folders, files in os.walk(tree.root):
        folders[:] = [name for name in folders if name != ".git" and tree.owns(os.path.join(parent, name))]
        shared = (name for name in files if ".so" in name or name.endswith(".dylib"))
        found += [os.path.join(parent, name) for name in shared if name.startswith("lib")]
    return found


def find_library(tree: Tree, soname: str) -> str | None:
    """The side's own library of that name, if it has one."""
    return next((path for path in _libraries_in(tree) if os.path.basename(path) == soname), None)
