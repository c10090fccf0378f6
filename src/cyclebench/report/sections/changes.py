"""The same benchmarks before and after: across revisions, environments or saved files."""

import math
import shlex
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from cyclebench.model import Benchmark, Comparison, Figure, Notice, Result, SideDescription
from cyclebench.model.metrics import TIME, USAGE, VALUE, metric_named
from cyclebench.report.blocks import Block, Cell, Column, Folded, Line, Table
from cyclebench.report.figures import MISSING, first_few, notice_lines
from cyclebench.report.sections import benchmarks, bisection, comparisons, gate, machine
from cyclebench.report.sections.profiles import cause_blocks
from cyclebench.units import format_number, format_percent, format_size, unit_of_ns

# A row with no verdict is folded away only if its interval lies within this of no change.
QUIET_WITHIN = 0.05
MAX_QUIET_IN_TERMINAL, MAX_COSTS_IN_TERMINAL, MAX_PACKAGES = 10, 3, 6


def applies(result: Result) -> bool:
    return len(result.sides) > 1 or len({each.side for each in result.benchmarks if each.side}) > 1


def blocks(result: Result, for_review: bool = False) -> list[Block]:
    """The outcome, the table of changes, the costs, the failures and the notices.

    `for_review` folds the costs away, for a renderer that can open them again.
    """
    if for_review:
        costs = benchmarks.figures(result)
        details: list[Block] = []
        if costs:
            details.append(Folded("Each side's costs, and the machine", [*costs, *machine.blocks(result)]))
    else:
        details = [
            *benchmarks.figures(replace(result, benchmarks=_in_terminal(result))),
            *machine.blocks(result),
        ]
    return [*outcome(result), *tables(result), *details, *benchmarks.failures(result), *notes(result)]


def _in_terminal(result: Result) -> list[Benchmark]:
    """The benchmarks whose costs are listed. Among many, these are the ones that the table says too little about."""
    skipped = gate.skipped_on_every_side(result)
    listed = [each for each in result.benchmarks if each.id not in skipped]
    if len(result.comparisons) <= MAX_COSTS_IN_TERMINAL:
        return listed
    compared = {each.candidate for each in result.comparisons}
    return [each for each in listed if each.id not in compared or _has_more_figures(each)]


def _has_more_figures(benchmark: Benchmark) -> bool:
    return bool(benchmark.percentiles or benchmark.size is not None or set(benchmark.counters) - {VALUE.name})


def outcome(result: Result) -> list[Block]:
    """What happened, and between which sides."""
    if result.gate:
        headline, *reasons = gate.blocks(result, with_rows=False)
        found = [headline, *_sides(result), *reasons]
    elif result.bisection:
        found = [*bisection.blocks(result), *_sides(result)]
    else:
        summary = comparisons.tally(result.comparisons) if result.comparisons else "Nothing was compared."
        found = [Line(summary), *_sides(result)]
    if any(each.code == "own-file" for each in result.notices):
        found.append(
            Line(
                "The sides ran different versions of a benchmark file, so their workloads may differ.", "warn"
            )
        )
    return found


def _sides(result: Result) -> list[Block]:
    sides = result.sides or [
        SideDescription(name=name) for name in dict.fromkeys(each.side or "" for each in result.benchmarks)
    ]
    if len(sides) < 2:
        return []
    before, *after = (_described(each, sides) for each in sides)
    return [Line(f"Before: {before}. After: {'; '.join(after)}.")]


def _described(side: SideDescription, sides: Sequence[SideDescription]) -> str:
    """Its commit, and whatever else tells it from the others."""
    facts = []
    if side.commit and not side.commit.startswith(side.name):
        commit = side.commit[:10]
        facts.append(f"{commit} with uncommitted changes" if side.uncommitted else commit)
    if side.python and len({each.python for each in sides if each.python}) > 1:
        facts.append(side.python)
    if side.compiler and len({(each.compiler, *each.flags) for each in sides if each.compiler}) > 1:
        facts.append(f"{side.compiler} with {shlex.join(side.flags)}" if side.flags else side.compiler)
    unlike = [
        f"{name} {version}"
        for name, version in side.packages.items()
        if any(each.packages.get(name, version) != version for each in sides)
    ]
    if unlike:
        facts.append(first_few(unlike, MAX_PACKAGES))
    return f"{side.name} ({', '.join(facts)})" if facts else side.name


def worst_first(result: Result) -> list[Comparison]:
    tripped = set(result.gate.tripped if result.gate else ())

    def rank(at: int) -> tuple[bool, bool, float]:
        each = result.comparisons[at]
        size = each.ratio.value if each.ratio else {"slower": math.inf, "faster": 0.0}.get(each.verdict, 1.0)
        return at not in tripped, each.verdict != "slower", -size

    return [result.comparisons[at] for at in sorted(range(len(result.comparisons)), key=rank)]


def split(result: Result) -> tuple[list[Comparison], list[Comparison]]:
    """The rows to look at, and those in which no change was found."""
    doubted = _at_gate(result)

    def is_quiet(each: Comparison) -> bool:
        if id(each) in doubted or each.verdict in ("slower", "faster") or each.same_result is False:
            return False
        ratio = each.ratio
        if result.gate and result.gate.outcome:
            return True  # It is under the limit.
        return each.verdict == "same" or bool(
            ratio
            and ratio.low
            and ratio.high
            and ratio.low >= 1 - QUIET_WITHIN
            and ratio.high <= 1 + QUIET_WITHIN
        )

    ordered = worst_first(result)
    return [each for each in ordered if not is_quiet(each)], list(filter(is_quiet, ordered))


def _at_gate(result: Result) -> dict[int, Cell]:
    """By each comparison's identity, for those that are accepted or are not under the limit."""
    accepted = result.gate.accepted if result.gate else ()
    places = (
        (
            (result.gate.tripped, Cell("over the limit", "bad")),
            (result.gate.straddling, Cell("undecided", "warn")),
            (
                [at for at, each in enumerate(result.comparisons) if each.candidate in accepted],
                Cell("accepted", "warn"),
            ),
        )
        if result.gate
        else ()
    )
    count = len(result.comparisons)
    return {id(result.comparisons[at]): cell for indices, cell in places for at in indices if 0 <= at < count}


def tables(result: Result) -> list[Block]:
    shown, quiet = split(result)
    found: list[Block] = [_table(result, shown)] if shown else []
    found += causes(result)
    if quiet:
        ends = [end - 1 for each in quiet if each.ratio for end in (each.ratio.low, each.ratio.high) if end]
        within = (
            f", all within {format_percent(min(ends), True)} to {format_percent(max(ends), True)}"
            if ends
            else ""
        )
        title = f"No change found in {len(quiet)}{within}"
        found.append(Folded(title, [_table(result, quiet)], len(quiet) > MAX_QUIET_IN_TERMINAL))
    return found


def causes(result: Result) -> list[Block]:
    return cause_blocks(worst_first(result), namer(result))


def namer(result: Result) -> Callable[[Comparison], str]:
    names = benchmarks.display_names([replace(each, side=None) for each in result.benchmarks])
    has_several = len({each.candidate_side for each in result.comparisons}) > 1

    def name(each: Comparison) -> str:
        text = names.get((each.candidate, None), each.candidate_name or each.candidate)
        text += " (first call)" if each.first_call else ""
        text += "" if each.size is None else f" at size {format_size(each.size)}"
        return f"{text} @ {each.candidate_side}" if has_several else text

    return name


def sides_of(result: Result) -> Callable[[Comparison], list[Benchmark | None]]:
    """Gives a comparison's baseline and candidate. In an older file, the candidate is the last with its id."""
    by_key = {(each.id, each.size, side): each for each in result.benchmarks for side in (each.side, None)}
    return lambda each: [
        by_key.get((each.baseline, each.size, each.baseline_name)),
        by_key.get((each.candidate, each.size, each.candidate_side)),
    ]


def _table(result: Result, rows: Sequence[Comparison]) -> Table:
    name, both, at_gate = namer(result), sides_of(result), _at_gate(result)
    columns = [Column("benchmark", False), Column("before"), Column("after")]
    cells = [[name(each), *before_and_after(each, both(each))] for each in rows]
    table = comparisons.verdict_table(rows, columns, cells, "change")
    if any(id(each) in at_gate for each in rows):
        table.columns.append(Column("gate", False))
        for row, each in zip(table.rows, rows, strict=True):
            row.append(at_gate.get(id(each), ""))
    return table


def figures_of(comparison: Comparison, sides: Sequence[Benchmark | None]) -> list[Figure | None]:
    if comparison.first_call:
        return [*comparison.first_call_ns] or [None, None]
    return [metric_named(comparison.metric).figure(each) if each else None for each in sides]


def before_and_after(comparison: Comparison, sides: Sequence[Benchmark | None]) -> list[str]:
    """In one unit."""
    figures = figures_of(comparison, sides)
    if metric_named(comparison.metric) in (TIME, *USAGE):
        unit, scale = unit_of_ns(min((abs(each.value) for each in figures if each), default=0))
    else:
        unit, scale = (
            next((str(each.info.get("value_unit") or comparison.metric) for each in sides if each), ""),
            1,
        )
    return [
        MISSING
        if not figure or not side
        else "too small"
        if metric_named(comparison.metric).timed and side.has_notice("below-resolution")
        else f"{format_number(figure.value / scale, 4)} {unit}"
        for side, figure in zip(sides, figures, strict=True)
    ]


def notes(result: Result) -> list[Block]:
    """Each notice once."""
    names = benchmarks.display_names([replace(each, side=None) for each in result.benchmarks])
    found: list[tuple[str, Notice]] = [
        *((names[each.id, None], notice) for each in result.benchmarks for notice in each.notices),
        *((names.get((each.id, None), each.id), notice) for each in result.fits for notice in each.notices),
        *(
            (names.get((each.candidate, None), ""), notice)
            for each in result.comparisons
            for notice in each.notices
        ),
        *(("", notice) for notice in result.notices),
    ]
    lines: list[Block] = [*notice_lines(found)]
    title = "1 notice" if len(lines) == 1 else f"{len(lines)} notices"
    return [Folded(title, lines)] if lines else []
