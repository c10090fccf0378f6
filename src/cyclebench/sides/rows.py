"""Finds each named benchmark on every side, and says why a side lacks one."""

import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from cyclebench.errors import LoadError, UsageError
from cyclebench.model import Notice, notices
from cyclebench.sides.side import Inspect, Side, Source
from cyclebench.targets.project_suites import holds
from cyclebench.targets.resolve import NoBenchmarks
from cyclebench.targets.target import Suite, Target, TargetOptions, selected
from cyclebench.text import clean_text


class Missing(NamedTuple):
    reason: str
    is_expected: bool
    """Whether the side's own files have such a benchmark all the same."""


class Row(NamedTuple):
    """One benchmark, on each side. The first is the baseline."""

    cells: list[Target | Missing]
    existed: bool
    """Whether the baseline's own files have it, whether or not it runs there."""


class _Listing(NamedTuple):
    """What one side has for one source."""

    targets: dict[str, Target]
    error: UsageError | None = None

    @property
    def broken_parts(self) -> list[Target]:
        return [each for each in self.targets.values() if each.error]

    def error_for(self, identifier: str) -> str | None:
        if self.error:
            return clean_text(str(self.error))
        return next((each.error for each in self.broken_parts if holds(each, identifier)), None)


class Finder:
    def __init__(self, sides: Sequence[Side], options: TargetOptions, inspect: Inspect) -> None:
        self._sides, self._options, self._inspect = sides, options, inspect
        self._removed: list[str] = []
        self._folders: set[Path] = set()

    def notices(self) -> list[Notice]:
        """About the files beside the benchmarks that were found."""
        about_files = [
            notice
            for side in self._sides
            for name, notice in (side.overlay.notices.items() if side.overlay else ())
            if any(name.is_relative_to(each) or each.is_relative_to(name.parent) for each in self._folders)
        ]
        lent = list(dict.fromkeys(name for side in self._sides for name in side.lent))
        return [
            *dict.fromkeys(about_files),
            *([notices.removed(self._removed)] if self._removed else []),
            *([notices.lent_files(lent)] if lent else []),
        ]

    def rows_of(self, source: Source, with_removed: bool) -> Iterator[Row]:
        listings = self._list_all(source)
        if self._take_back(source, listings):
            listings = self._list_all(source)
        if error := listings[-1].error:
            if isinstance(error, NoBenchmarks) and source.from_folder:
                return
            if not isinstance(error, LoadError) or not any(each.targets for each in listings):
                raise error
        if listings[0].error and not isinstance(source.where, Suite):
            listings[0] = listings[0]._replace(targets=self._one_by_one(source, listings))
        found = {key: each for listing in listings for key, each in listing.targets.items() if not each.error}
        for identifier, target in found.items():
            if selected(target.name, identifier, self._options.pattern):
                name = self._file_of(source, target)
                self._folders |= {name.parent} if name else set()
                cells = [self._cell(at, listings[at], target, name) for at in range(len(listings))]
                yield Row(cells, self._has(self._sides[0], target, name))
        yield from self._removed_rows(source, listings) if with_removed else ()
        # Nothing says what these hold, so they stand for themselves.
        for at, listing in enumerate(listings[1:], 1):
            for part in (each for each in listing.broken_parts if not any(holds(each, key) for key in found)):
                yield Row([part if own == at else Missing("", False) for own in range(len(listings))], False)

    def _list_all(self, source: Source) -> list[_Listing]:
        """The last side first, since its errors are the user's to mend."""
        listings: list[_Listing] = []
        for side in reversed(self._sides):
            try:
                listings.insert(0, _Listing(side.targets(source, self._options, self._inspect)))
            except UsageError as error:
                listings.insert(0, _Listing({}, error))
        return listings

    def _take_back(self, source: Source, listings: Sequence[_Listing]) -> bool:
        """Where the working tree's benchmark cannot load at a revision that has its own, every revision runs its own."""
        is_changed = False
        for side, listing in zip(self._sides, listings, strict=True):
            if not side.overlay:
                continue
            broken = {side.name_of(part.file): part.error or "" for part in listing.broken_parts if part.file}
            if listing.error:
                names = side.overlay.notices if isinstance(source.where, Suite) else [side.file_of(source)]
                broken = dict.fromkeys(names, _brief(listing.error, side))
            for name, error in broken.items():
                if name and side.tree and (side.own_text(name) or (side.tree.root / name).is_dir()):
                    for overlay in (each.overlay for each in self._sides if each.overlay):
                        is_changed |= overlay.take_back([name], side.label, error.partition("\n")[0])
        return is_changed

    def _one_by_one(self, source: Source, listings: Sequence[_Listing]) -> dict[str, Target]:
        """In C, one new function need not take the file's other benchmarks with it."""
        found: dict[str, Target] = {}
        later, error = listings[-1].targets.values(), listings[0].error
        for target in later if len(later) > 1 and error and error.detail and source.function is None else ():
            with contextlib.suppress(UsageError):
                if not target.provider.interpreted:
                    found |= self._sides[0].targets(
                        source._replace(function=target.name), self._options, self._inspect
                    )
        return found

    def _removed_rows(self, source: Source, listings: Sequence[_Listing]) -> Iterator[Row]:
        """The baseline's benchmarks that the working tree's files, which every side runs, no longer hold."""
        baseline, later = self._sides[0], self._sides[-1]
        listed = {_function_of(key) for listing in listings for key in listing.targets}
        gone = [
            target
            for key, target in self._own_targets(baseline, source).items()
            if _function_of(key) not in listed
            and not (target.error or target.absent or listings[0].error_for(key))
            and selected(target.name, key, self._options.pattern)
        ]
        kept = self._own_targets(later, source) if gone else {}
        for target in gone:
            self._removed.append(target.id)
            noted = [notices.only_at_revisions(later.label)] * (target.id in kept)
            first = target._replace(absent=notices.REMOVED, notices=noted)
            yield Row([first, *[Missing("", False)] * (len(listings) - 1)], True)

    def _own_targets(self, side: Side, source: Source) -> dict[str, Target]:
        """Those in a revision's own benchmark files, if it runs others."""
        name, overlay = side.file_of(source), side.overlay
        if (
            overlay
            and not source.function
            and (name or isinstance(source.where, Suite))
            and overlay.replaces(name)
        ):
            with overlay.lifted(), contextlib.suppress(UsageError):
                return side.targets(source, self._options, self._inspect)
        return {}

    def _file_of(self, source: Source, target: Target) -> Path | None:
        side = next(each for each in self._sides if each.label == target.side)
        return side.name_of(target.file) if target.file else side.file_of(source)

    def _has(self, side: Side, target: Target, name: Path | None) -> bool:
        function = re.split("[.:]", _function_of(target.name))[-1]
        return not name or bool(re.search(rf"\b{re.escape(function)}\b", side.own_text(name)))

    def _cell(self, at: int, listing: _Listing, other: Target, name: Path | None) -> Target | Missing:
        side = self._sides[at]
        if target := listing.targets.get(other.id):
            return target
        error = listing.error_for(other.id)
        if error and at:
            return other._replace(side=side.label, error=error)
        if error:
            reason = _brief(listing.error, side) if listing.error else error.partition("\n")[0]
            return Missing(reason, self._has(side, other, name))
        # A module can skip itself whole, or define less, as when an import fails. Parameters may simply differ.
        has_others = bool(name) and _function_of(other.id) in map(_function_of, listing.targets)
        if other.provider.is_suite and not has_others and self._has(side, other, name):
            return Missing(f"its suite does not collect it at {side.label}", True)
        where = (
            "is not in the working tree"
            if side.tree and not side.tree.commit
            else f"does not exist at {side.label}"
        )
        return Missing(
            f"it {where}",
            not (other.provider.is_suite or other.provider.launches or at) and self._has(side, other, name),
        )


def _function_of(identifier: str) -> str:
    """Without its parameters."""
    return re.split(r"[\[(](?!.*\.py::)", identifier)[0]


def _brief(error: UsageError, side: Side) -> str:
    details = (line for line in error.detail.splitlines() if "error" in line or "undefined" in line)
    text = ": ".join([error.cause, *details][:2])
    return clean_text(text.replace(f"{side.tree.root}{os.sep}", "") if side.tree else text)
