"""Tries the benchmarks out on two revisions, and says which to measure and what their verdicts must cover."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Literal, NamedTuple

from cyclebench import model
from cyclebench.analysis.benchmarks import VERDICT_REPLICATES
from cyclebench.model import Notice, notices
from cyclebench.reach.change import Change, SideFiles
from cyclebench.reach.contact import Contact
from cyclebench.reach.coverage import Coverage, Part, calls_until_last_seen
from cyclebench.reach.footprints import Footprint, Step, Watch
from cyclebench.reach.own_code import OwnCode, read_other_version
from cyclebench.reach.selection import not_reached
from cyclebench.reach.unjudged import Unjudged
from cyclebench.runners.runner import FurtherCalls, Runner, Tried
from cyclebench.sides.file_kinds import is_prose
from cyclebench.sides.side import Side
from cyclebench.sides.workspace import Workspace
from cyclebench.targets.target import Target, TargetOptions, importing_only
from cyclebench.worker.messages import Reported, Trace

Scope = Literal["whose-code", "all", "reached"]
"""Only check whose code runs; also see what the change reaches; or also leave out the benchmarks that it does not."""

# A benchmark that may yet run some changed code is called this often to see whether it does, within these times.
SEARCH_CALLS, SEARCH_EACH_S, SEARCH_LEAST_S, SEARCH_ALL_S = 10_000, 8.0, 1.0, 24.0
# If it does, each replicate makes this many times the calls that it took. If not, it makes these calls in all.
PERIODS_IN_REPLICATE, CALLS_IN_ALL = 3, 5_000

# With no code to trace, only the files that a benchmark opens are looked for.
ONE_MORE_CALL = FurtherCalls(1, 0.1)


class Demands(NamedTuple):
    """What one benchmark's comparison must do, so that the changed code is timed."""

    least_calls: int = 0
    """For each replicate."""
    first_calls: tuple[str, bool] | None = None
    """If its first calls are to be compared: a function that only they run, and whether the baseline repeats it."""
    notices: Sequence[Notice] = ()
    may_miss_change: bool = False
    """Whether the sides differ, and its repeated calls run no changed function."""


class Findings(NamedTuple):
    """Benchmarks are known by the numbers that they were given."""

    tried: Sequence[Mapping[int, Tried]]
    """By side."""
    not_reached: frozenset[int] = frozenset()
    demands: Mapping[int, Demands] = {}
    change: model.Change | None = None
    notices: Sequence[Notice] = ()
    check: Callable[[Target, Reported], None] | None = None
    """For each replicate. It raises unless a worker ran its own side's code."""


class Evidence:
    """Make it once the sides' files are settled. `started_ns` is a time before anything was run on them."""

    def __init__(
        self,
        workspace: Workspace,
        sides: Sequence[Side],
        runner: Runner,
        options: TargetOptions,
        scope: Scope,
        started_ns: int,
    ) -> None:
        old, new = sides
        self._workspace, self._runner, self._options, self._scope = workspace, runner, options, scope
        self._change = change = Change(old, new, workspace.installer.has_built)
        self._own_code = OwnCode(workspace, old, new, options.stdin)
        elsewhere = frozenset().union(*self._own_code.other_versions.values())
        self._is_traced = scope != "whose-code" and bool(
            change.modules or not all(map(is_prose, change.files))
        )
        self._watches = {
            files: Watch(change, files, self._trace_for(files), elsewhere, started_ns)
            for files in (change.old, change.new)
        }
        self._is_displaced, self._failing = False, set[int]()

    def _trace_for(self, files: SideFiles) -> Trace | None:
        is_new, functions = files is self._change.new, dict[tuple[str, int], int]()
        for name, module in self._change.modules.items():
            functions |= {
                (name, each.first_line): each.last_line for each in (module.new if is_new else module.old)
            }
        return Trace(functions, list(self._change.modules)) if self._is_traced else None

    def try_last_side(self, targets: Mapping[int, Target]) -> dict[int, Tried]:
        """The first step. Its errors may show that the project must be installed, and everything done again."""
        self._steps = dict(zip(targets, self._pass(self._change.new, list(targets.values())), strict=True))
        # One that fails only at a large size is still compared at the others.
        for number, step in self._steps.items():
            if step.tried.target.error and len(targets[number].sizes(self._options.sizes)) > 1:
                (again,) = self._pass(self._change.new, [targets[number]], only_first_size=True)
                self._steps[number] = again
                self._failing.add(number)
        return {number: each.tried for number, each in self._steps.items()}

    def conclude(self, baseline: Mapping[int, Target]) -> Findings:
        """The second step, given the benchmarks that the baseline has."""
        change, new_steps = self._change, self._steps
        running = {
            number: (step.tried.target, step.footprint.reported)
            for number, step in new_steps.items()
            if step.footprint and not step.tried.target.absent
        }
        voids = Unjudged(self._workspace, change, self._options.setup).find(
            running, lambda target: self._runner.try_out([target], self._first_size)
        )
        for number in (each for each in running if notices.NO_PROJECT_CODE in voids[each]):
            self._own_code.check_not_installed(*running[number])
        contact = self._contact(change.new, new_steps)
        optional = [
            each
            for each in running.keys() - self._failing
            if each in baseline and not self._is_edited(baseline[each], running[each][0])
        ]
        clear = self._not_reached(contact, change.new, new_steps, optional) if self._may_leave_out() else {}

        # If the later side met no change, the baseline does the same, unless the change took something away.
        may_differ = any(each.changes_calls for each in change.modules.values()) or not all(
            map(change.new.has, (*change.modules, *change.files))
        )
        proven = {
            each
            for each, step in clear.items()
            if not (may_differ or (step.footprint and step.footprint.made))
        }
        wanted = {number: each for number, each in baseline.items() if number not in proven}
        old_steps = dict(zip(wanted, self._pass(change.old, list(wanted.values())), strict=True))
        old_contact = self._contact(change.old, old_steps)
        old_clear = self._not_reached(old_contact, change.old, old_steps, clear.keys() - proven)
        left_out = proven | {
            number for number, step in old_clear.items() if self._are_alike(step, clear[number])
        }

        noted = []
        if reason := self._why_unknown(running.keys()):
            left_out, noted = set(), [notices.reach_unknown(reason)]
            lacking = {number: each for number, each in baseline.items() if number not in old_steps}
            old_steps |= zip(lacking, self._pass(change.old, list(lacking.values())), strict=True)
        demands, described = dict[int, Demands](), None
        if self._scope != "whose-code" and not reason:
            coverage = Coverage(contact, new_steps)
            compared = [each for each in running if each in old_steps and each not in left_out]
            demands = self._demands(coverage, Coverage(old_contact, old_steps), compared)
            described = model.Change(
                functions=[each.described() for each in coverage.changed],
                not_run=coverage.not_run(),
                not_timed=coverage.not_timed(),
            )
        for number, found in voids.items():
            own = demands.get(number, Demands())
            demands[number] = own._replace(notices=[*found, *own.notices])
        old_tried, new_tried = (
            {number: each.tried for number, each in own.items()} for own in (old_steps, new_steps)
        )
        return Findings(
            (old_tried, new_tried), frozenset(left_out), demands, described, noted, self._own_code.check
        )

    def _may_leave_out(self) -> bool:
        """Identical sides are compared to see how steady a machine is. An edited helper may affect any benchmark."""
        change, suite = self._change, self._workspace.sharing.suite
        has_edited_helper = any(each not in suite.benchmarks and not is_prose(each) for each in change.shared)
        return (
            self._scope == "reached" and bool(change.tracked) and not (change.has_links or has_edited_helper)
        )

    def _is_edited(self, old: Target, new: Target) -> bool:
        """True if the benchmark's own file has changed, or the flags that it is compiled with."""
        name = self._change.new.name_of(new.file) if new.file else None
        is_shared = name in self._change.shared if new.provider.is_suite else bool(self._change.shared)
        return is_shared or (old.build and old.build.flags) != (new.build and new.build.flags)

    def _contact(self, files: SideFiles, steps: Mapping[int, Step]) -> Contact:
        footprints = (each.footprint for each in steps.values() if each.footprint)
        return Contact(self._change, files, frozenset().union(*(each.loaded for each in footprints)))

    def _not_reached(
        self, contact: Contact, files: SideFiles, steps: Mapping[int, Step], wanted: Collection[int]
    ) -> dict[int, Step]:
        if not wanted:
            return {}
        return not_reached(
            steps, wanted, contact, lambda targets, stops_at: self._pass(files, targets, stops_at)
        )

    def _are_alike(self, old: Step, new: Step) -> bool:
        """True if both sides read the same made files, and where an import has changed, loaded the same modules."""
        assert old.footprint and new.footprint
        if old.footprint.made != new.footprint.made or old.tried.target.absent:
            return False
        if not any(each.values for each in self._change.modules.values()):
            return True
        before, after = (
            {files.name_of(each) or each for each in footprint.reported.modules}
            for files, footprint in ((self._change.old, old.footprint), (self._change.new, new.footprint))
        )
        return before == after

    def _why_unknown(self, running: Collection[int]) -> str | None:
        if self._scope == "whose-code":
            return None
        if self._is_displaced:
            return "the benchmarks run under another tracer, such as coverage or a debugger"
        footprints = (self._steps[each].footprint for each in running)
        needs_kernel = not all(map(is_prose, self._change.files)) or (
            bool(self._change.modules) and any(each and each.starts_programs for each in footprints)
        )
        if needs_kernel and not all(each.is_whole for each in self._watches.values()):
            return "this system does not say which files native code and children open"
        return None

    def _demands(
        self, coverage: Coverage, baseline: Coverage, compared: Collection[int]
    ) -> dict[int, Demands]:
        demands = defaultdict[int, Demands](Demands)
        searches = defaultdict[int, list[Part]](list)
        repeatable = [each for each in compared if not self._steps[each].tried.target.is_fixed]
        callers: dict[object, int | None] = {}
        for part in coverage.untimed_parts():
            if part.placed not in callers:
                callers[part.placed] = coverage.likeliest_caller(part.placed, repeatable)
            if (number := callers[part.placed]) is not None:
                searches[number].append(part)
        limit_s = min(max(SEARCH_ALL_S / max(len(searches), 1), SEARCH_LEAST_S), SEARCH_EACH_S)
        for number, parts in searches.items():
            alone = importing_only([self._steps[number].tried.target])
            (step,) = self._pass(
                self._change.new, alone, only_first_size=True, further=FurtherCalls(SEARCH_CALLS, limit_s)
            )
            if step.footprint:
                coverage.add(number, step)
                period = calls_until_last_seen(parts, step.footprint.activity("later"))
                made = step.footprint.reported.watched_calls
                share = math.ceil(min(made, CALLS_IN_ALL) / VERDICT_REPLICATES)
                demands[number] = Demands(max(PERIODS_IN_REPLICATE * period, share))
        for part in coverage.untimed_parts():
            number = coverage.first_caller(part)
            if number is not None and number in compared and not demands[number].first_calls:
                only_repeats_gain = baseline.times_any(number) and not coverage.times_any(number)
                demands[number] = demands[number]._replace(
                    first_calls=(part.placed.function.name, only_repeats_gain)
                )
        for number in (each for each in compared if self._is_traced and not coverage.times_any(each)):
            demands[number] = demands[number]._replace(may_miss_change=True)
        return dict(demands)

    def _first_size(self, target: Target) -> Sequence[int | None]:
        return target.sizes(self._options.sizes)[:1]

    def _pass(
        self,
        files: SideFiles,
        targets: Sequence[Target],
        stops_at: Callable[[Footprint], bool] | None = None,
        only_first_size: bool = False,
        further: FurtherCalls | None = None,
    ) -> list[Step]:
        """Try these benchmarks out on one side. Raises if one runs or reads another side's version of the project."""
        watch, side = self._watches[files], files.side
        further = further or (None if self._is_traced else ONE_MORE_CALL)
        sizes = self._first_size if only_first_size else lambda each: each.sizes(self._options.sizes)

        def watched() -> list[Step]:
            with watch.watching(stops_at):
                self._runner.try_out(targets, sizes, watch, further)
            return watch.steps

        steps = watched() if targets else []
        for step in (each for each in steps if each.footprint):
            assert step.footprint
            self._own_code.check(step.tried.target, step.footprint.reported)
            traces = (each.reported.traced for each in (step.footprint, step.imported) if each)
            self._is_displaced |= any(each and not each.is_whole for each in traces)
        forbidden = self._own_code.other_versions[side.label]
        if suspects := forbidden & _opened_elsewhere(steps):
            # An editor may have opened one, but hardly twice.
            for path in sorted(suspects & _opened_elsewhere(watched())):
                raise read_other_version("a benchmark", side, path)
        return steps


def _opened_elsewhere(steps: Sequence[Step]) -> set[str]:
    return {
        path for step in steps for each in (step.footprint, step.imported) if each for path in each.elsewhere
    }
