"""Finds the benchmarks that a change does not reach on one side.

Benchmarks of a suite share a process, where one may fill a cache with changed code and so hide that code from the
next. So a benchmark counts as not reached only if none before it in its process may have done so. The others are tried
again in a new process.
"""

import itertools
from collections.abc import Callable, Collection, Mapping, Sequence

from cyclebench.reach.contact import Contact
from cyclebench.reach.footprints import Footprint, Step
from cyclebench.targets.target import Target, importing_only
from cyclebench.worker.messages import Phase

# After this many further passes have each met the change, the benchmarks that are still in doubt count as reached.
MAX_SETBACKS = 4

_IMPORT_PHASES: tuple[Phase, ...] = ("between",)

Pass = Callable[[Sequence[Target], Callable[[Footprint], bool]], list[Step]]
"""Tries some benchmarks out, and ends early at an import for which the function is true."""


def not_reached(
    steps: Mapping[int, Step], wanted: Collection[int], contact: Contact, try_again: Pass
) -> dict[int, Step]:
    """Those of the `wanted` benchmarks that are not reached, each with the step that shows it. `steps` are a first pass."""

    def import_touches(footprint: Footprint) -> bool:
        return contact.touches(footprint, _IMPORT_PHASES)

    targets = {number: step.tried.target for number, step in steps.items()}
    clear, doubts = _sift(steps, contact, import_touches)
    setbacks = 0
    while doubts and setbacks < MAX_SETBACKS:
        if not (numbers := [each for each in doubts.pop(0) if each in wanted]):
            continue
        again = try_again(importing_only([targets[each] for each in numbers]), import_touches)
        cleared, further = _sift(dict(zip(numbers, again, strict=False)), contact, import_touches)
        if len(again) < len(numbers):
            further += _by_file(numbers[len(again) :], targets)
        clear |= cleared
        doubts += further
        setbacks += len(cleared) < len(numbers)
    return {number: step for number, step in clear.items() if number in wanted}


def _sift(
    steps: Mapping[int, Step], contact: Contact, import_touches: Callable[[Footprint], bool]
) -> tuple[dict[int, Step], list[list[int]]]:
    """The benchmarks that this pass shows not to be reached, and the batches of those that need another."""
    clear, doubts = dict[int, Step](), list[list[int]]()
    targets = {number: step.tried.target for number, step in steps.items()}
    for _, sharing in itertools.groupby(steps, lambda number: id(steps[number].imported)):
        numbers = list(sharing)
        if (imported := steps[numbers[0]].imported) and import_touches(imported):
            doubts += _by_file([each for each in numbers if steps[each].footprint], targets)
            continue
        spoilt, in_doubt = set[int](), list[int]()
        for at, number in enumerate(numbers):
            if not (footprint := steps[number].footprint):
                continue
            # What a test runs after its last measured call comes with the next one's footprint.
            before, after_it = steps[numbers[at - 1]].footprint if at else None, footprint.activity("between")
            if contact.ran_change(after_it) and not (
                before and after_it.code <= before.activity("later").code
            ):
                spoilt.add(footprint.process)
                if at:
                    clear.pop(numbers[at - 1], None)
                    in_doubt = [each for each in in_doubt if each != numbers[at - 1]]
            if contact.reaches(footprint):
                spoilt.update(() if contact.leaves_no_trace(footprint) else [footprint.process])
            elif footprint.process in spoilt:
                in_doubt.append(number)
            else:
                clear[number] = steps[number]
        if in_doubt:
            doubts.append(in_doubt)
    return clear, doubts


def _by_file(numbers: Sequence[int], targets: Mapping[int, Target]) -> list[list[int]]:
    """Batches for benchmarks whose common import met the change. If they have only one file, it is theirs that did."""
    files: dict[str, list[int]] = {}
    for number in numbers:
        files.setdefault(targets[number].file, []).append(number)
    return list(files.values()) if len(files) > 1 else []
