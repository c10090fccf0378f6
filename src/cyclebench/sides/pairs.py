"""Finds each named target in both trees, and pairs them up."""

import contextlib
import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from cyclebench.errors import UsageError
from cyclebench.machine.project import project_path
from cyclebench.model import Notice, notices
from cyclebench.sides.overlay import set_aside, share_benchmark, share_helpers
from cyclebench.sides.proof import find_library
from cyclebench.sides.trees import Tree, project_of
from cyclebench.suites import SUITES
from cyclebench.targets.bodies import Found, Provider
from cyclebench.targets.bodies.project import Project
from cyclebench.targets.resolve import (
    SOURCE_SUFFIXES,
    NoBenchmarks,
    benchmark_files,
    is_library,
    resolve,
    split_target,
)
from cyclebench.targets.target import Statement, Target, TargetOptions, selected
from cyclebench.text import clean_text


class Source(NamedTuple):
    """One statement, or one file, library or module with the function that was named in it."""

    where: str | Statement
    function: str | None = None
    from_folder: bool = False


class Pair(NamedTuple):
    """A benchmark on each side. Where a side has none, it has the reason instead."""

    old: Target | str
    new: Target | str
    existed: bool
    """Whether the revision has such a benchmark, whether or not it runs there."""


def sources_of(named: Sequence[object]) -> list[Source]:
    sources: list[Source] = []
    for each in (os.fspath(each) if isinstance(each, os.PathLike) else each for each in named):
        if isinstance(each, Statement):
            sources.append(Source(each))
        elif callable(each):
            raise UsageError("a callable is the same in every revision", "name it as 'file.py:function'")
        elif not isinstance(each, str) or each in SUITES:
            raise UsageError(
                "--asm and the suites are the same in every revision", "name the project's own code"
            )
        elif os.path.isdir(each):
            sources += [Source(str(path), None, True) for path in benchmark_files(Path(each))]
        else:
            sources.append(Source(*split_target(each)))
    if not sources:
        raise UsageError(
            "--git has no benchmark to compare", "name a file or a folder with bench_* functions"
        )
    return sources


class Finder:
    def __init__(
        self,
        old: Tree,
        new: Tree,
        options: TargetOptions,
        inspect: Callable[[Provider, str, Project], list[Found]],
    ) -> None:
        self._old, self._new, self._options, self._inspect = old, new, options, inspect
        self._texts_before: dict[Path, str] = {}
        self.notices: dict[Path, Notice] = {}
        """For each target's file that has changed: whose version the revision runs."""
        self.removed: list[str] = []

    def _name_of(self, source: Source) -> Path | None:
        """Its place in the project, if it is a source file there."""
        is_file = isinstance(source.where, str) and source.where.endswith(SOURCE_SUFFIXES)
        located = self._old.locate(str(source.where))
        return Path(located).relative_to(self._old.root) if is_file and self._old.owns(located) else None

    def share_benchmarks(self, sources: Sequence[Source], working_files: Collection[str]) -> None:
        named = {name: source for source in sources if (name := self._name_of(source))}
        for name, path in ((name, self._old.root / name) for name in named):
            self._texts_before[name] = path.read_text(errors="replace") if path.is_file() else ""
        self.notices |= share_helpers(named, self._old, working_files)
        for name, source in named.items():
            if notice := share_benchmark(
                name, source.function, self._old, working_files, bool(self._options.ldflags)
            ):
                self.notices[name] = notice

    def pairs_of(self, source: Source) -> Iterator[Pair]:
        try:
            after = self._targets(source, self._new)
        except NoBenchmarks:
            if source.from_folder:
                return
            raise
        name, (before, reason) = self._name_of(source), self._baselines(source, after)
        replaced = [
            each
            for each in self.notices
            if set_aside(self._old, each).exists() and (each == name or each not in self._texts_before)
        ]
        if replaced and not before and self._texts_before.get(name or Path()):
            for each in replaced:
                set_aside(self._old, each).replace(self._old.root / each)
                self.notices[each] = notices.own_benchmark(clean_text(str(each)), self._old.label, reason)
            before, reason = self._baselines(source, after)
        if name and source.function is None and not self._options.pattern:
            defined = re.findall(r"^(?:\w[\w *]* \**)(bench_\w+)\(", self._texts_before[name], re.MULTILINE)
            names = {each.name for each in (*before.values(), *after.values())}
            self.removed += [
                clean_text(f"{name}:{each}") for each in dict.fromkeys(defined) if each not in names
            ]
        for identifier, target in {**before, **after}.items():
            short_name = re.escape(re.split("[.:]", target.name)[-1])
            existed = not name or bool(re.search(rf"\b{short_name}\b", self._texts_before[name]))
            yield Pair(
                before.get(identifier, reason),
                after.get(identifier, "it is not in the working tree"),
                existed,
            )

    def _baselines(self, source: Source, after: dict[str, Target]) -> tuple[dict[str, Target], str]:
        """The revision's targets, and why it lacks any others."""
        try:
            return self._targets(source, self._old), f"it does not exist at {self._old.label}"
        except UsageError as error:
            lines = [
                error.cause,
                *(line for line in error.detail.splitlines() if "error" in line or "undefined" in line),
            ]
            before: dict[str, Target] = {}
            # In C, one new function need not take the file's other benchmarks with it.
            for target in (
                after.values() if len(after) > 1 and error.detail and source.function is None else ()
            ):
                with contextlib.suppress(UsageError):
                    before |= (
                        {}
                        if target.provider.interpreted
                        else self._targets(source._replace(function=target.name), self._old)
                    )
            return before, ": ".join(lines[:2]).replace(f"{self._old.root}{os.sep}", "")

    def _targets(self, source: Source, tree: Tree) -> dict[str, Target]:
        """By id. The ids are those that `run` gives in the checkout."""
        named: str | Statement = source.where
        where, options, project = None, self._options, project_of(tree)
        if isinstance(source.where, str):
            located = tree.locate(source.where)
            if os.path.exists(located) or source.where.endswith(SOURCE_SUFFIXES) or os.sep in source.where:
                named, where = located, project_path(Path(source.where))
            elif is_library(source.where):
                named, where = find_library(tree, source.where) or source.where, source.where
            named = f"{named}:{source.function}" if source.function else named

        def moved(flags: Sequence[str]) -> list[str]:
            return [flag.replace(str(tree.checkout), str(tree.root)) for flag in flags]

        own = options._replace(cflags=moved(options.cflags), ldflags=moved(options.ldflags))
        with contextlib.chdir(tree.folder):
            found = resolve(named, own, lambda provider, shown: self._inspect(provider, shown, project))
        targets = {}
        for target in found:
            identifier = (
                clean_text(where + target.id[target.id.rindex(f":{target.name}") :]) if where else target.id
            )
            if selected(target.name, identifier, options.pattern):
                build = target.build and replace(
                    target.build, flags=[each.replace(str(tree.root), ".") for each in target.build.flags]
                )
                targets[identifier] = target._replace(
                    id=identifier, side=tree.label, build=build, project=project
                )
        return targets
