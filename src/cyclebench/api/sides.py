"""Comparing the same targets across revisions (`git`) or environments (`python`)."""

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
from cyclebench.sides.side import Side, Source, sources_of, tree_side
from cyclebench.sides.trees import Tree, Workspace
from cyclebench.targets.commands import with_shared_iterations
from cyclebench.targets.native.compiler import split_toolchain
from cyclebench.targets.resolve import is_library
from cyclebench.targets.target import GoogleProgram, Target
from cyclebench.text import clean_text


class Revisions:
    """Makes sides of a job's checkout."""

    def __init__(self, job: Request, build: str | None, runner: ProcessRunner) -> None:
        self._sources, self._build = sources_of(job.named), build
        self._is_linked = bool(job.target_options.ldflags)
        self.workspace = Workspace(
            runner.new_folder(), next(iter(interpreters_of(job, runner)), (None, None))[1]
        )

    def side(self, tree: Tree) -> Side:
        return tree_side(tree, self.workspace, self._sources, self._build, self._is_linked)

    def sides(self, revisions: Sequence[str]) -> list[Side]:
        """Two revisions, or one and the working tree. The second is built first, since it is the likelier to fail."""
        trees = [self.workspace.revision(each) for each in revisions]
        trees += [self.workspace.working_tree(self._build is not None)] if len(trees) == 1 else []
        if trees[0].label == trees[1].label:
            trees[1] = trees[1]._replace(label=f"{trees[1].label} #2")
        return [self.side(tree) for tree in reversed(trees)][::-1]


def compare_sides_into(
    result: Result,
    job: Request,
    revisions: Sequence[str],
    build: str | None,
    criteria: Criteria,
    runner: ProcessRunner,
) -> None:
    if revisions:
        maker = Revisions(job, build, runner)
        comparison = Comparing(job, maker.sides(revisions), runner, maker.workspace.working_files)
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
        sides = [Side(label, interpreter) for label, interpreter in interpreters_of(job, runner)]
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
        self, job: Request, sides: Sequence[Side], runner: ProcessRunner, working_files: Sequence[str] = ()
    ) -> None:
        self._job, self._sides, self._runner = job, sides, runner
        self._options = options_for(job, runner)
        old, new = sides[0].tree, sides[-1].tree
        self._proof = Proof(old, new, working_files) if old and new else None

    def record(
        self, result: Result, criteria: Criteria, only: str | None = None, may_profile: bool = True
    ) -> None:
        """`only` is a benchmark's id."""
        rows, sizes = self._rows(result, only), self._options.sizes
        tried = [self._try_out(rows, at) for at in range(len(self._sides))]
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

    def _rows(self, result: Result, only: str | None) -> list[Row]:
        finder = Finder(self._sides, self._options, self._runner.inspect)
        sources = sources_of(self._job.named)
        found = {_id_of(row): row for source in sources for row in finder.rows_of(source, not only)}
        rows = [row for (identifier, _), row in found.items() if only in (None, identifier)]
        result.notices += finder.notices()
        if not rows:
            raise UsageError("no benchmark matches", "check -k, and that the functions are named bench_*")
        targets = [cell for row in rows for cell in row.cells if isinstance(cell, Target)]
        check_options_apply(targets, self._options)
        if self._sides[0].toolchain:
            _check_compiled(targets, sources)
        elif self._sides[0].interpreter and not self._proof:
            check_interpreted(targets)
        return rows

    def _try_out(self, rows: Sequence[Row], at: int) -> dict[int, Tried]:
        """By row. A later side that fails only at a large size is still compared at the others."""
        wanted = {
            number: cell
            for number, row in enumerate(rows)
            if isinstance(cell := row.cells[at], Target) and not (cell.error or cell.absent)
        }
        tried = self._runner.try_out(
            list(wanted.values()), lambda each: each.sizes(self._options.sizes)[: 1 if at else None]
        )
        return dict(zip(wanted, tried, strict=True))

    def _plan(self, cells: Sequence[Tried | Missing], existed: bool) -> tuple[Plan, list[Target]]:
        """A row's comparison, if it runs at the baseline and on another side; and the targets that are in none."""
        baseline, later = cells[0], [each for each in cells[1:] if not isinstance(each, Missing)]
        running = [each for each in later if not _why_not(each)]
        for each in running if self._proof else ():
            assert self._proof and each.reported
            self._proof.check_built(each.target, each.reported)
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
            if not proof.touches_project(new.target, new.reported):
                proof.check_not_installed(new.target, new.reported)
                noted.append(notices.NO_PROJECT_CODE)
            noted += [notices.UNCHECKED_CHILD] if old.reported.unchecked_child else []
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
