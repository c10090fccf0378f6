"""Discovery across several sides: tries each benchmark out on every side, and pairs it where it runs."""

import functools
from collections.abc import Callable, Sequence

from cyclebench.api.discovered import Discovery, Work
from cyclebench.api.sides import Sides
from cyclebench.api.target_checks import check_compiled, check_interpreted, check_options_apply
from cyclebench.errors import UsageError
from cyclebench.model import Notice, notices
from cyclebench.runners.runner import Runner, Tried
from cyclebench.sampling.plan import Plan, plan_comparison, plan_runs
from cyclebench.sides.proof import Proof, shared_file
from cyclebench.sides.rows import Finder, Missing, Row
from cyclebench.sides.shadowing import check_not_hidden
from cyclebench.targets.target import Target
from cyclebench.worker.messages import Reported


class Pairing:
    def __init__(self, sides: Sides, runner: Runner) -> None:
        self._sides, self._named, self._options, self._workspace, self._notices = sides
        self._runner, self._proof = runner, None
        if self._workspace:
            self._proof = Proof(self._workspace, self._sides[0], self._sides[-1], self._options.stdin)

    def discover(self, only: str | None) -> Discovery:
        """`only` is the id of the one benchmark to keep."""
        rows, tried, noted = self._rows_and_try_outs(only)
        described = [side.describe(list(own.values())) for side, own in zip(self._sides, tried, strict=True)]
        if not self._proof:
            check_not_hidden(
                [
                    (side.interpreter, [each.reported for each in own.values() if each.reported])
                    for side, own in zip(self._sides, tried, strict=True)
                    if side.interpreter
                ]
            )
        only_installed, work = self._check_last_side(list(tried[-1].values())), []
        for number, row in enumerate(rows):
            cells = [own.get(number, cell) for own, cell in zip(tried, row.cells, strict=True)]
            plan, alone = self._plan(
                row, [Tried(each) if isinstance(each, Target) else each for each in cells], only_installed
            )
            work.append(Work(_id_of(row)[0], plan, tuple(plan_runs(alone, self._options.sizes))))
        return Discovery(tuple(work), tuple(described), (*self._notices, *noted))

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

    def _rows_and_try_outs(self, only: str | None) -> tuple[list[Row], list[dict[int, Tried]], list[Notice]]:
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
        finder = Finder(self._sides, self._options, self._runner.find)
        sharing = self._workspace.sharing if self._workspace else None
        found = {_id_of(row): row for row in finder.rows(self._named, sharing, self._reports_of, not only)}
        rows = [row for (identifier, _), row in found.items() if only in (None, identifier)]
        noted = finder.notices()
        if self._workspace:
            noted = [*self._workspace.sharing.notices(self._sides), *noted, *self._workspace.notices()]
        if not rows:
            raise UsageError("no benchmark matches", "check -k, and that the functions are named bench_*")
        targets = [cell for row in rows for cell in row.cells if isinstance(cell, Target)]
        check_options_apply(targets, self._options)
        if self._sides[0].toolchain:
            check_compiled(targets, self._named)
        elif self._sides[0].interpreter and not self._proof:
            check_interpreted(targets)
        if self._options.disassemble:
            rows = [_with_listings(row) for row in rows]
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

    def _plan(
        self, row: Row, cells: Sequence[Tried | Missing], only_installed: set[str]
    ) -> tuple[Plan, list[Target]]:
        """A row's comparison, if it runs at the baseline and on another side; and the targets that are in none."""
        baseline, later = cells[0], [each for each in cells[1:] if not isinstance(each, Missing)]
        running = [each for each in later if not _why_not(each)]
        label, reason = self._sides[0].label, _why_not(baseline)
        if reason is not None or isinstance(baseline, Missing):
            if isinstance(baseline, Missing):
                existed, reason = baseline.is_expected, baseline.reason
            else:
                existed, reason = row.existed, f"at {label} {reason}"
            added = [notices.baseline_failed(label)] if existed else []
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
                added = [notices.not_judged(side.label)] if cell.is_expected else []
                alone.append(_noted(baseline.target, notices.only_on_side(label, cell.reason), *added))
            elif _why_not(cell):
                added = [notices.not_judged(side.label)] if cell.target.absent else []
                alone.append(_noted(cell.target, *added))
        if not running:
            return [], alone
        noted, shared, check = self._prove(baseline, running[0], only_installed)
        tasks = plan_comparison(
            row.source.aligned([each.target for each in (baseline, *running)]), self._options.sizes
        )
        return [task._replace(notices=noted, check=check, apart=shared) for task in tasks], alone

    def _prove(
        self, old: Tried, new: Tried, only_installed: set[str]
    ) -> tuple[list[Notice], bool, Callable[..., None] | None]:
        """The notices, whether the sides must run apart, and the check for each replicate."""
        assert old.reported and new.reported
        noted, proof = [], self._proof
        if proof:
            proof.check(old.target, old.reported)
            proof.check(new.target, new.reported)
            if new.target.id in only_installed:
                proof.check_not_installed(new.target, new.reported)
                noted.append(notices.NO_PROJECT_CODE)
        if shared := shared_file(new.target.name, old.reported, new.reported):
            noted.append(notices.one_after_the_other(f"both write and read {shared}"))
        return noted, bool(shared), proof.check if proof else None


def _with_listings(row: Row) -> Row:
    from cyclebench.targets.listing import with_listing

    return row._replace(
        cells=[with_listing(each) if isinstance(each, Target) else each for each in row.cells]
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
