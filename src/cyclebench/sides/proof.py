"""Checks that each side ran its own code, from what its worker loaded and opened."""

import copy
import functools
import glob
import os
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from cyclebench.errors import WrongCodeError
from cyclebench.sides.checkout import differing, parents_of
from cyclebench.sides.file_kinds import is_binary, is_prose, stem_of
from cyclebench.sides.opened_files import opened_during
from cyclebench.sides.side import Side, code_paths
from cyclebench.sides.workspace import Workspace
from cyclebench.targets.target import Target
from cyclebench.worker.layer import is_project_file, is_within
from cyclebench.worker.messages import Reported

T = TypeVar("T")

_FRAMEWORKS = {"pytest", "pytest_benchmark", "pytest_codspeed", "asv_runner"}
_BY_RELATIVE_PATHS = (
    "find the project's files from __file__ or the current folder, and run Python as sys.executable"
)


class Proof:
    def __init__(self, workspace: Workspace, old: Side, new: Side, stdin: str | None) -> None:
        """`stdin` is the file of --input, which both sides are meant to read from the checkout."""
        assert old.copy and new.copy
        self._workspace, self._old, self._new, self._stdin = workspace, old, new, stdin
        self._root, self._apart_from = str(workspace.checkout.root), old.copy.layer.apart_from
        self._changed = differing(old.copy.tree.files, new.copy.tree.files)
        self._installed = {str(path) for each in workspace.distributions for path in each.files.values()}
        # Every replicate reports much the same, and resolving links is slow.
        self._real = functools.cache(os.path.realpath)

    def check(self, target: Target, reported: Reported) -> None:
        """Raise unless everything of the project's that the worker used was its own side's."""
        side, other = (self._old, self._new) if target.side == self._old.label else (self._new, self._old)
        assert side.project and other.project
        paths = code_paths(target, reported)
        for path in (*self._installed.intersection(paths), *map(self._real, paths)):
            if (
                path in self._installed
                or self._is_in_checkout(path)
                or is_within(path, other.project.scratch)
            ):
                raise WrongCodeError(
                    f"{target.name} at {side.label} used {path}, which is not that side's own",
                    "refer to the project's files by relative paths, and give libraries an $ORIGIN run path",
                )
        for path in self._other_versions(side).intersection(map(self._real, reported.reads)):
            raise WrongCodeError(
                f"{target.name} at {side.label} read {path}, which differs at that revision",
                _BY_RELATIVE_PATHS,
            )
        loaded = {stem_of(path): path for path in reported.libraries or ()}
        own = {stem_of(path) for path in reported.libraries or () if is_within(path, side.project.scratch)}
        for path in (each for each in side.binaries if is_within(each, side.project.root)):
            if (stem := stem_of(path)).startswith("lib") and stem in loaded.keys() - own:
                raise WrongCodeError(
                    f"{target.name} at {side.label} loaded {loaded[stem]}, and not its own {os.path.basename(path)}",
                    "put that library's folder in LD_LIBRARY_PATH, or give it an $ORIGIN run path",
                )

    def _is_in_checkout(self, path: str) -> bool:
        return is_project_file(path, self._root, self._apart_from)

    def watching(self, side: Side, work: Callable[[], T]) -> T:
        """Do a side's untimed work, and raise if it opens another version's file, from any language or process."""
        done, opened = opened_during(work, self._other_versions(side))
        if suspects := self._other_versions(side).intersection(opened or ()):
            # An editor may have opened one, but hardly twice.
            for path in sorted(suspects.intersection(opened_during(work, suspects)[1] or ())):
                raise WrongCodeError(
                    f"a benchmark at {side.label} opened {path}, which differs at that revision",
                    _BY_RELATIVE_PATHS,
                )
        return done

    def with_children(self, target: Target, reported: Reported, try_again: Callable[[], object]) -> Reported:
        """The report of a try-out on the last side, with the project's files that its children open as its modules.

        They are looked for only where they could change the outcome, since that takes a further try-out.
        """
        side = self._new
        assert side.copy
        is_in_doubt = (side.earlier_binaries and self._unbuilt_input) or not self._other_code(
            target, reported
        )
        if not (is_in_doubt and (target.provider.launches or reported.started_programs)):
            return reported
        root = str(side.copy.tree.root)
        files = {*(f"{root}/{name}" for name in side.copy.tree.files if not is_prose(name)), *side.binaries}
        shutil.rmtree(side.copy.layer.bytecode + root, ignore_errors=True)  # Or Python would open no source.
        _, opened = opened_during(try_again, set(map(os.path.dirname, files)))
        found = copy.copy(reported)
        found.modules = [*reported.modules, *(files if opened is None else files & opened)]
        return found

    def _other_code(self, target: Target, reported: Reported) -> set[str]:
        """The project's code that it ran, other than the suite's unchanged files."""
        suite = self._workspace.sharing.suite
        return {
            each
            for each in self._new.code_of(target, reported)
            if each in self._changed or not suite.holds(each)
        }

    def runs_only_installed_code(self, tried: Sequence[tuple[Target, Reported]], setup: str) -> bool:
        """True if these benchmarks run installed packages or programs, and none of the project's other code."""
        if any(self._other_code(*each) for each in tried):
            return False
        names = {name for each in tried for name in self._new.code_of(*each)}
        texts = [setup, *(target.id for target, _ in tried), *map(self._new.own_text, names)]
        words = set(re.findall(r"\w+", " ".join(texts))) - _FRAMEWORKS
        return any(
            target.provider.launches
            or reported.started_programs
            or not words.isdisjoint(reported.packages)
            or (not target.provider.interpreted and not self._new.code_of(target, reported))
            or (target.build and any(flag.startswith("-l") and flag != "-lm" for flag in target.build.flags))
            for target, reported in tried
        )

    def _other_versions(self, side: Side) -> frozenset[str]:
        return self._versions_unlike_old if side is self._old else self._versions_unlike_new

    @functools.cached_property
    def _versions_unlike_old(self) -> frozenset[str]:
        return frozenset(self._paths_unlike(self._old)) - {self._stdin}

    @functools.cached_property
    def _versions_unlike_new(self) -> frozenset[str]:
        return frozenset(self._paths_unlike(self._new)) - {self._stdin}

    def _paths_unlike(self, side: Side) -> Iterator[str]:
        """The user's files, folders and installed copies that are not as this side has them."""
        if not side.overlay or not side.copy:
            return
        checkout, installer = self._workspace.checkout, self._workspace.installer
        changed = side.overlay.changed - side.overlay.shared
        paths = [f"{self._root}/{name}" for name in changed if self._is_in_checkout(f"{self._root}/{name}")]
        for each in self._workspace.distributions:
            existing = installer.existing[each.source]
            paths += [str(path) for name, path in each.files.items() if existing.place_of(name) in changed]
            paths += map(str, existing.products.values()) if each.source in installer.built else ()
        for path in paths:
            yield path
            if path.endswith(".py"):
                cached = os.path.join(os.path.dirname(path), "__pycache__", stem_of(path))
                yield from glob.iglob(f"{glob.escape(cached)}.*")
        for name in changed - (checkout.files.keys() & side.copy.tree.files.keys()):
            # Whoever lists the nearest folder that both have sees an entry more, or one fewer.
            folders = (each for each in parents_of(name) if (side.copy.tree.root / each).is_dir())
            yield next(str(checkout.root / each) for each in folders if (checkout.root / each).is_dir())

    def check_built(self, target: Target, reported: Reported) -> None:
        """Raise if the project's only binaries in use were built earlier, though their sources may have changed."""
        paths = set(map(self._real, (*reported.modules, *(reported.libraries or ()))))
        linked = [str(self._workspace.checkout.root / name) for name in self._workspace.checkout.linked]
        earlier = paths & self._new.earlier_binaries
        in_linked = (each for each in paths if any(is_within(each, folder) for folder in linked))
        earlier |= {each for each in in_linked if "-packages/" not in each and is_binary(each)}
        is_mixed = bool(paths & (self._new.binaries - earlier)) and self._workspace.installer.has_command
        if earlier and not is_mixed and (name := self._unbuilt_input):
            raise WrongCodeError(
                f"{target.name} runs one build of {os.path.basename(min(earlier))} on both sides, though {name} differs",
                "give --build 'COMMAND', which builds each side in place",
            )

    @functools.cached_property
    def _unbuilt_input(self) -> str | None:
        return self._workspace.unbuilt_input(self._changed)

    def check_not_installed(self, target: Target, reported: Reported) -> None:
        """Where builds install to one place, both sides run whichever came last."""
        assert self._old.project
        copied_s = os.stat(os.path.join(self._old.project.root, ".git", "config")).st_ctime
        for path in map(self._real, (*reported.outcome.programs, *(reported.libraries or ()))):
            is_ours = any(is_within(path, each) for each in self._apart_from)
            if not is_ours and os.path.exists(path) and os.stat(path).st_ctime > copied_s:
                raise WrongCodeError(
                    f"{target.name} runs {path}, which was just written outside both sides' copies",
                    "have --build build in place, and name what it built by a relative path",
                )


def shared_file(name: str, before: Reported, after: Reported) -> str | None:
    """A file that both sides write and then read, if any. Raises if one reads what only the other wrote."""
    found = None
    for reader, writer in ((before, after), (after, before)):
        for path in set(reader.reads) & set(writer.writes):
            was_removed = path in reader.writes and not os.path.lexists(path)
            if not (os.path.isfile(path) or was_removed) or ".pyc" in os.path.basename(path):
                continue
            if path not in reader.writes:
                raise WrongCodeError(
                    f"one side of {name} reads {path}, which the other wrote",
                    "put it under tempfile.gettempdir() or ~/.cache, which each side has to itself",
                )
            found = path
    return found
