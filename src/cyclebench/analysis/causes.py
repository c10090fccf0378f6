"""The functions in which two sides differ. Costs per call are compared, since one function's growth shrinks every
other's share."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

from cyclebench.analysis.profiles import (
    Key,
    Series,
    calls_of,
    counts_by,
    first_lines,
    key_of,
    total_of,
    whole_call,
)
from cyclebench.analysis.raw_samples import Readings, SourceLine, Stack
from cyclebench.analysis.verdicts import verdict_of
from cyclebench.model import Benchmark, Comparison, Figure
from cyclebench.model.metrics import INSTRUCTIONS, TIME
from cyclebench.model.profile import Cause, ChangedLine
from cyclebench.stats.intervals import ALPHA

K = TypeVar("K", bound=Hashable)
Pairs = Sequence[tuple[Readings, Readings]]

# How often identical code may be given any cause. Replicates are not quite normal, so this leaves room under 1 in 20.
CAUSE_ALPHA = 0.01
MAX_LINES = 3


def add_causes(comparison: Comparison, baseline: Benchmark, pairs: Pairs, comparisons: int) -> None:
    """Each of `pairs` has the two sides' stacks in one replicate. `comparisons` are those that were profiled."""
    is_exact = baseline.runner == "simulator"
    call_ns = None if is_exact else whole_call(baseline).value
    match = _matcher(pairs)
    margin = 0.0 if call_ns is None else comparison.threshold * call_ns
    changes, sizes = _changes(match, pairs, call_ns)
    # A function too small to pass the margin is no risk.
    tested = [key for key in changes if sizes[key] > margin]
    alpha = CAUSE_ALPHA / comparisons / max(len(tested), 1)
    lines = first_lines([old for old, _ in pairs]) | first_lines([new for _, new in pairs])
    explained, by_line = set[Key](), _Lines(match, pairs, call_ns)
    for key in tested:
        figure = changes[key].figure("paired", alpha)
        verdict = verdict_of(figure, 0.0, margin)
        if verdict == "slower" or verdict == "faster":
            explained.add(key)
            cause = Cause(
                function=key[0],
                file=key[1],
                line=lines.get(key),
                difference=figure,
                confidence=1 - alpha,
                verdict=verdict,
            )
            cause.lines = by_line.hottest(key, figure.value)
            comparison.causes.append(cause)
    comparison.causes.sort(key=lambda each: -abs(each.difference.value))
    if comparison.difference and comparison.metric == (INSTRUCTIONS if is_exact else TIME).name:
        together = _changes(lambda stack: match(stack) in explained, pairs, call_ns)[0].get(True)
        comparison.unexplained = (
            _less(comparison.difference, together.figure("paired")) if together else comparison.difference
        )


def _matcher(pairs: Pairs) -> Callable[[Stack], Key]:
    """Gives the same key to a function on both sides."""
    sides = [{stack.frames[-1] for pair in pairs for stack in pair[side].stacks} for side in (0, 1)]
    builds = defaultdict[str | None, set[str]](set)
    for frame in sides[0] | sides[1]:
        builds[frame.file] |= {frame.build} if frame.build else set()
    # Offsets in two builds of a stripped library say nothing about each other, so it counts as one function.
    renamed: dict[Key, Key] = {
        (each.function, each.file): (each.file or "", each.file)
        for each in sides[0] | sides[1]
        if each.build and len(builds[each.file]) > 1
    }
    old, new = ({(each.function, each.file) for each in side if not each.build} for side in sides)
    # One that has moved to another file, or whose two versions are two files, is known by its name.
    for name in {name for name, _ in old - new}:
        gone, come = ([key for key in only if key[0] == name] for only in (old - new, new - old))
        renamed |= {gone[0]: come[0]} if len(gone) == len(come) == 1 else {}
    return lambda stack: renamed.get(key_of(stack), key_of(stack))


def _changes(
    key: Callable[[Stack], K], pairs: Pairs, call_ns: float | None
) -> tuple[dict[K, Series], dict[K, float]]:
    """Each part's difference per call, and its cost on both sides together.

    In each replicate the baseline's whole count stands for `call_ns`, so the machine's speed at the time cancels.
    """
    values = defaultdict[K, list[float]](lambda: [0.0] * len(pairs))
    noise, sizes = defaultdict[K, float](float), defaultdict[K, float](float)
    for at, (old, new) in enumerate(pairs):
        scale = 1.0 if call_ns is None else call_ns * calls_of(old) / total_of(old)
        for sign, readings in ((-1, old), (1, new)):
            weight, total = scale / calls_of(readings), total_of(readings)
            for name, count in counts_by(key, readings).items():
                values[name][at] += sign * (count * scale / calls_of(readings))
                # The periods add up to the whole, so only its sharing out is left to chance.
                noise[name] += count * (1 - count / total) * (weight / len(pairs)) ** 2
                sizes[name] += abs(count) * weight / len(pairs)
    return {name: Series(each, noise[name], call_ns is None) for name, each in values.items()}, sizes


def _less(whole: Figure, part: Figure) -> Figure:
    value = whole.value - part.value
    if whole.low is None or whole.high is None or part.low is None or part.high is None:
        return Figure(value, None, None, whole.source)
    below = math.hypot(whole.value - whole.low, part.high - part.value)
    above = math.hypot(whole.high - whole.value, part.value - part.low)
    return Figure(value, value - below, value + above, whole.source)


class _Lines:
    """Lines are matched by their text, so that it does not matter where they have moved."""

    def __init__(self, match: Callable[[Stack], Key], pairs: Pairs, call_ns: float | None) -> None:
        def key(stack: Stack) -> tuple[Key, str]:
            return match(stack), stack.line.text if stack.line else ""

        self._changes = _changes(key, pairs, call_ns)[0]
        self._places: dict[tuple[Key, str], tuple[SourceLine, bool]] = {
            key(stack): (stack.line, side == 0)
            for side in (0, 1)
            for stack in sorted(
                (each for pair in pairs for each in pair[side].stacks), key=lambda each: each.count
            )
            if stack.line and stack.line.text
        }

    def hottest(self, function: Key, change: float) -> list[ChangedLine]:
        """Those whose own change is resolved. An edited line is two: its old text goes, and its new one comes."""
        own, found = [key for key in self._places if key[0] == function], []
        for key in own:
            figure, (line, is_gone) = self._changes[key].figure("paired", ALPHA / len(own)), self._places[key]
            if verdict_of(figure, 0.0, abs(change) / 20) in ("slower", "faster"):
                found.append(
                    ChangedLine(
                        file=line.file,
                        line=line.number,
                        text=line.text,
                        difference=figure,
                        confidence=1 - ALPHA / len(own),
                        only_in_baseline=is_gone,
                    )
                )
        return sorted(found, key=lambda each: -abs(each.difference.value))[:MAX_LINES]
