"""The regions of a result, and the whole run of a recorded program."""

import shlex

from cyclebench.model import Result
from cyclebench.model.regions import Recording, Region
from cyclebench.report.blocks import Block, Cell, Column, Line, Table
from cyclebench.report.figures import MISSING, format_figure, notice_lines
from cyclebench.units import format_ns, format_number

MAX_ROWS = 100


def blocks(result: Result) -> list[Block]:
    found = _whole_run(result.recording) if result.recording else []
    regions = sorted(result.regions, key=lambda region: -(region.total_ns or 0))
    if regions:
        found += [_times(regions[:MAX_ROWS]), *_cycles(regions), *_events(regions[:MAX_ROWS])]
        if len(regions) > MAX_ROWS:
            more = f"The {MAX_ROWS} with the most time, of {len(regions):,}. The result file and its CSV have them all."
            found.append(Line(more, "dim"))
        found += _overhead(regions)
        found += notice_lines((region.name, notice) for region in regions for notice in region.notices)
    return found


def _ns(value: float | None, digits: int = 3) -> str:
    return MISSING if value is None else format_ns(value, digits)


def _amount(value: float) -> str:
    return f"{value:,.0f}" if value == int(value) else format_number(value)


def _times(regions: list[Region]) -> Table:
    # Any more columns would leave no room for the name in a terminal of 80.
    titles = ("count", "total", "mean", "min", "p50", "p99", "max")
    rows: list[list[str | Cell]] = [
        [
            region.name,
            f"{region.count:,}",
            _ns(region.total_ns),
            Cell(_ns(region.mean_ns), "warn" if (region.mean_ns or 0) < 0 else "plain"),
            *map(_ns, (region.min_ns, region.p50_ns, region.p99_ns, region.max_ns)),
        ]
        for region in regions
    ]
    return Table([Column("region", numeric=False), *map(Column, titles)], rows)


def _cycles(regions: list[Region]) -> list[Block]:
    """No table if all were counted, as the table of events has those, or if the report is already cut short."""
    if len(regions) > MAX_ROWS or not any(
        region.cycles and region.cycles.source == "estimated" for region in regions
    ):
        return []
    rows: list[list[str | Cell]] = [[region.name, *_cycles_cells(region)] for region in regions]
    return [
        Table([Column("region", numeric=False), Column("mean cycles"), Column("source", numeric=False)], rows)
    ]


def _cycles_cells(region: Region) -> list[str | Cell]:
    cycles = region.cycles
    if cycles is None:
        return [MISSING, ""]
    is_ceiling = cycles.low == 0 and cycles.high
    text = f"at most {format_number(cycles.high or 0, 3)}" if is_ceiling else format_figure(cycles)
    return [text, Cell(cycles.source, "dim")]


def _overhead(regions: list[Region]) -> list[Block]:
    known = sorted(region.overhead_ns for region in regions if region.overhead_ns is not None)
    if not known:
        return []
    amount = " to ".join(dict.fromkeys(_ns(ns, 2) for ns in (known[0], known[-1])))
    return [Line(f"Elapsed time, less the probe's overhead of {amount} an entry.", "dim")]


def _event_cells(region: Region, name: str) -> list[str | Cell]:
    mean, event = region.counters[name], region.events.get(name)
    if mean is None or event is None:
        return [MISSING, MISSING, "", "", ""]
    return [
        Cell(_amount(mean), "warn" if mean < 0 else "plain"),
        _amount(event.total),
        f"{event.entries:,}",
        Cell(_amount(event.overhead), "dim"),
        Cell(f"{event.source}, {event.scope}", "dim"),
    ]


def _events(regions: list[Region]) -> list[Block]:
    rows: list[list[str | Cell]] = [
        [region.name, name, *_event_cells(region, name)] for region in regions for name in region.counters
    ]
    columns = [
        Column("region", numeric=False),
        Column("event", numeric=False),
        *map(Column, ("mean", "total", "entries", "overhead")),
        Column("source", numeric=False),
    ]
    return [Table(columns, rows)] if rows else []


def _whole_run(run: Recording) -> list[Block]:
    ending = f"was ended by {run.signal}" if run.signal else f"exited with status {run.exit_status}"
    processes = f"; regions from {run.processes:,} processes" if run.processes > 1 else ""
    found: list[Block] = [
        Line(
            f"{shlex.join(run.command)} {ending} after {_ns(run.wall_ns)} "
            f"(CPU time: {_ns(run.user_ns)} user, {_ns(run.system_ns)} system){processes}.",
            "plain" if run.exit_status == 0 else "warn",
        )
    ]
    if run.counters:
        rows: list[list[str | Cell]] = [
            [name, _amount(count.value), Cell(f"{count.source}, {count.scope}", "dim")]
            if count
            else [name, MISSING, ""]
            for name, count in run.counters.items()
        ]
        columns = [Column("event", numeric=False), Column("whole run"), Column("source", numeric=False)]
        found.append(Table(columns, rows))
    return found
