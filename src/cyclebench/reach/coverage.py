"""Says which of the changed functions the benchmarks run, and whether their timed calls do."""

import os
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from cyclebench.model import ChangedFunction
from cyclebench.reach.contact import CALL_PHASES, OWN_PHASES, Contact
from cyclebench.reach.footprints import Footprint, Step
from cyclebench.reach.module_changes import Function
from cyclebench.sides.suite_files import is_test_code
from cyclebench.worker.messages import Activity, Phase


class EditedFunction(NamedTuple):
    file: str
    function: Function

    def described(self) -> ChangedFunction:
        return ChangedFunction(function=self.function.name, file=self.file, line=self.function.line)


class Part(NamedTuple):
    """A changed statement. A function whose change has none, as when it gains a decorator, is one part with no lines."""

    edited: EditedFunction
    lines: range | None


class Coverage:
    """Which benchmarks run each of one side's changed functions. They are known by the numbers of their steps."""

    def __init__(self, contact: Contact, steps: Mapping[int, Step]) -> None:
        self._contact, self._steps = contact, steps
        self.changed = [
            EditedFunction(file, each) for file, own in sorted(contact.functions.items()) for each in own
        ]
        self._runners: dict[Phase, dict[EditedFunction, list[int]]] = defaultdict(lambda: defaultdict(list))
        self._lines: dict[Phase, set[tuple[str, int]]] = defaultdict(set)
        self._unseen: set[str] = set()
        for imported in {
            id(each.imported): each.imported for each in steps.values() if each.imported
        }.values():
            self._add(-1, imported, False)
        for number, step in steps.items():
            self.add(number, step)

    def add(self, number: int, step: Step) -> None:
        if step.footprint:
            # A benchmark that gives a number of its own does all its work as it is set up.
            self._add(number, step.footprint, bool(step.tried.target.value_unit))

    def _add(self, number: int, footprint: Footprint, is_all_judged: bool) -> None:
        self._unseen |= self._contact.unseen_use(footprint)
        traced = footprint.reported.traced
        for own_phase, activity in traced.phases.items() if traced else ():
            phase: Phase = "later" if is_all_judged else own_phase
            self._lines[phase].update(activity.lines)
            for edited in self._functions_in(activity):
                self._runners[phase][edited].append(number)

    def _functions_in(self, activity: Activity) -> set[EditedFunction]:
        near = (code for code in activity.code if code[0] in self._contact.functions)
        return {
            EditedFunction(code[0], each) for code in near for each in self._contact.functions_running(code)
        }

    def not_run(self) -> list[ChangedFunction]:
        ran = {edited for runners in self._runners.values() for edited in runners}
        return _described(each for each in self.changed if each not in ran and each.file not in self._unseen)

    def not_timed(self) -> list[ChangedFunction]:
        """Those that run only in an import, a fixture or a set-up."""
        untimed = {*self._runners["between"], *self._runners["setup"]}
        untimed -= {*self._runners["first"], *self._runners["later"]}
        return _described(each for each in self.changed if each in untimed and each.file not in self._unseen)

    def not_loaded(self) -> list[str]:
        """The changed libraries that no benchmark loads, and none opens as a child would."""
        footprints = (
            each for step in self._steps.values() for each in (step.footprint, step.imported) if each
        )
        unused = self._contact.changed_libraries()
        for each in footprints if unused else ():
            unused -= set(
                map(os.path.basename, (*each.loaded, *(each.opened if each.starts_programs else ())))
            )
        return sorted(unused)

    def may_meet_change(self, number: int) -> bool:
        """False if only functions have changed, and that benchmark runs none of them at any time."""
        return bool(self.exposure(number)) or not self._contact.changes_only_functions

    def times_any(self, number: int) -> bool:
        """True if that benchmark's repeated calls run a changed function."""
        return any(number in each for each in self._runners["later"].values())

    def exposure(self, number: int) -> float:
        """The share of that benchmark's repeated calls that is spent in changed functions, as traced.

        It is just above 0 for one that meets the change in some other way, such as a constant or compiled code.
        """
        if not (footprint := self._steps[number].footprint):
            return 0.0
        if ticks := footprint.activity("later").changed_ticks:
            return min(ticks / max(footprint.reported.watched_ticks, 1), 1.0)
        return sys.float_info.min if self._contact.touches(footprint, OWN_PHASES) else 0.0

    def untimed_parts(self) -> Iterator[Part]:
        """The changed code that no repeated call has run."""
        for edited in (each for each in self.changed if each.file not in self._unseen):
            parts = [Part(edited, lines) for lines in edited.function.statements] or [Part(edited, None)]
            yield from (each for each in parts if not self._has_run(each, "later"))

    def _has_run(self, part: Part, phase: Phase) -> bool:
        if part.lines is None:
            return part.edited in self._runners[phase]
        return any((part.edited.file, line) in self._lines[phase] for line in part.lines)

    def first_callers(self, part: Part, among: Iterable[int]) -> list[int]:
        """The benchmarks whose first call runs this code, the quickest first."""
        found = {}
        for number in set(among).intersection(self._runners["first"].get(part.edited, ())):
            if footprint := self._steps[number].footprint:
                lines = footprint.activity("first").lines
                if part.lines is None or any((part.edited.file, line) in lines for line in part.lines):
                    found[number] = footprint.reported.first_ticks
        return sorted(found, key=found.__getitem__)

    def possible_callers(self, edited: EditedFunction, among: Iterable[int]) -> list[int]:
        """The benchmarks that call a function, the one that does so most first, and then those that could come to."""
        footprints = {number: found for number in among if (found := self._steps[number].footprint)}
        key, callers = (edited.file, edited.function.first_line), self._contact.callers_of(*edited)
        ranks = {}
        for number, each in footprints.items():
            later, first = (each.activity(phase).returns.get(key, 0) for phase in CALL_PHASES[::-1])
            if later or first or callers.ran_in(each.activity("later")):
                ranks[number] = -later, -first, -each.reported.watched_calls, number
        return sorted(ranks, key=ranks.__getitem__)


def calls_until_last_seen(parts: Iterable[Part], activity: Activity) -> int:
    """How many calls a benchmark had made when the last of these parts first ran. 0 if none ran."""
    firsts = [0]
    for part in parts:
        function = part.edited.function
        lines = part.lines or range(function.first_line, function.last_line + 1)
        seen = [activity.lines[key] for line in lines if (key := (part.edited.file, line)) in activity.lines]
        firsts += [min(seen)] if seen else []
    return max(firsts)


def _described(functions: Iterable[EditedFunction]) -> list[ChangedFunction]:
    return [each.described() for each in functions if not is_test_code(each.file)]
