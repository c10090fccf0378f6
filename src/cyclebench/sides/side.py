"""One side of a comparison across revisions or environments, and the targets that it has."""

import contextlib
import functools
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from cyclebench import model
from cyclebench.errors import UsageError
from cyclebench.machine.project import project_path
from cyclebench.sides import git
from cyclebench.sides.interpreters import versions_of
from cyclebench.sides.lending import lend_ignored
from cyclebench.sides.overlay import Overlay, asv_files, pytest_files
from cyclebench.sides.proof import find_library
from cyclebench.sides.trees import Tree, Workspace, project_of, run_build
from cyclebench.suites import SUITES
from cyclebench.targets.bodies import Found, Provider
from cyclebench.targets.bodies.project import Project
from cyclebench.targets.resolve import (
    SOURCE_SUFFIXES,
    benchmark_files,
    check_not_a_suite,
    is_foreign_suite,
    is_library,
    resolve,
    split_target,
)
from cyclebench.targets.target import (
    AsvSuite,
    GoogleProgram,
    Interpreter,
    Program,
    PytestSuite,
    Statement,
    Suite,
    Target,
    TargetOptions,
)
from cyclebench.text import clean_text
from cyclebench.worker.messages import Reported


class Inspect(Protocol):
    def __call__(
        self, provider: Provider, shown: str, project: Project | None, interpreter: Interpreter | None
    ) -> list[Found]: ...


class Source(NamedTuple):
    """A statement or a suite, or one file, library or module with the function that was named in it."""

    where: str | Statement | Suite | Program
    function: str | None = None
    from_folder: bool = False


def sources_of(named: Sequence[object]) -> list[Source]:
    sources: list[Source] = []
    for each in (os.fspath(each) if isinstance(each, os.PathLike) else each for each in named):
        if isinstance(each, str) and each not in SUITES and is_foreign_suite(each):
            check_not_a_suite(each)
        if isinstance(each, Statement | Suite | Program):
            sources.append(Source(each))
        elif callable(each):
            raise UsageError("a callable is the same on every side", "name it as 'file.py:function'")
        elif not isinstance(each, str) or each in SUITES:
            raise UsageError(
                "--asm and the built-in suites are the same on every side", "name the project's own code"
            )
        elif os.path.isdir(each):
            sources += [Source(str(path), None, True) for path in benchmark_files(Path(each))]
        else:
            sources.append(Source(*split_target(each)))
    if not sources:
        raise UsageError(
            "there is no benchmark to compare",
            "name a file or a folder with bench_* functions, or give --pytest or --asv",
        )
    return sources


class Side(NamedTuple):
    label: str
    interpreter: Interpreter | None = None
    tree: Tree | None = None
    overlay: Overlay | None = None
    """A revision has one."""
    lent: Sequence[str] = ()
    """The checkout's ignored files that it sees."""
    toolchain: tuple[str, Sequence[str]] | None = None
    """A compiler and its flags."""
    program: GoogleProgram | None = None

    def name_of(self, path: str) -> Path | None:
        """A path's place in the project, if it is in the checkout or in this side's tree."""
        if not self.tree or not self.tree.owns(located := self.tree.locate(path)):
            return None
        return Path(located).relative_to(self.tree.root)

    def file_of(self, source: Source) -> Path | None:
        is_file = isinstance(source.where, str) and source.where.endswith(SOURCE_SUFFIXES)
        return self.name_of(str(source.where)) if is_file else None

    def own_text(self, name: Path) -> str:
        assert self.tree
        if self.overlay:
            return self.overlay.own_text(name)
        return (
            (self.tree.root / name).read_text(errors="replace") if (self.tree.root / name).is_file() else ""
        )

    def targets(self, source: Source, options: TargetOptions, inspect: Inspect) -> dict[str, Target]:
        """By id, before -k. The ids are those that `run` gives in the checkout."""
        tree, project = self.tree, project_of(self.tree) if self.tree else None
        named, where = self._located(source)
        compiler, flags = self.toolchain or (options.cc, ())
        own = options._replace(
            cc=compiler,
            moved=(str(tree.checkout), str(tree.root)) if tree else None,
            cflags=self._moved([*options.cflags, *flags]),
            ldflags=self._moved(options.ldflags),
            interpreter=self.interpreter,
        )
        with contextlib.chdir(tree.folder if tree else os.curdir):
            found = resolve(
                named, own, functools.partial(inspect, project=project, interpreter=self.interpreter)
            )
        targets = {}
        for target in found:
            identifier = (
                clean_text(where + target.id[target.id.rindex(f":{target.name}") :]) if where else target.id
            )
            build = target.build
            if build and tree:
                build = replace(build, flags=[each.replace(str(tree.root), ".") for each in build.flags])
            targets[identifier] = target._replace(
                id=identifier, side=self.label, build=build, project=project, interpreter=self.interpreter
            )
        if options.disassemble:
            from cyclebench.targets.listing import with_listing

            return {key: with_listing(target) for key, target in targets.items()}
        return targets

    def describe(self, tried: Sequence[tuple[Target, Reported | None]]) -> model.Side:
        """From the try-outs of its targets."""
        targets, reports = [each for each, _ in tried], [each for _, each in tried if each]
        path = list(dict.fromkeys(entry for each in reports for entry in each.path))
        described = model.Side(
            name=self.label,
            compiler=next((each.build.compiler for each in targets if each.build), None),
            flags=next((each.build.flags for each in targets if each.build), []),
            packages=versions_of({name for each in reports for name in each.packages}, path),
        )
        if any(each.provider.interpreted for each in targets):
            ours = f"{sys.implementation.name} {sys.version.split()[0]}"
            described.python = self.interpreter.description if self.interpreter else ours
        if tree := self.tree:
            described.commit, described.uncommitted = (
                (tree.commit, False) if tree.commit else git.head(tree.checkout)
            )
        return described

    def _moved(self, words: Sequence[str]) -> list[str]:
        tree = self.tree
        return [each.replace(str(tree.checkout), str(tree.root)) if tree else each for each in words]

    def _located(self, source: Source) -> tuple[str | Statement | Suite | Program, str | None]:
        """What this side has in a source's place, and if that is a file, how the source is called in ids."""
        named, where, tree = source.where, None, self.tree
        if isinstance(named, PytestSuite):
            words = (tree.locate(each) if tree and os.path.isabs(each) else each for each in named.arguments)
            return PytestSuite(self._moved(list(words))), None
        if isinstance(named, AsvSuite):
            return AsvSuite(tree.locate(named.folder) if tree else named.folder), None
        if isinstance(named, Statement | Program):
            return self.program or named, None
        if tree and (
            os.path.exists(tree.locate(named)) or named.endswith(SOURCE_SUFFIXES) or os.sep in named
        ):
            named, where = tree.locate(named), project_path(Path(named))
        elif tree and is_library(named):
            named, where = find_library(tree, named) or named, named
        return f"{named}:{source.function}" if source.function else named, where


def tree_side(
    tree: Tree, workspace: Workspace, sources: Sequence[Source], build: str | None, linked: bool
) -> Side:
    """Give a revision the working tree's benchmarks, and build it."""
    side, files = Side(tree.label, tree.interpreter, tree), workspace.working_files
    if tree.commit:
        named = {name: source.function for source in sources if (name := side.file_of(source))}
        folders = []
        for suite in (source.where for source in sources):
            if isinstance(suite, PytestSuite):
                named |= dict.fromkeys(pytest_files(tree.checkout, files))
                folders.append(Path())
            elif isinstance(suite, AsvSuite) and (folder := side.name_of(suite.folder)):
                named |= dict.fromkeys(asv_files(tree.checkout, folder, files))
                folders.append(folder)
        side = side._replace(overlay=(overlay := Overlay(tree, files)))
        overlay.share(named, folders, linked)
    if build is not None:
        run_build(tree, build)
    return side._replace(lent=lend_ignored(tree) if tree.root != tree.checkout else ())
