"""The cache levels that the `memory` suite found, beside those that the system declares."""

import itertools
from typing import NamedTuple

from cyclebench.model import Benchmark, Figure, Result
from cyclebench.report.blocks import Block, Cell, Column, Table
from cyclebench.report.figures import format_figure
from cyclebench.units import format_ns, format_size


class CacheLevel(NamedTuple):
    name: str
    found_bytes: int | None
    """The largest working set that fitted; None for the last level, whose end was not seen."""
    next_bytes: int | None
    """The smallest that did not."""
    declared_bytes: int | None
    cycles: Figure | None
    ns: Figure | None
    """Those of its middle working set."""


def levels(result: Result) -> list[CacheLevel]:
    """Those of the last ladder in the result: a comparison of two files holds two."""
    rungs = [
        each for each in result.benchmarks if each.info.get("suite") == "memory" and "level" in each.info
    ]
    by_size = {each.size or 0: each for each in rungs if each.side == rungs[-1].side}
    ladder = [by_size[size] for size in sorted(by_size)]
    groups = [list(group) for _, group in itertools.groupby(ladder, lambda each: each.info["level"])]
    return [_level(group, after) for group, after in itertools.zip_longest(groups, groups[1:])]


def _level(rungs: list[Benchmark], after: list[Benchmark] | None) -> CacheLevel:
    middle, declared = rungs[len(rungs) // 2], rungs[0].info.get("declared_bytes")
    return CacheLevel(
        str(middle.info["level"]),
        rungs[-1].size if after else None,
        after[0].size if after else None,
        declared if isinstance(declared, int) else None,
        middle.cycles,
        middle.ns,
    )


def blocks(result: Result) -> list[Block]:
    rows: list[list[str | Cell]] = [
        [
            each.name,
            f"{format_size(each.found_bytes)} to {format_size(each.next_bytes)}"
            if each.found_bytes and each.next_bytes
            else "",
            format_size(each.declared_bytes) if each.declared_bytes else "",
            format_figure(each.cycles),
            format_figure(each.ns, format_ns),
        ]
        for each in levels(result)
    ]
    columns = [Column("level", False), *map(Column, ("size found", "declared", "cycles", "time"))]
    return [Table(columns, rows, "Cache levels, with the latency of a load")] if rows else []
