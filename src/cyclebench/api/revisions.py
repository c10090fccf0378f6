"""`compare --git`: the same targets at a revision and in the working tree."""

from collections.abc import Sequence

from cyclebench.analysis.raw_samples import Criteria
from cyclebench.api.jobs import Job, check_options_apply
from cyclebench.errors import MachineError, UsageError
from cyclebench.model import Result, notices
from cyclebench.runners.process import ProcessRunner
from cyclebench.runners.runner import record_into
from cyclebench.sampling.plan import Plan, plan_comparison, plan_runs
from cyclebench.sides import git
from cyclebench.sides.pairs import Finder, Pair, sources_of
from cyclebench.sides.proof import Proof
from cyclebench.sides.trees import Tree, both_trees, lend_ignored, run_build
from cyclebench.targets.target import Target
from cyclebench.text import clean_text


def compare_revision_into(
    result: Result, job: Job, revision: str, build: str | None, criteria: Criteria, runner: ProcessRunner
) -> None:
    sources, options = sources_of(job.named), job.target_options
    with both_trees(revision, build) as (old, new):
        files = git.working_files(old.checkout)
        finder, proof = Finder(old, new, options, runner.inspect), Proof(old, new, files)
        finder.share_benchmarks(sources, files)
        for tree in [old] if build is None else [new, old]:
            if build is not None:
                run_build(tree, build)
            lent = lend_ignored(tree)
        pairs = [pair for source in sources for pair in finder.pairs_of(source)]
        result.notices += [
            *finder.notices.values(),
            *([notices.removed(finder.removed)] if finder.removed else []),
            *([notices.lent_files(lent)] if lent else []),
        ]
        if not pairs:
            raise UsageError("no benchmark matches", "check -k, and that the functions are named bench_*")
        check_options_apply(
            [side for pair in pairs for side in pair[:2] if isinstance(side, Target)], options
        )

        tried = [_try_out(pair, old, options.sizes, runner, proof) for pair in pairs]
        plans = [each for each in tried if not isinstance(each, Target)]
        try:
            record_into(result, runner, plans, criteria)
        except MachineError:
            # Figures from the wrong code must not be printed or saved.
            del result.benchmarks[:], result.fits[:], result.comparisons[:]
            raise
        record_into(
            result, runner, plan_runs([each for each in tried if isinstance(each, Target)], options.sizes)
        )
    if not plans and criteria.limit is None and all(each.status == "ok" for each in result.benchmarks):
        raise UsageError(
            f"no benchmark runs both at {old.label} and in the working tree", "the notices say why"
        )


def _try_out(
    pair: Pair, old: Tree, sizes: Sequence[int] | None, runner: ProcessRunner, proof: Proof
) -> Plan | Target:
    """Call each side in a watched process, to see what it loads and reads. Gives a plan, or the side that runs."""

    def one_side(target: Target, reason: str, is_baseline_broken: bool) -> Target:
        added = [
            notices.only_on_side(target.side or "", reason),
            *[notices.baseline_failed(old.label)] * is_baseline_broken,
        ]
        return target._replace(notices=[*target.notices, *added])

    if isinstance(pair.new, str):
        assert isinstance(pair.old, Target)
        return one_side(pair.old, pair.new, False)
    runner.show(pair.new.name)
    after = runner.try_out(pair.new, pair.new.sizes(sizes)[:1])
    if isinstance(after, str):
        # Measuring it records the failure. Should it pass that time, it has still not been compared.
        return one_side(pair.new, f"it failed with {after}", pair.existed)
    proof.check_built(pair.new, after)
    if isinstance(pair.old, str):
        return one_side(pair.new, pair.old, pair.existed)
    before = runner.try_out(pair.old, pair.old.sizes(sizes))
    if isinstance(before, str):
        return one_side(pair.new, f"at {old.label} it fails with {before}", pair.existed)

    proof.check(pair.old, before)
    proof.check(pair.new, after)
    noted = [] if proof.touches_project(pair.new, after) else [notices.NO_PROJECT_CODE]
    noted += [notices.UNCHECKED_CHILD] if before.unchecked_child else []
    if shared := proof.shared_file(pair.new.name, before, after):
        noted.append(notices.one_after_the_other(f"both write and read {clean_text(shared)}"))
    tasks = plan_comparison([pair.old, pair.new], sizes)
    return [task._replace(notices=noted, check=proof.check, apart=bool(shared)) for task in tasks]
