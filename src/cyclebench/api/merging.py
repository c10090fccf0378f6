"""Puts together results that are parts of one job: the shards of a suite, or a run and what resumes it."""

import os
from collections import Counter
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from cyclebench.analysis.gate import judge_gate, says_cut_short
from cyclebench.errors import UsageError
from cyclebench.model import Assignment, Change, Result, SideDescription, load, notices
from cyclebench.targets.patterns import MAX_BENCHMARKS
from cyclebench.units import format_cpus


def merge(*results: Result | str | os.PathLike[str]) -> Result:
    """One result, and one gate, from those of a suite's shards. Each is a `Result` or a saved file's path.

    Raises CyclebenchError if they are not parts of one job, or if a shard comes twice. If one is lacking or
    unfinished, its benchmarks are in `missing`, and the gate does not pass.
    """
    if not results:
        raise UsageError("there is nothing to merge", "give each shard's result")
    named = [_named(at, each) for at, each in enumerate(results, 1)]
    named.sort(key=lambda each: (not each[2].code, each[2].shards))
    (first_name, first, whole), seen = named[0], Counter[int]()
    for name, _, own in named:
        if difference := what_differs(whole, own):
            raise UsageError(
                f"{name} and {first_name} are of {difference}", "merge the shards of one command"
            )
        seen.update(own.shards)
    if doubled := [number for number, count in seen.items() if count > 1]:
        names = " and ".join(name for name, _, own in named if doubled[0] in own.shards)
        raise UsageError(
            f"shard {doubled[0]} comes more than once, in {names}", "give each shard's file once"
        )

    parts = [part for _, part, _ in named]
    merged = Result(label=first.label, created=first.created, machine=first.machine)
    merged.assignment = replace(whole, shards=sorted(seen), programs=None, comparisons=None)
    merged.sides, merged.change = _joined_sides(parts), _joined_change(parts)
    finished, cut_short = set[str](), []
    for part in parts:
        add_part(merged, part, {each.id for each in part.benchmarks})
        finished |= finished_in(part)
        cut_short += [each for each in part.notices if each.code == notices.INTERRUPTED.code]
    merged.missing = [each for each in whole.ids if each not in finished]
    merged.notices += cut_short[:1]
    if lacking := [each for each in range(1, whole.shard_count + 1) if each not in seen]:
        merged.notices.append(notices.missing_shards(format_cpus(lacking), whole.shard_count))
    put_in_order(merged, whole.ids)
    if first.gate:
        gates = [each.gate for each in parts if each.gate]
        not_reached = {identifier for each in gates for identifier in each.not_reached}
        merged.gate = judge_gate(
            merged,
            first.gate.limit,
            whole.fail_unresolved,
            is_whole=bool(whole.ids),
            not_reached=[each for each in whole.ids if each in not_reached],
            accepted=[identifier for each in gates for identifier in each.accepted],
        )
    return merged


def _named(position: int, given: Result | str | os.PathLike[str]) -> tuple[str, Result, Assignment]:
    if not isinstance(given, Result | str | os.PathLike):
        raise UsageError(
            f"a {type(given).__name__} is not a result", "give each one by itself, as in merge(*results)"
        )
    name, result = (
        (f"result {position}", given) if isinstance(given, Result) else (os.fspath(given), load(given))
    )
    own = result.assignment
    if not (
        own and own.shards and 1 <= min(own.shards) <= max(own.shards) <= own.shard_count <= MAX_BENCHMARKS
    ):
        raise UsageError(f"{name} is not a shard's result", "measure it with --shard")
    if result.gate and result.gate.compared != judge_gate(result, result.gate.limit).compared:
        raise UsageError(f"{name} lacks comparisons that its own gate counts", "measure that shard again")
    return name, result, own


def what_differs(one: Assignment, other: Assignment) -> str | None:
    """Why these are not parts of one job, in words that follow "of". Code that either has yet to see is not compared."""
    names = sorted({name for name, _ in one.settings.items() ^ other.settings.items()})
    if names:
        return f"other settings ({', '.join(names).replace('_', '-')})"
    if one.shard_count != other.shard_count:
        return f"splits into {other.shard_count} and {one.shard_count} shards"
    if not (one.code and other.code):
        return None
    if one.code[:-1] != other.code[:-1]:
        return "other commits"
    if one.code != other.code:
        return "other code: a commit or a file differs"
    if unlike := set(one.ids) ^ set(other.ids):
        return f"other benchmarks: only one lists {min(unlike)}"
    return None


def finished_in(part: Result) -> set[str]:
    """The ids that it has measured, or has shown to need no measuring."""
    not_reached = part.gate.not_reached if part.gate else ()
    return {*(each.id for each in part.benchmarks), *not_reached}.difference(part.missing)


def add_part(whole: Result, part: Result, ids: Collection[str]) -> None:
    """Copy the figures of these benchmarks, under the names that `whole` gives the sides. `part` is not changed."""
    names: dict[str | None, str] = {
        theirs.name: ours.name for theirs, ours in zip(part.sides, whole.sides, strict=False)
    }
    first = len(whole.machines)
    whole.machines += part.machines or [part.machine]
    whole.benchmarks += [
        replace(each, side=names.get(each.side, each.side), machine=first + (each.machine or 0))
        for each in part.benchmarks
        if each.id in ids
    ]
    whole.fits += [
        replace(each, side=names.get(each.side, each.side)) for each in part.fits if each.id in ids
    ]
    whole.comparisons += [
        replace(
            each,
            baseline_name=names.get(each.baseline_name, each.baseline_name),
            candidate_side=names.get(each.candidate_side, each.candidate_side),
        )
        for each in part.comparisons
        if each.candidate in ids
    ]
    whole.notices += [each for each in part.notices if not says_cut_short(each) and each not in whole.notices]


def put_in_order(result: Result, ids: Sequence[str]) -> None:
    """The suite's order, whichever finished first. Compared benchmarks come first, and first calls last."""
    places = {identifier: at for at, identifier in enumerate(ids)}
    compared = {side for each in result.comparisons for side in (each.baseline, each.candidate)}
    result.benchmarks.sort(key=lambda each: (each.id not in compared, places.get(each.id, 0)))
    result.comparisons.sort(key=lambda each: (each.first_call, places.get(each.baseline, 0)))
    result.fits.sort(key=lambda each: places.get(each.id, 0))


def _joined_sides(parts: Sequence[Result]) -> list[SideDescription]:
    """Each side's description, from all the shards.

    A side is described by what its benchmarks loaded, so a shard that had none counts last.
    """
    described = sorted((each for each in parts if each.sides), key=lambda each: not each.benchmarks)
    return [
        replace(
            own[0], packages={name: version for each in own[::-1] for name, version in each.packages.items()}
        )
        for own in zip(*(each.sides for each in described), strict=False)
    ]


def _joined_change(parts: Sequence[Result]) -> Change | None:
    """The change as all the shards saw it. A function counts as run by no benchmark only if that holds in every shard."""
    changes = [each.change for each in parts if each.change]
    shards = sum(len(each.assignment.shards) for each in parts if each.assignment)
    if len(changes) < len(parts) or not parts[0].assignment or shards < parts[0].assignment.shard_count:
        return None
    functions = changes[0].functions
    not_run = [one for one in functions if all(one in each.not_run for each in changes)]
    not_timed = [
        one
        for one in functions
        if one not in not_run and all(one in each.not_run or one in each.not_timed for each in changes)
    ]
    not_loaded = [one for one in changes[0].not_loaded if all(one in each.not_loaded for each in changes)]
    return Change(functions=functions, not_run=not_run, not_timed=not_timed, not_loaded=not_loaded)
