"""The gate's outcome, which every report shows first."""

from collections import Counter
from collections.abc import Iterable, Iterator

from cyclebench.analysis.gate import (
    MAX_EXCESS,
    Doubts,
    doubts_of,
    is_new,
    may_hide_slowdown,
    says_cut_short,
    was_not_judged,
)
from cyclebench.model import Benchmark, ChangedFunction, Comparison, Gate, Notice, Result, notices
from cyclebench.report.blocks import Block, Line, Tone
from cyclebench.report.figures import MAX_NAMED, MAX_SUBJECTS, MISSING, first_few
from cyclebench.report.sections.comparisons import change, interval, labelled_interval, subject
from cyclebench.report.sections.decisions import Decision, decisions_of
from cyclebench.report.sections.machine import not_finished
from cyclebench.units import format_percent

_ABOUT_RULES = (notices.SETTINGS_CHANGED, notices.UNMATCHED_PATTERN)


def headline(result: Result) -> Line | None:
    if not (gate := result.gate):
        return None
    name = f"The {format_percent(gate.limit)} gate"
    if result.assignment and result.assignment.is_part and not result.machines:
        name += f" of shard {result.assignment.shards[0]}/{result.assignment.shard_count}"
    if gate.outcome is None:  # An older file does not say whether all was judged.
        return Line(f"{name} did not trip.") if gate.passed else Line(f"{name} failed.", "bad")
    counts = _counts(result, gate)
    if gate.outcome == "undecided":
        status = ", which does not block a merge" if gate.passed else ""
        return Line(f"{name} is undecided{status}: {counts}.", "warn")
    return Line(f"{name} {gate.outcome}: {counts}.", "good" if gate.outcome == "passed" else "bad")


def _counts(result: Result, gate: Gate) -> str:
    """`2 of 5 are over the limit`, and what became of the others that are not under it."""
    counts = Counter(decisions_of(result).values())
    total, unreached = max(len(result.comparisons), _wanted(result)), len(gate.not_reached)
    if not total:
        return (
            f"the change reaches no benchmark, of {unreached:,}, so nothing was measured"
            if unreached
            else "nothing was compared"
        )
    compared = {each.candidate for each in result.comparisons}
    counts["accepted"] += len(set(gate.accepted) - compared)
    new = len({each.id for each in result.benchmarks if is_new(each)} - compared - set(gate.accepted))
    counts["not judged"] += max(total - counts.total() - new, 0)
    first: Decision = "over" if counts["over"] else "under"
    others = {
        "undecided": counts["undecided"],
        "not judged": counts["not judged"],
        "accepted": counts["accepted"],
        "new": new,
    }
    has_own = any(each.limit not in (None, gate.limit) for each in result.comparisons)
    limit = "the limit" if not has_own else "its own limit" if counts[first] == 1 else "their own limits"
    parts = [f"{counts[first]:,} of {total:,} {_verb(counts[first])} {first} {limit}"]
    parts += [f"{count:,} {_verb(count)} {what}" for what, count in others.items() if count]
    parts += [f"the change does not reach {unreached:,} more"] if unreached else []
    return ", ".join(parts[:-1]) + f", and {parts[-1]}" if len(parts) > 1 else parts[0]


def _verb(count: int) -> str:
    return "is" if count == 1 else "are"


def _wanted(result: Result) -> int:
    """The comparisons that there would be if everything had run."""
    assert result.gate
    if any(each.side for each in result.benchmarks):
        skipped = skipped_on_every_side(result)
        rows = {(each.id, each.size) for each in result.benchmarks if each.id not in skipped}
        lacking = set(result.missing).difference(each.id for each in result.benchmarks)
        return (len(rows) + len(lacking)) * max(len(result.sides) - 1, 1)
    return sum(each.id != result.benchmarks[0].id for each in result.benchmarks) or len(result.missing)


def skipped_on_every_side(result: Result) -> set[str]:
    """The ids of the benchmarks that ran nowhere, and that no side was expected to run."""
    others = {
        each.id
        for each in result.benchmarks
        if each.samples or not each.side or not each.has_notice("unavailable") or was_not_judged(each)
    }
    return {each.id for each in result.benchmarks} - others - {each.candidate for each in result.comparisons}


def blocks(result: Result) -> list[Block]:
    """The gate's whole section, for a report whose table does not say what the gate decided."""
    if not (gate := result.gate) or not (first := headline(result)):
        return []
    limit = format_percent(gate.limit)

    def lines(indices: list[int], what: str, tone: Tone) -> list[Block]:
        named = [result.comparisons[index] for index in indices if 0 <= index < len(result.comparisons)]
        return [
            Line(f"{what}: {subject(each)}, {change(each)} ({labelled_interval(each)})", tone)
            for each in named
            if interval(each) != MISSING
        ]

    return [
        first,
        *before_changes(result),
        *lines(gate.tripped, f"Slower by more than {limit}", "bad"),
        *lines(gate.straddling, f"Straddles the {limit} limit", "warn"),
        *after_changes(result),
    ]


def before_changes(result: Result) -> list[Block]:
    """What bears on whether to merge: a run cut short, why the gate is undecided, and doubts about its settings."""
    if not (gate := result.gate):
        return []
    texts = [f"Cut short ({each.code}): {each.message}" for each in result.notices if says_cut_short(each)]
    texts += _reasons(result, gate) if gate.outcome == "undecided" else []
    if gate.outcome == "undecided" and not texts:
        texts.append("The run was cut short. Run it again, to its end.")
    texts += [each.message for each in result.notices if each.code in _ABOUT_RULES]
    return [Line(each, "warn") for each in texts]


def after_changes(result: Result) -> list[Block]:
    """What was not judged, and what no benchmark covers."""
    if not (gate := result.gate):
        return []
    texts = list(_not_judged(doubts_of(result, gate))) if gate.outcome == "failed" else []
    if gate.accepted:
        texts.append(f"Accepted: {first_few(gate.accepted, MAX_NAMED)}")
    skipped, missing = skipped_on_every_side(result), set(result.missing)
    if not_compared := [each for each in gate.not_compared if each not in skipped and each not in missing]:
        texts.append(f"Not compared: {first_few(not_compared, MAX_NAMED)}")
    found: list[Block] = [*(Line(each, "warn") for each in texts), *not_finished(result)]
    if skipped:
        found.append(Line(f"Skipped on every side: {len(skipped)}, for the reasons in the notices"))
    return [*found, *not_covered(result), *_calls(result)]


def quoted_notices(result: Result) -> set[Notice]:
    """Those that the gate's own lines give in full, so that the list of notices need not."""
    if not (gate := result.gate):
        return set()
    voided = {} if gate.passed else _first_of_each_code(doubts_of(result, gate))
    return {
        *voided,
        *(each for each in result.notices if says_cut_short(each) or each.code in _ABOUT_RULES),
    }


def _first_of_each_code(doubts: Doubts) -> dict[Notice, list[Benchmark | Comparison]]:
    """For each code, the first notice that voids a verdict, with what carries it. A run cut short is left out."""
    first = {each.code: each for each in reversed(doubts.voided) if not says_cut_short(each)}
    return {each: own for each, own in doubts.voided.items() if first.get(each.code) == each}


def not_covered(result: Result) -> list[Block]:
    """The changed functions and libraries that no verdict says anything about."""
    if not (change := result.change):
        return []

    def named(functions: Iterable[ChangedFunction]) -> list[str]:
        return [f"{each.function} ({each.file}:{each.line})" for each in functions]

    groups = {
        "Changed, and run by no benchmark": named(change.not_run),
        "Changed, and run only in set-up": named(change.not_timed),
        "Changed, and loaded by no benchmark": change.not_loaded,
    }
    return [Line(f"{title}: {first_few(own, MAX_NAMED)}", "warn") for title, own in groups.items() if own]


def _calls(result: Result) -> list[Block]:
    """How many calls the verdicts rest on, since a cost that comes more rarely than that was not seen."""
    counted = [
        (each.calls, subject(each)) for each in result.comparisons if each.calls and not each.first_call
    ]
    if not counted:
        return []
    (fewest, name), (most, _) = min(counted), max(counted)
    calls = f"{fewest:,}" if fewest == most else f"from {fewest:,} ({name}) to {most:,}"
    return [Line(f"Calls timed on each side: {calls}", "dim")]


def _reasons(result: Result, gate: Gate) -> list[str]:
    """Why the gate is undecided, and what would decide it."""
    # A gate that gave status 0 with a doubt is from an older file, and heeded fewer of them.
    return [*(() if gate.passed else _not_judged(doubts_of(result, gate))), *_too_wide(result, gate)]


def _not_judged(doubts: Doubts) -> Iterator[str]:
    if doubts.failed:
        cause = (doubts.failed[0].error or "no cause is known").partition("\n")[0].rstrip(".")
        yield f"Not judged, because {_names(doubts.failed)} failed: {cause}. Make it run, or leave it out with --exclude."
    for notice, carriers in _first_of_each_code(doubts).items():
        about = f" ({_names(carriers)})" if carriers else ""
        because = "" if notice.code == "not-judged" else f", because of {notice.code}"
        yield f"Not judged{because}{about}: {notice.message}"
    if doubts.without_interval:
        causes = (
            notice.message
            for notice in doubts.without_interval[0].notices
            if notice.code in ("few-replicates", "unavailable")
        )
        remedy = next(causes, "Measure it on both sides, with a larger --budget.")
        yield f"Not judged, because there is no interval for {_names(doubts.without_interval)}. {remedy}"
    if doubts.is_empty and not (doubts.failed or doubts.voided):
        yield (
            "Not judged, because no benchmark did measurable work on both sides. Name one that does; the notices "
            "say what kept these from it."
        )


def _too_wide(result: Result, gate: Gate) -> Iterator[str]:
    """The reason and the remedy, if some intervals still hold the limit."""
    straddling = [result.comparisons[at] for at in gate.straddling if 0 <= at < len(result.comparisons)]
    across = [each for each in straddling if interval(each) != MISSING]
    is_saved = any(each.difference and each.difference.source == "unpaired" for each in across)
    remedy = (
        "Saved files cannot show so small a change; use compare --git." if is_saved else "Raise --budget."
    )
    if hiding := [each for each in across if may_hide_slowdown(each, gate.limit)]:
        yield (
            f"A slowdown is not ruled out in {_names(hiding)}: the estimate is above the limit, or the "
            f"interval ends over {100 * MAX_EXCESS:g} points above it. {remedy}"
        )
    elif across:
        yield f"The interval of {_names(across)} still holds the limit, though its estimate is under it. {remedy}"


def _names(subjects: Iterable[Benchmark | Comparison]) -> str:
    names = (subject(each) if isinstance(each, Comparison) else each.name for each in subjects)
    return first_few(list(dict.fromkeys(names)), MAX_SUBJECTS)
