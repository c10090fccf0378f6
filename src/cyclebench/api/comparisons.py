"""Judging one target against another: `compare` and `compare_all`."""

import os
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Unpack

from cyclebench.analysis.gate import judge_gate
from cyclebench.analysis.raw_samples import Criteria
from cyclebench.api.benchmarks import raise_if_failed, result_for
from cyclebench.api.jobs import (
    Job,
    Named,
    Options,
    find_targets,
    new_job,
    note_sizes,
    open_runner,
    texts_of,
)
from cyclebench.api.profiles import add_profiles_to
from cyclebench.api.saved import compare_saved_into, is_saved_result
from cyclebench.errors import MachineError, UsageError
from cyclebench.model import Comparison, Result, notices
from cyclebench.model.comparison import DEFAULT_THRESHOLD
from cyclebench.model.metrics import metric_named
from cyclebench.runners.runner import record_into
from cyclebench.sampling.plan import Plan, plan_swept_comparison
from cyclebench.targets.resolve import check_not_a_suite
from cyclebench.targets.target import Target
from cyclebench.units import parse_percent


class Question(NamedTuple):
    """The keywords that only a comparison takes."""

    metric: str | None = None
    threshold: float | str = DEFAULT_THRESHOLD
    git: str | Sequence[str] | None = None
    build: str | None = None
    fail_above: float | str | None = None
    fail_unresolved: bool = False


def compare(
    baseline: Named | None = None,
    candidate: Named | None = None,
    /,
    *,
    size: int | None = None,
    metric: str | None = None,
    threshold: float | str = DEFAULT_THRESHOLD,
    git: str | Sequence[str] | None = None,
    build: str | None = None,
    **options: Unpack[Options],
) -> Comparison:
    """Whether `candidate` is slower or faster than `baseline`. Raises CyclebenchError if either fails.

    `metric` is "ns", "cycles" or an event. `threshold` is a fraction, or text such as "0.5%".
    With `git`, or several `python` or `toolchain`, one target is compared with itself across those sides.
    """
    result, named = Result(), [each for each in (baseline, candidate) if each is not None]
    compare_into(
        result,
        new_job(named, options, size),
        Question(metric, threshold, git, build),
        True,
    )
    raise_if_failed(result)
    _check_only_one(len(result.comparisons))
    return result.comparisons[0]


def compare_all(
    *targets: Named,
    sizes: Iterable[int] | str | None = None,
    metric: str | None = None,
    threshold: float | str = DEFAULT_THRESHOLD,
    label: str | None = None,
    git: str | Sequence[str] | None = None,
    build: str | None = None,
    fail_above: float | str | None = None,
    fail_unresolved: bool = False,
    **options: Unpack[Options],
) -> Result:
    """Compare each target with the first at each size; or with `git`, or several `python` or `toolchain`, with itself.

    One that fails has the status `failed`. With `fail_above`, the result has a gate.
    """
    job = new_job(targets, options, sizes)
    result = result_for(job, label)
    compare_into(result, job, Question(metric, threshold, git, build, fail_above, fail_unresolved))
    return result


def compare_into(result: Result, job: Job, question: Question, only_one: bool = False) -> None:
    """What was finished is in `result` even if this raises."""
    criteria, is_whole = criteria_of(job, question), False
    try:
        _measure_into(result, job, question, criteria, only_one)
        is_whole = True
    finally:
        if criteria.limit is not None:
            result.gate = judge_gate(result, criteria.limit, question.fail_unresolved, is_whole)


def _measure_into(result: Result, job: Job, question: Question, criteria: Criteria, only_one: bool) -> None:
    revisions = _revisions(job, question)
    has_sides = bool(revisions or _several(job))

    def plan(sides: Sequence[Target]) -> list[Plan]:
        if len(sides) < 2:
            raise UsageError("a comparison needs two targets", "give another, two saved files, or --git REV")
        if sides[0].absent:
            raise MachineError(f"the baseline {sides[0].name} cannot run here: {sides[0].absent}")
        note_sizes(result, sides, job.target_options)
        builds = [each.provider for each in sides if each.build]
        if job.target_options.has_repeated_flags and any(builds.count(each) > 1 for each in builds):
            result.notices.append(notices.SAME_BUILD)
        tasks = plan_swept_comparison(sides, job.target_options.sizes)
        _check_only_one(sum(len(task.sides) - 1 for task in tasks) if only_one else 1)
        return [tasks]

    for each in filter(is_saved_result, job.named):
        if os.path.basename(str(each)).startswith("asv.conf."):
            check_not_a_suite(str(each))
    if any(map(is_saved_result, job.named)):
        if len(job.named) != 2 or not all(map(is_saved_result, job.named)) or has_sides:
            raise UsageError("a saved result compares only with one other saved result", "give two files")
        compare_saved_into(result, str(job.named[0]), str(job.named[1]), criteria, job.target_options)
        if job.options.get("profile"):
            result.notices.append(notices.no_profile("causes need the sides in turn; use compare --git"))
    elif job.options.get("kernel"):
        from cyclebench.api.kernel import record_in_kernel

        record_in_kernel(result, job, plan, criteria, or_time=not question.metric)
    else:
        if job.options.get("simulate"):
            from cyclebench.api.simulate import check_metric

            check_metric(criteria.metric.label)
        with open_runner(job, [] if criteria.metric.timed else [criteria.metric.name]) as runner:
            if not has_sides:
                plans = plan(find_targets(result, job, runner))
                add_profiles_to(record_into(result, runner, plans, criteria), plans, runner, criteria.limit)
            else:
                from cyclebench.api.sides import compare_sides_into

                compare_sides_into(result, job, revisions, question.build, criteria, runner)


def _several(job: Job) -> list[str]:
    """The options that make sides by being repeated."""
    return [f"--{name}" for name in ("python", "toolchain", "gbench") if len(texts_of(job.options, name)) > 1]


def _check_only_one(comparisons: int) -> None:
    if comparisons != 1:
        raise UsageError("compare() takes two targets at one size", "use compare_all(), or give size=")


def criteria_of(job: Job, question: Question) -> Criteria:
    threshold, limit = (
        parse_percent(each) if isinstance(each, str) else each
        for each in (question.threshold, question.fail_above)
    )
    if threshold is None or not 0 <= threshold < 1:
        raise UsageError(
            f"the threshold {question.threshold!r} is out of range",
            "give from 0 to under 100%, such as '0.5%'",
        )
    if limit is not None and not 0 <= limit < float("inf"):
        raise UsageError(
            f"the limit {question.fail_above!r} is out of range", "give a fraction from 0 up, such as 0.02"
        )
    if question.fail_unresolved and limit is None:
        raise UsageError("--fail-unresolved needs a limit", "add --fail-above, as in --fail-above 2%")
    usual = "instructions" if job.options.get("simulate") else "cycles" if job.options.get("kernel") else "ns"
    return Criteria(metric_named(question.metric or usual), threshold, limit)


def _revisions(job: Job, question: Question) -> list[str]:
    revisions = [question.git] if isinstance(question.git, str) else list(question.git or ())
    if question.build is not None and not revisions:
        raise UsageError("--build is for --git", "add --git REV")
    if revisions and job.options.get("kernel"):
        raise UsageError(
            "--git does not work with --kernel", "save the old source as a file, and compare the two"
        )
    if len(revisions) > 2:
        raise UsageError(f"--git is given {len(revisions)} times", "give one revision or two, or use bisect")
    if len(flags := ["--git"] * bool(revisions) + _several(job)) > 1:
        raise UsageError(
            f"the sides come from {flags[0]} or from several {flags[1]}, not from both",
            f"give {flags[1]} once",
        )
    return revisions
