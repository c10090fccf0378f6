"""The gate's outcome, which every report shows first."""

from cyclebench.model import Result
from cyclebench.report.blocks import Block, Line, Tone
from cyclebench.report.figures import MISSING
from cyclebench.report.sections.comparisons import change, interval, subject
from cyclebench.units import format_percent

MAX_NAMED = 8


def headline(result: Result) -> Line | None:
    if not (gate := result.gate):
        return None
    name = f"The {format_percent(gate.limit)} gate"
    if gate.outcome is None:  # An older file does not say whether all was judged.
        return Line(f"{name} did not trip.") if gate.passed else Line(f"{name} failed.", "bad")
    count = f"{gate.compared} of {max(len(result.comparisons), _wanted(result))} compared"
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
    if not (gate := result.gate) or not (first := headline(result)):
        return []
    limit = format_percent(gate.limit)

    def lines(indices: list[int], what: str, tone: Tone) -> list[Block]:
        named = [result.comparisons[index] for index in indices if 0 <= index < len(result.comparisons)]
        return [
            Line(f"{what}: {subject(each)}, {change(each)} ({interval(each)})", tone)
            for each in named
            if with_rows and interval(each) != MISSING
        ]

    more = f" and {len(gate.not_compared) - MAX_NAMED} more" * (len(gate.not_compared) > MAX_NAMED)
    return [
        first,
        *lines(gate.tripped, f"Slower by more than {limit}", "bad"),
        *lines(gate.straddling, f"Straddles the {limit} limit", "warn"),
        *(
            [Line(f"Not compared: {', '.join(gate.not_compared[:MAX_NAMED])}{more}", "warn")]
            if gate.not_compared
            else []
        ),
    ]
