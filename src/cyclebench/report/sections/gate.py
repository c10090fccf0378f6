"""The gate's outcome, which every report shows first."""

from cyclebench.analysis.gate import MAX_EXCESS, may_hide_slowdown, voiding_notices
from cyclebench.model import Gate, Notice, Result
from cyclebench.report.blocks import Block, Line, Tone
from cyclebench.report.figures import MAX_SUBJECTS, MISSING, first_few
from cyclebench.report.sections.comparisons import change, interval, labelled_interval, subject
from cyclebench.units import format_percent

MAX_NAMED = 8


def headline(result: Result) -> Line | None:
    if not (gate := result.gate):
        return None
    name = f"The {format_percent(gate.limit)} gate"
    if gate.outcome is None:  # An older file does not say whether all was judged.
        return Line(f"{name} did not trip.") if gate.passed else Line(f"{name} failed.", "bad")
    count = f"{gate.compared} of {max(len(result.comparisons), _wanted(result))} compared"
    if gate.not_reached and not result.benchmarks:
        count = f"the change reaches no benchmark, of {len(gate.not_reached)}, so nothing was measured"
    elif gate.not_reached:
        count += f", and {len(gate.not_reached)} more that the change does not reach"
    if gate.outcome == "undecided":
        return Line(f"{name} is undecided: {count}.", "warn")
    return Line(f"{name} {gate.outcome}: {count}.", "good" if gate.outcome == "passed" else "bad")


def _wanted(result: Result) -> int:
    """The comparisons that there would be if everything had run."""
    assert result.gate
    if any(each.side for each in result.benchmarks):
        return len({(each.id, each.size) for each in result.benchmarks}) * max(len(result.sides) - 1, 1)
    return sum(each.id != result.benchmarks[0].id for each in result.benchmarks)


def blocks(result: Result, with_rows: bool = True) -> list[Block]:
    """The outcome and its reasons. Without `with_rows`, a table that follows names the comparisons."""
    if not (gate := result.gate) or not (first := headline(result)):
        return []
    limit = format_percent(gate.limit)

    def lines(indices: list[int], what: str, tone: Tone) -> list[Block]:
        named = [result.comparisons[index] for index in indices if 0 <= index < len(result.comparisons)]
        return [
            Line(f"{what}: {subject(each)}, {change(each)} ({labelled_interval(each)})", tone)
            for each in named
            if with_rows and interval(each) != MISSING
        ]

    found = [
        first,
        *_voided(result, gate),
        *lines(gate.tripped, f"Slower by more than {limit}", "bad"),
        *_too_wide(result, gate),
        *lines(gate.straddling, f"Straddles the {limit} limit", "warn"),
    ]
    if gate.not_compared:
        found.append(Line(f"Not compared: {first_few(gate.not_compared, MAX_NAMED)}", "warn"))
    return [*found, *not_covered(result)]


def not_covered(result: Result) -> list[Block]:
    """The changed functions that no verdict says anything about."""
    if not (change := result.change):
        return []
    groups = {
        "Changed, and run by no benchmark": change.not_run,
        "Changed, and run only in set-up": change.not_timed,
    }
    return [
        Line(
            f"{title}: {first_few([f'{each.function} ({each.file}:{each.line})' for each in own], MAX_NAMED)}",
            "warn",
        )
        for title, own in groups.items()
        if own
    ]


def _voided(result: Result, gate: Gate) -> list[Block]:
    """A line for each code among the notices that void a verdict, with the first such notice's words."""
    if gate.passed:  # It may be an older file's gate, which heeded fewer notices.
        return []
    by_code: dict[str, Notice] = {}
    for notice in voiding_notices(result):
        by_code.setdefault(notice.code, notice)
    lines: list[Block] = []
    for code, notice in by_code.items():
        names = [each.name for each in result.benchmarks if notice in each.notices]
        if not names:
            names = [subject(each) for each in result.comparisons if notice in each.notices]
        about = f" ({first_few(list(dict.fromkeys(names)), MAX_SUBJECTS)})" if names else ""
        lines.append(Line(f"Not judged, because of {code}{about}: {notice.message}", "warn"))
    return lines


def _too_wide(result: Result, gate: Gate) -> list[Block]:
    """Why an interval that holds the limit did not leave the exit status at 0."""
    names = [subject(each) for each in result.comparisons if may_hide_slowdown(each, gate.limit)]
    if gate.passed or gate.outcome != "undecided" or not names:
        return []
    is_saved = any(each.difference and each.difference.source == "unpaired" for each in result.comparisons)
    remedy = (
        "Saved files cannot show so small a change; use compare --git." if is_saved else "Raise --budget."
    )
    text = (
        f"A slowdown is not ruled out in {first_few(names, MAX_SUBJECTS)}: the estimate is above the limit, or the "
        f"interval ends over {100 * MAX_EXCESS:g} points above it. {remedy}"
    )
    return [Line(text, "warn")]
