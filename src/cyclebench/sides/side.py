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
from cyclebench.sides.copies import Copy
from cyclebench.sides.interpreters import versions_of
from cyclebench.sides.overlay import Overlay
from cyclebench.sides.variables import moved_command
from cyclebench.suites import SUITES
from cyclebench.targets.bodies import Found, Provider
from cyclebench.targets.bodies.native import NativeCode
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
    Command,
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
from cyclebench.worker.layer import is_within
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

    @property
    def runs_python(self) -> bool:
        """True if our own workers import it."""
        if not isinstance(self.where, str):
            return not isinstance(self.where, Program)
        return self.where.endswith(".py") or not (
            self.where.endswith(SOURCE_SUFFIXES) or is_library(self.where)
        )

    @property
    def programs(self) -> list[str]:
        """The words of a command, any of which may name a program that runs Python."""
        return (
            [word.strip("'\"") for word in self.where.text.split()] if isinstance(self.where, Command) else []
        )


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
    project: Project | None = None
    """Its own environment, if it has one."""
    copy: Copy | None = None
    """Its copy of the checkout, under --git."""
    overlay: Overlay | None = None
    """A revision has one, and the working tree needs none."""
    binaries: frozenset[str] = frozenset()
    """The paths of the libraries and programs in its copy and in its environment."""
    earlier_binaries: frozenset[str] = frozenset()
    """Those of them that the user built before this command."""
    toolchain: tuple[str, Sequence[str]] | None = None
    """A compiler and its flags."""
    program: GoogleProgram | None = None

    def locate(self, path: str) -> str:
        """This side's counterpart of a path that the user gave, as an absolute path."""
        folder, name = os.path.split(os.path.abspath(path))
        if self.copy and os.path.isdir(path) and not os.path.islink(path):
            return self.copy.layer.moved(os.path.realpath(path))
        folder = os.path.realpath(folder)
        return os.path.join(self.copy.layer.moved(folder) if self.copy else folder, name)

    def name_of(self, path: str) -> str | None:
        """A file's name in the project, if it is in the checkout or in this side's copy of it."""
        if not self.copy or not is_within(located := self.locate(path), str(self.copy.tree.root)):
            return None
        return os.path.relpath(located, self.copy.tree.root).removesuffix(os.curdir)

    def file_of(self, source: Source) -> str | None:
        is_file = isinstance(source.where, str) and source.where.endswith(SOURCE_SUFFIXES)
        return self.name_of(str(source.where)) if is_file else None

    def own_text(self, name: str) -> str:
        """This side's own version of a file, whichever version it runs."""
        assert self.copy
        if self.overlay:
            return self.overlay.own_text(name)
        path = self.copy.tree.root / name
        return path.read_text(errors="replace") if path.is_file() else ""

    def code_of(self, target: Target, reported: Reported) -> set[str]:
        """The project's code that a benchmark loaded. A file that is installed outside the tree keeps its path."""
        assert self.copy
        root, layer, scratch = str(self.copy.tree.root), self.copy.layer, self.copy.project.scratch
        paths = (os.path.realpath(each) for each in code_paths(target, reported) if is_within(each, scratch))
        return {
            path.removeprefix(f"{root}/")
            for path in paths
            if is_within(path, root) or is_within(path, layer.prefix)
        }

    def without_root(self, text: str) -> str:
        """The text with this side's paths made relative, so that it is the same on every side and in every run."""
        if not self.copy or not self.project:
            return text
        for folder, short in ((self.project.root, os.curdir), (self.project.scratch, "<side>")):
            # pytest escapes what is not ASCII in an id.
            for spelling in {folder, folder.encode("unicode_escape").decode(), repr(folder)[1:-1]}:
                text = text.replace(f"{spelling}/", "" if short == os.curdir else f"{short}/").replace(
                    spelling, short
                )
        return text

    def targets(self, source: Source, options: TargetOptions, inspect: Inspect) -> dict[str, Target]:
        """By id, before -k. The ids are those that `run` gives in the checkout."""
        named, where = self._located(source)
        compiler, flags = self.toolchain or (options.cc, ())
        own = options._replace(
            cc=compiler,
            moved=(str(self.copy.tree.checkout.root), str(self.copy.tree.root)) if self.copy else None,
            move_paths=self._moved,
            cflags=list(map(self._moved, [*options.cflags, *flags])),
            ldflags=list(map(self._moved, options.ldflags)),
            interpreter=self.interpreter,
        )
        with contextlib.chdir(self.project.folder if self.project else os.curdir):
            found = resolve(
                named, own, functools.partial(inspect, project=self.project, interpreter=self.interpreter)
            )
        targets = {}
        for target in found:
            identifier = (
                clean_text(where + target.id[target.id.rindex(f":{target.name}") :]) if where else target.id
            )
            build = target.build and replace(
                target.build, flags=list(map(self.without_root, target.build.flags))
            )
            targets[self.without_root(identifier)] = target._replace(
                id=self.without_root(identifier),
                name=self.without_root(target.name),
                error=target.error and self.without_root(target.error),
                side=self.label,
                build=build,
                project=self.project,
                interpreter=self.interpreter,
            )
        if options.disassemble:
            from cyclebench.targets.listing import with_listing

            return {key: with_listing(target) for key, target in targets.items()}
        return targets

    def describe(self, tried: Sequence[tuple[Target, Reported | None]]) -> model.Side:
        """What the result says of this side, from the try-outs of its targets."""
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
        if self.copy:
            tree = self.copy.tree
            described.commit = tree.commit or git.head_commit(tree.checkout.root)
            described.uncommitted = not tree.commit and git.has_edits(tree.checkout.root)
        return described

    def _moved(self, text: str) -> str:
        return moved_command(text, self.copy.layer) if self.copy else text

    def _located(self, source: Source) -> tuple[str | Statement | Suite | Program, str | None]:
        """What this side has in a source's place, and if that is a file, how the source is called in ids."""
        named, where = source.where, None
        if isinstance(named, PytestSuite):
            return PytestSuite([self._pytest_word(each) for each in named.arguments]), None
        if isinstance(named, AsvSuite):
            return AsvSuite(self.locate(named.folder)), None
        if isinstance(named, Statement | Program):
            return self.program or named, None
        if self.copy and (
            os.path.exists(self.locate(named)) or named.endswith(SOURCE_SUFFIXES) or os.sep in named
        ):
            named, where = self.locate(named), project_path(Path(named))
        elif self.copy and is_library(named):
            own = (
                path for path in sorted(self.binaries) if os.path.basename(path).startswith(str(source.where))
            )
            named, where = next(own, named), named
        return f"{named}:{source.function}" if source.function else named, where

    def _pytest_word(self, word: str) -> str:
        """A relative path that leaves the checkout, as to a suite in another repository, must still lead there."""
        path, separator, rest = word.partition("::")
        if self.copy and os.path.exists(path) and (os.path.isabs(path) or self.name_of(path) is None):
            return self.locate(path) + separator + rest
        return self._moved(word)


def code_paths(target: Target, reported: Reported) -> list[str]:
    """The modules, libraries and programs that a worker loaded, and the files that its target was compiled from."""
    paths = [*reported.modules, *(reported.libraries or ())]
    if isinstance(code := target.provider, NativeCode) and target.project:
        from cyclebench.targets.native.build_cache import inputs_of

        libraries = (code.library, *(code.symbol or ())[:1])
        paths += [os.path.join(target.project.folder, name) for each in libraries for name in inputs_of(each)]
    return paths
