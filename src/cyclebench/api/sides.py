"""Comparing the same targets across revisions (`git`) or environments (`python`)."""

import functools
from collections.abc import Callable, Sequence

from cyclebench.analysis.raw_samples import Criteria
from cyclebench.api.jobs import check_interpreted, check_options_apply, interpreters_of, options_for
from cyclebench.api.profiles import add_profiles_to
from cyclebench.api.request import Request
from cyclebench.errors import MachineError, UsageError
from cyclebench.model import Notice, Result, notices
from cyclebench.runners.process import ProcessRunner, Tried
from cyclebench.runners.runner import record_into
from cyclebench.sampling.plan import Plan, merge_suites, plan_comparison, plan_runs
from cyclebench.sides.proof import Proof, shared_file
from cyclebench.sides.rows import Finder, Missing, Row
from cyclebench.sides.shadowing import check_not_hidden
from cyclebench.sides.side import Side, Source, sources_of
from cyclebench.sides.workspace import Workspace, environment_sides
from cyclebench.targets.commands import with_shared_iterations
from cyclebench.targets.native.compiler import split_toolchain
from cyclebench.targets.resolve import is_library
from cyclebench.targets.target import GoogleProgram, Target
from cyclebench.text import clean_text
from cyclebench.worker.messages import Reported


def open_workspace(job: Request, runner: ProcessRunner) -> Workspace:
    _, interpreter = next(iter(interpreters_of(job, runner)), (None, None))
    return Workspace(runner.new_folder(), sources_of(job.named), interpreter, job.build)


def compare_sides_into(
    result: Result,
    job: Request,
    revisions: Sequence[str],
    criteria: Criteria,
    runner: ProcessRunner,
) -> None:
    if revisions:
        workspace = open_workspace(job, runner)
        comparison = Comparing(job, workspace.sides([*revisions, None][:2]), runner, workspace)
    elif len(programs := [each.text for each in job.programs]) > 1:
        if len(job.named) > len(programs):
            raise UsageError("several --gbench are the sides of a comparison", "leave out the other targets")
        sides = [
            Side(label, program=GoogleProgram(each))
            for label, each in zip(_labels(programs), programs, strict=True)
        ]
        comparison = Comparing(job._replace(named=job.named[:1]), sides, runner)
    elif len(toolchains := job.toolchains) > 1:
        sides = [
            Side(label, toolchain=split_toolchain(each))
            for label, each in zip(_labels(toolchains), toolchains, strict=True)
        ]
        comparison = Comparing(job, sides, runner)
    else:
        sides = environment_sides(interpreters_of(job, runner), runner.new_folder())
        if len({each.interpreter and each.interpreter.prefixes for each in sides}) < len(sides):
            result.notices.append(notices.SAME_ENVIRONMENT)
        comparison = Comparing(job, sides, runner)
    comparison.record(result, criteria)
    if (
        not result.comparisons
        and criteria.limit is None
        and all(each.status == "ok" for each in result.benchmarks)
    ):
        names = " and ".join(each.name for each in result.sides)
        raise UsageError(f"no benchmark runs on both sides, {names}", "the notices say why")


def _labels(texts: Sequence[str]) -> list[str]:
    return [clean_text(each) + f" #{at + 1}" * (each in texts[:at]) for at, each in enumerate(texts)]


class Comparing:
    """Tries each benchmark out on every side, and then compares it where it runs."""

    def __init__(
        self, job: Request, sides: Sequence[Side], runner: ProcessRunner, workspace: Workspace | None = None
    ) -> None:
        self._job, self._sides, self._runner = job, sides, runner
        self._options = options_for(job, runner)
        self._workspace = workspace
        self._proof = Proof(workspace, sides[0], sides[-1], self._options.stdin) if workspace else None

    def record(
        self, result: Result, criteria: Criteria, only: str | None = None, may_profile: bool = True
    ) -> None:
        """`only` is a benchmark's id."""
        (rows, tried, noted), sizes = self._discover(only), self._options.sizes
        result.notices += noted
        result.sides = [
            side.describe(list(own.values())) for side, own in zip(self._sides, tried, strict=True)
        ]
        if not self._proof:
            check_not_hidden(
                [
                    (side.interpreter, [each.reported for each in own.values() if each.reported])
                    for side, own in zip(self._sides, tried, strict=True)
                    if side.interpreter
                ]
            )
        self._only_installed = self._check_last_side(list(tried[-1].values()))
        plans, alone = list[Plan](), list[Target]()
        for number, row in enumerate(rows):
            cells = [own.get(number, cell) for own, cell in zip(tried, row.cells, strict=True)]
            plan, others = self._plan(
                [Tried(each) if isinstance(each, Target) else each for each in cells], row.existed
            )
            plans += [plan] if plan else []
            alone += others
        try:
            plans, runs = merge_suites(plans), plan_runs(alone, sizes)
            findings = record_into(result, self._runner, plans, criteria)
            findings += record_into(result, self._runner, runs)
            if may_profile:
                add_profiles_to(findings, plans + runs, self._runner, criteria.limit)
        except MachineError:
            # Figures from the wrong code must not be printed or saved.
            del result.benchmarks[:], result.fits[:], result.comparisons[:]
            raise

    def _check_last_side(self, tried: Sequence[Tried]) -> set[str]:
        """Raise if it runs an old build. Gives the ids of the benchmarks that run only what is installed elsewhere."""
        if not (proof := self._proof):
            return set()
        seen = [
            (target, proof.with_children(target, reported, functools.partial(self._reports_of, [target])))
            for target, reported in tried
            if reported
        ]
        for each in seen:
            proof.check_built(*each)
        # A suite may well have some benchmarks of other libraries, to compare with. Each command stands alone.
        groups = [[each] for each in seen if each[0].provider.launches]
        groups.append([each for each in seen if not each[0].provider.launches])
        elsewhere = (group for group in groups if proof.runs_only_installed_code(group, self._options.setup))
        return {target.id for group in elsewhere for target, _ in group}

    def _discover(self, only: str | None) -> tuple[list[Row], list[dict[int, Tried]], list[Notice]]:
        """The rows, and each side's try-outs. If the project cannot be imported as it lies, it is installed first."""
        workspace = self._workspace
        while True:
            try:
                rows, noted = self._rows(only)
            except UsageError as error:
                if workspace and workspace.install_missing([str(error)]):
                    continue
                raise
            tried = [self._try_out(rows, at) for at in range(len(self._sides))]
            last = [*(row.cells[-1] for row in rows), *(each.target for each in tried[-1].values())]
            errors = [each.error or each.absent or "" for each in last if isinstance(each, Target)]
            if not (workspace and workspace.install_missing(errors)):
                return rows, tried, noted

    def _rows(self, only: str | None) -> tuple[list[Row], list[Notice]]:
        finder = Finder(self._sides, self._options, self._runner.inspect)
        sources = sources_of(self._job.named)
        sharing = self._workspace.sharing if self._workspace else None
        found = {_id_of(row): row for row in finder.rows(sources, sharing, self._reports_of, not only)}
        rows = [row for (identifier, _), row in found.items() if only in (None, identifier)]
        noted = finder.notices()
        if self._workspace:
            noted = [*self._workspace.sharing.notices(self._sides), *noted, *self._workspace.notices()]
        if not rows:
            raise UsageError("no benchmark matches", "check -k, and that the functions are named bench_*")
        targets = [cell for row in rows for cell in row.cells if isinstance(cell, Target)]
        check_options_apply(targets, self._options)
        if self._sides[0].toolchain:
            _check_compiled(targets, sources)
        elif self._sides[0].interpreter and not self._proof:
            check_interpreted(targets)
        return rows, noted

    def _reports_of(self, targets: Sequence[Target]) -> list[Reported | None]:
        tried = self._runner.try_out(targets, lambda each: each.sizes(self._options.sizes)[:1])
        return [each.reported for each in tried]

    def _try_out(self, rows: Sequence[Row], at: int) -> dict[int, Tried]:
        """By row. A later side that fails only at a large size is still compared at the others."""
        wanted = {
            number: cell
            for number, row in enumerate(rows)
            if isinstance(cell := row.cells[at], Target) and not (cell.error or cell.absent)
        }
        side, sizes = self._sides[at], slice(1 if at else None)

        def try_out() -> list[Tried]:
            return self._runner.try_out(
                list(wanted.values()), lambda each: each.sizes(self._options.sizes)[sizes]
            )

        tried = self._proof.watching(side, try_out) if self._proof else try_out()
        tried = [
            Tried(target._replace(error=target.error and side.without_root(target.error)), reported)
            for target, reported in tried
        ]
        return dict(zip(wanted, tried, strict=True))

    def _plan(self, cells: Sequence[Tried | Missing], existed: bool) -> tuple[Plan, list[Target]]:
        """A row's comparison, if it runs at the baseline and on another side; and the targets that are in none."""
        baseline, later = cells[0], [each for each in cells[1:] if not isinstance(each, Missing)]
        running = [each for each in later if not _why_not(each)]
        label, reason = self._sides[0].label, _why_not(baseline)
        if reason is not None or isinstance(baseline, Missing):
            if isinstance(baseline, Missing):
                existed, reason = baseline.is_expected, baseline.reason
            else:
                reason = f"at {label} {reason}"
            added = [notices.baseline_failed(label)] * existed
            alone = [
                _noted(each.target, notices.only_on_side(each.target.side or "", reason), *added)
                for each in running
            ]
            others = [each.target for each in later if _why_not(each)]
            return [], alone + others + (
                [baseline.target] if not later and not isinstance(baseline, Missing) else []
            )

        alone = []
        for side, cell in zip(self._sides[1:], cells[1:], strict=True):
            if isinstance(cell, Missing):
                added = [notices.not_judged(side.label)] * cell.is_expected
                alone.append(_noted(baseline.target, notices.only_on_side(label, cell.reason), *added))
            elif _why_not(cell):
                alone.append(
                    _noted(cell.target, *[notices.not_judged(side.label)] * bool(cell.target.absent))
                )
        if not running:
            return [], alone
        noted, shared, check = self._prove(baseline, running[0])
        tasks = plan_comparison(
            with_shared_iterations([each.target for each in (baseline, *running)]), self._options.sizes
        )
        return [task._replace(notices=noted, check=check, apart=shared) for task in tasks], alone

    def _prove(self, old: Tried, new: Tried) -> tuple[list[Notice], bool, Callable[..., None] | None]:
        """The notices, whether the sides must run apart, and the check for each replicate."""
        assert old.reported and new.reported
        noted, proof = [], self._proof
        if proof:
            proof.check(old.target, old.reported)
            proof.check(new.target, new.reported)
            if new.target.id in self._only_installed:
                proof.check_not_installed(new.target, new.reported)
                noted.append(notices.NO_PROJECT_CODE)
        if shared := shared_file(new.target.name, old.reported, new.reported):
            noted.append(notices.one_after_the_other(f"both write and read {clean_text(shared)}"))
        return noted, bool(shared), proof.check if proof else None


def _check_compiled(targets: Sequence[Target], sources: Sequence[Source]) -> None:
    names = [each.name for each in targets if not each.build]
    names += [each.where for each in sources if isinstance(each.where, str) and is_library(each.where)]
    if names:
        raise UsageError(
            f"--toolchain does not compile {names[0]}, so the sides would be the same", "name a source file"
        )


def _id_of(row: Row) -> tuple[str, str | None]:
    return next((cell.id, cell.side) for cell in row.cells if isinstance(cell, Target))


def _why_not(cell: Tried | Missing) -> str | None:
    if isinstance(cell, Missing):
        return cell.reason
    if cell.target.error:
        return "it fails with " + cell.target.error.partition("\n")[0]
    return cell.target.absent and cell.target.absent[0].lower() + cell.target.absent[1:]


def _noted(target: Target, *added: Notice) -> Target:
    return target._replace(notices=[*target.notices, *added])
