"""Tries the benchmarks out on two revisions, and says which to measure and what their verdicts must cover."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Literal, NamedTuple

from cyclebench import model
from cyclebench.model import Notice, notices
from cyclebench.reach.change import Change, SideFiles
from cyclebench.reach.contact import Contact
from cyclebench.reach.coverage import Coverage
from cyclebench.reach.demands import Demands, demands_of, least_calls
from cyclebench.reach.edited_benchmarks import about_edits
from cyclebench.reach.footprints import Footprint, Step, Watch
from cyclebench.reach.own_code import OwnCode, read_other_version
from cyclebench.reach.selection import not_reached
from cyclebench.reach.unjudged import Seen, Unjudged
from cyclebench.runners.runner import FurtherCalls, Meanwhile, Runner, Tried
from cyclebench.sides.file_kinds import is_prose
from cyclebench.sides.side import Side
from cyclebench.sides.workspace import Workspace
from cyclebench.targets.target import Target, TargetOptions, importing_only
from cyclebench.worker.messages import Reported, Trace

Scope = Literal["whose-code", "all", "reached"]
"""Only check whose code runs; also see what the change reaches; or also leave out the benchmarks that it does not."""

# With no code to trace, only the files that a benchmark opens are looked for.
ONE_MORE_CALL = FurtherCalls(1, 0.1)


class Conclusions(NamedTuple):
    """What the try-outs showed. Benchmarks are known by the numbers that they were given."""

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
        self._old_steps: dict[int, Step] = {}

    def _trace_for(self, files: SideFiles) -> Trace | None:
        last_lines = {
            (name, each.first_line): each.last_line
            for name, functions in self._change.functions_on(files).items()
            for each in functions
        }
        return Trace(last_lines, list(self._change.modules)) if self._is_traced else None

    def try_last_side(
        self, targets: Mapping[int, Target], baseline: Mapping[int, Target]
    ) -> dict[int, Tried]:
        """The first step. Its errors may show that the project must be installed, and everything done again."""
        change, self._baseline = self._change, baseline

        def try_baseline() -> None:
            self._old_steps = self._baseline_steps(baseline)

        # If the later side meets no change, the baseline does the same, unless the change took something away.
        self._may_differ = any(each.changes_calls for each in change.modules.values()) or not all(
            map(change.new.has, (*change.modules, *change.files))
        )
        needs_whole_baseline = self._may_differ or not self._may_leave_out()
        steps = self._pass(
            change.new, list(targets.values()), meanwhile=try_baseline if needs_whole_baseline else None
        )
        self._steps = dict(zip(targets, steps, strict=True))
        # One that fails only at a large size is still compared at the others.
        for number, step in self._steps.items():
            if step.tried.target.error and len(targets[number].sizes(self._options.sizes)) > 1:
                (again,) = self._pass(self._change.new, [targets[number]], only_first_size=True)
                self._steps[number] = again
                self._failing.add(number)
        return {number: each.tried for number, each in self._steps.items()}

    def conclude(self, others: Sequence[Target]) -> Conclusions:
        """The second step. `others` are the last side's benchmarks that this command leaves to another."""
        change, new_steps, baseline = self._change, self._steps, self._baseline
        running = {
            number: (step.tried.target, step.footprint.reported)
            for number, step in new_steps.items()
            if step.footprint and not step.tried.target.absent
        }
        voids = self._voiding_notices(running, others)
        contact = self._contact(change.new, new_steps)
        clear = self._not_reached_on_last_side(contact, running)

        # Only the benchmarks that may do something else at the baseline need to be tried there.
        proven = {
            each
            for each, step in clear.items()
            if not (self._may_differ or (step.footprint and step.footprint.made))
        }
        old_steps = self._old_steps or self._baseline_steps(
            {number: each for number, each in baseline.items() if number not in proven}
        )
        old_contact = self._contact(change.old, old_steps)
        old_clear = self._not_reached(old_contact, change.old, old_steps, clear.keys() - proven)
        left_out = proven | {
            number for number, step in old_clear.items() if self._are_alike(step, clear[number])
        }

        noted = []
        if reason := self._why_unknown(running.keys()):
            left_out, noted = set(), [notices.reach_unknown(reason)]
            lacking = {number: each for number, each in baseline.items() if number not in old_steps}
            old_steps |= self._baseline_steps(lacking)
        demands, described = dict[int, Demands](), None
        if self._scope != "whose-code" and not reason:
            coverage = Coverage(contact, new_steps)
            compared = [each for each in running if each in old_steps and each not in left_out]
            demands = self._demands(coverage, Coverage(old_contact, old_steps), compared)
            described = _describe(coverage)
        for number, found in voids.items():
            own = demands.get(number, Demands())
            demands[number] = own._replace(notices=[*found, *own.notices])
        old_tried, new_tried = (
            {number: each.tried for number, each in own.items()} for own in (old_steps, new_steps)
        )
        return Conclusions(
            (old_tried, new_tried), frozenset(left_out), demands, described, noted, self._own_code.check
        )

    def _voiding_notices(
        self, running: Mapping[int, Seen], others: Sequence[Target]
    ) -> dict[int, list[Notice]]:
        """For each benchmark that runs on the last side, the notices that may void its verdict."""
        voids = Unjudged(self._workspace, self._change, self._options.setup).find(
            running, others, lambda target: self._runner.try_out([target], self._options.first_size)[0]
        )
        for number in (each for each in running if notices.NO_PROJECT_CODE in voids[each]):
            self._own_code.check_not_installed(*running[number])
        for number in running.keys() & self._baseline.keys():
            voids[number] += about_edits(self._change, self._baseline[number], running[number][0])
        return voids

    def _not_reached_on_last_side(self, contact: Contact, running: Mapping[int, Seen]) -> dict[int, Step]:
        """The benchmarks that may be left out if the change does not reach them at the baseline either."""
        if not self._may_leave_out():
            return {}
        optional = [
            each
            for each in running.keys() - self._failing
            if each in self._baseline and not self._must_be_measured(self._baseline[each], running[each][0])
        ]
        return self._not_reached(contact, self._change.new, self._steps, optional)

    def _baseline_steps(self, targets: Mapping[int, Target]) -> dict[int, Step]:
        """Tries these benchmarks out at the baseline."""
        return dict(zip(targets, self._pass(self._change.old, list(targets.values())), strict=True))

    def _may_leave_out(self) -> bool:
        """True if the benchmarks that the change does not reach may be left out.

        All are measured on identical sides, which are compared to see how steady a machine is, and also after an edit
        to one of the suite's helpers, which may affect any benchmark.
        """
        change, suite = self._change, self._workspace.sharing.suite
        has_edited_helper = any(each not in suite.benchmarks and not is_prose(each) for each in change.shared)
        return (
            self._scope == "reached" and bool(change.tracked) and not (change.has_links or has_edited_helper)
        )

    def _must_be_measured(self, old: Target, new: Target) -> bool:
        """True if the benchmark's own file, program or compiler's flags have changed, or its sides are in doubt."""
        if any(each.effect == "voids" for each in (*old.notices, *new.notices)):
            return True
        if (old.program and old.program.digest) != (new.program and new.program.digest):
            return True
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
        """True if both sides read the same made files, and where an import has changed, imported alike."""
        assert old.footprint and new.footprint
        if old.footprint.made != new.footprint.made or old.tried.target.absent:
            return False
        if not any(each.changes_imported_names for each in self._change.modules.values()):
            return True
        return _imports(self._change.old, old.footprint) == _imports(self._change.new, new.footprint)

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
        def call_again(numbers: Sequence[int], further: FurtherCalls) -> list[Step]:
            targets = importing_only([self._steps[each].tried.target for each in numbers])
            return self._pass(self._change.new, targets, only_first_size=True, further=further)

        if not self._is_traced:
            return {}
        repeatable = [each for each in compared if not self._steps[each].tried.target.is_fixed]
        return demands_of(coverage, baseline, compared, least_calls(coverage, repeatable, call_again))

    def _pass(
        self,
        files: SideFiles,
        targets: Sequence[Target],
        stops_at: Callable[[Footprint], bool] | None = None,
        only_first_size: bool = False,
        further: FurtherCalls | None = None,
        meanwhile: Meanwhile = None,
    ) -> list[Step]:
        """Try these benchmarks out on one side. Raises if one runs or reads another side's version of the project."""
        watch, side = self._watches[files], files.side
        further = further or (None if self._is_traced else ONE_MORE_CALL)
        sizes = self._options.first_size if only_first_size else self._options.all_sizes

        def watched(meanwhile: Meanwhile = None) -> list[Step]:
            with watch.watching(stops_at):
                self._runner.try_out(targets, sizes, watch, further, meanwhile)
            return watch.steps

        steps = watched(meanwhile) if targets else []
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


def _describe(coverage: Coverage) -> model.Change:
    return model.Change(
        functions=[each.described() for each in coverage.changed],
        not_run=coverage.not_run(),
        not_timed=coverage.not_timed(),
        not_loaded=coverage.not_loaded(),
    )


def _opened_elsewhere(steps: Sequence[Step]) -> set[str]:
    return {
        path for step in steps for each in (step.footprint, step.imported) if each for path in each.elsewhere
    }


def _imports(files: SideFiles, footprint: Footprint) -> tuple[set[str], list[str]]:
    """The modules that were loaded, and the order of those that are not the standard library's."""
    paths = footprint.reported.modules
    return (
        {files.name_of(each) or each for each in paths},
        [files.name_of(each) or each for each in paths if files.name_of(each) or "-packages/" in each],
    )
