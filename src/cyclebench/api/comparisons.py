"""Judging one target against another: `compare` and `compare_all`."""

import os
from collections.abc import Iterable, Sequence
from typing import Unpack

from cyclebench.analysis.gate import judge_gate
from cyclebench.analysis.raw_samples import Criteria
from cyclebench.api.benchmarks import raise_if_failed, result_for
from cyclebench.api.jobs import find_targets, note_sizes, open_runner
from cyclebench.api.keywords import Options, new_request, public
from cyclebench.api.profiles import add_profiles_to
from cyclebench.api.request import Named, Request
from cyclebench.api.saved import compare_saved_into, is_saved_result
from cyclebench.errors import MachineError, UsageError
from cyclebench.model import Comparison, Result, notices
from cyclebench.model.comparison import DEFAULT_THRESHOLD
from cyclebench.runners.runner import record_into
from cyclebench.sampling.plan import Plan, Progress, plan_swept_comparison
from cyclebench.targets.resolve import check_not_a_suite
from cyclebench.targets.target import Target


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
    request = new_request(
        "compare",
        named,
        sizes=size,
        metric=metric,
        threshold=threshold,
        git=git,
        build=build,
        **public(options),
    )
    compare_into(result, request, only_one=True)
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
    request = new_request(
        "compare",
        targets,
        sizes=sizes,
        metric=metric,
        threshold=threshold,
        label=label,
        git=git,
        build=build,
        fail_above=fail_above,
        fail_unresolved=fail_unresolved,
        **public(options),
    )
    result = result_for(request)
    compare_into(result, request)
    return result


def compare_into(
    result: Result, request: Request, progress: Progress | None = None, only_one: bool = False
) -> None:
    """What was finished is in `result` even if this raises."""
    criteria, is_whole = request.criteria, False
    assert criteria
    try:
        _measure_into(result, request, criteria, progress, only_one)
        is_whole = True
    finally:
        if criteria.limit is not None:
            result.gate = judge_gate(result, criteria.limit, request.fail_unresolved, is_whole)


def _measure_into(
    result: Result, request: Request, criteria: Criteria, progress: Progress | None, only_one: bool
) -> None:
    def plan(sides: Sequence[Target]) -> list[Plan]:
        if len(sides) < 2:
            raise UsageError("a comparison needs two targets", "give another, two saved files, or --git REV")
        if sides[0].absent:
            raise MachineError(f"the baseline {sides[0].name} cannot run here: {sides[0].absent}")
        note_sizes(result, sides, request.target_options)
        builds = [each.provider for each in sides if each.build]
        if request.target_options.has_repeated_flags and any(builds.count(each) > 1 for each in builds):
            result.notices.append(notices.SAME_BUILD)
        tasks = plan_swept_comparison(sides, request.target_options.sizes)
        _check_only_one(sum(len(task.sides) - 1 for task in tasks) if only_one else 1)
        return [tasks]

    for each in filter(is_saved_result, request.named):
        if os.path.basename(str(each)).startswith("asv.conf."):
            check_not_a_suite(str(each))
    if any(map(is_saved_result, request.named)):
        if len(request.named) != 2 or not all(map(is_saved_result, request.named)) or request.has_sides:
            raise UsageError("a saved result compares only with one other saved result", "give two files")
        compare_saved_into(
            result, str(request.named[0]), str(request.named[1]), criteria, request.target_options
        )
        if request.settings.profile:
            result.notices.append(notices.no_profile("causes need the sides in turn; use compare --git"))
    elif request.kernel:
        from cyclebench.api.kernel import record_in_kernel

        record_in_kernel(result, request, plan, progress)
    else:
        with open_runner(request, progress) as runner:
            if not request.has_sides:
                plans = plan(find_targets(result, request, runner))
                add_profiles_to(record_into(result, runner, plans, criteria), plans, runner, criteria.limit)
            else:
                from cyclebench.api.sides import compare_sides_into

                compare_sides_into(result, request, request.revisions, criteria, runner)


def _check_only_one(comparisons: int) -> None:
    if comparisons != 1:
        raise UsageError("compare() takes two targets at one size", "use compare_all(), or give size=")
