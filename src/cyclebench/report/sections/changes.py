"""The same benchmarks before and after: across revisions, environments or saved files."""

import math
import shlex
from collections import Counter
from collections.abc import Callable, Collection, Sequence

from msgspec.structs import replace

from cyclebench.model import Benchmark, Comparison, Figure, Fit, Notice, Result, SideDescription
from cyclebench.model.metrics import TIME, USAGE, VALUE, metric_named
from cyclebench.report.blocks import Block, Column, Folded, Line, Table
from cyclebench.report.figures import MISSING, first_few, notice_lines
from cyclebench.report.sections import benchmarks, bisection, comparisons, gate, machine
from cyclebench.report.sections.decisions import decision_cell, decisions_of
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
    return [
        *outcome(result),
        *tables(result),
        *gate.after_changes(result),
        *benchmarks.failures(result),
        *details,
        *notes(result),
    ]


def _in_terminal(result: Result) -> list[Benchmark]:
    """The benchmarks whose costs are listed. Among many, these are the ones that the table says too little about."""
    skipped = gate.skipped_on_every_side(result)
    listed = [each for each in result.benchmarks if each.id not in skipped]
    if len(result.comparisons) <= MAX_COSTS_IN_TERMINAL:
        return listed
    compared = {each.candidate for each in result.comparisons}
    # A gate's reader has no use for counts that are the same on every side, as Go's allocations mostly are.
    counts = {(each.id, *(own and own.value for own in each.counters.values())) for each in listed}
    versions = Counter(identifier for identifier, *_ in counts)
    return [
        each
        for each in listed
        if each.id not in compared or _has_more_figures(each, not result.gate or versions[each.id] > 1)
    ]


def _has_more_figures(benchmark: Benchmark, with_counts: bool) -> bool:
    has_counts = with_counts and bool(set(benchmark.counters) - {VALUE.name})
    return bool(benchmark.percentiles) or benchmark.size is not None or has_counts


def outcome(result: Result) -> list[Block]:
    """What happened, and between which sides."""
    if headline := gate.headline(result):
        found = [headline, *gate.before_changes(result), *_sides(result)]
    elif result.bisection:
        found = [*bisection.blocks(result), *_sides(result)]
    else:
        summary = comparisons.tally(result.comparisons) if result.comparisons else "Nothing was compared."
        found = [Line(summary), *_sides(result)]
    if not result.gate and any(each.code == "own-file" for each in result.notices):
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
    decisions = decisions_of(result)

    def is_quiet(each: Comparison) -> bool:
        if each.verdict in ("slower", "faster") or each.same_result is False:
            return False
        ratio = each.ratio
        if decisions:
            return decisions[id(each)] == "under"
        return each.verdict == "same" or bool(
            ratio
            and ratio.low
            and ratio.high
            and ratio.low >= 1 - QUIET_WITHIN
            and ratio.high <= 1 + QUIET_WITHIN
        )

    ordered = worst_first(result)
    return [each for each in ordered if not is_quiet(each)], list(filter(is_quiet, ordered))


def tables(result: Result) -> list[Block]:
    shown, quiet = split(result)
    found: list[Block] = [_table(result, shown)] if shown else []
    found += cause_blocks(worst_first(result), namer(result))
    if quiet:
        found.append(
            Folded(_title_of(result, quiet), [_table(result, quiet)], len(quiet) > MAX_QUIET_IN_TERMINAL)
        )
    return found


def _title_of(result: Result, quiet: Sequence[Comparison]) -> str:
    if result.gate:
        return f"{len(quiet):,}{' more' if len(quiet) < len(result.comparisons) else ''} under the limit"
    ends = [end - 1 for each in quiet if each.ratio for end in (each.ratio.low, each.ratio.high) if end]
    within = (
        f", all within {format_percent(min(ends), True)} to {format_percent(max(ends), True)}" if ends else ""
    )
    return f"No change found in {len(quiet):,}{within}"


def _names_without_sides(result: Result) -> benchmarks.Names:
    return benchmarks.display_names([replace(each, side=None) for each in result.benchmarks])


def namer(result: Result) -> Callable[[Comparison], str]:
    names = _names_without_sides(result)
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
    name, both, decisions = namer(result), sides_of(result), decisions_of(result)
    columns = [Column("benchmark", False), Column("before"), Column("after")]
    cells = [[name(each), *before_and_after(each, both(each))] for each in rows]
    table = comparisons.verdict_table(rows, columns, cells, "change")
    if decisions:  # What the gate decided stands in place of the verdict.
        table.columns[-1] = Column("gate", False)
        for row, each in zip(table.rows, rows, strict=True):
            row[-1] = comparisons.with_basis(decision_cell(each, decisions[id(each)]), each)
    return table


def figures_of(comparison: Comparison, sides: Sequence[Benchmark | None]) -> list[Figure | None]:
    if comparison.first_call:
        return [*comparison.first_call_ns] or [None, None]
    return [metric_named(comparison.metric).figure(each) if each else None for each in sides]


def before_and_after(comparison: Comparison, sides: Sequence[Benchmark | None]) -> list[str]:
    """The text of each side's figure, with both in one unit."""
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
    """Each notice once, with the sides that have it."""
    names = _names_without_sides(result)
    sides: dict[tuple[str, Notice], dict[str, None]] = {}
    measured: list[Benchmark | Fit] = [*result.benchmarks, *result.fits]
    for each in measured:
        for notice in each.notices:
            sides.setdefault((each.id, notice), {})[each.side or ""] = None
    # A comparison repeats the notices of its sides.
    own = ((each.candidate, notice) for each in result.comparisons for notice in each.notices)
    sides |= {key: {} for key in own if key not in sides}
    every = len(result.sides) or len({each.side for each in result.benchmarks})

    def subject(identifier: str, own: Collection[str]) -> str:
        name = names.get((identifier, None), identifier)
        where = ("both sides" if every == 2 else "every side") if len(own) == every else " and ".join(own)
        return f"{name} @ {where}" if where else name

    found = [(subject(identifier, own), notice) for (identifier, notice), own in sides.items()]
    found += [("", notice) for notice in result.notices]
    quoted = gate.quoted_notices(result)
    lines: list[Block] = [*notice_lines(each for each in found if each[1] not in quoted)]
    title = "1 notice" if len(lines) == 1 else f"{len(lines)} notices"
    return [Folded(title, lines)] if lines else []
