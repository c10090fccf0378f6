"""Judging one target against another: `compare` and `compare_all`."""

from collections.abc import Iterable, Sequence
from typing import Unpack

from cyclebench.api.benchmarks import raise_if_failed
from cyclebench.api.keywords import Options, TargetLike, new_request, public
from cyclebench.api.pipeline import carry_out, result_for
from cyclebench.errors import UsageError
from cyclebench.model import Comparison, Result
from cyclebench.model.comparison import DEFAULT_THRESHOLD


def compare(
    baseline: TargetLike | None = None,
    candidate: TargetLike | None = None,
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
    carry_out(result, request, only_one=True)
    raise_if_failed(result)
    if sum(not each.first_call for each in result.comparisons) != 1:
        raise UsageError("compare() takes two targets at one size", "use compare_all(), or give size=")
    return result.comparisons[0]


def compare_all(
    *targets: TargetLike,
    sizes: Iterable[int] | str | None = None,
    metric: str | None = None,
    threshold: float | str = DEFAULT_THRESHOLD,
    label: str | None = None,
    git: str | Sequence[str] | None = None,
    build: str | None = None,
    fail_above: float | str | None = None,
    fail_unresolved: bool = False,
    accept: str | Sequence[str] | None = None,
    require_same_result: bool = False,
    all: bool = False,
    **options: Unpack[Options],
) -> Result:
    """Compare each target with the first at each size; or with `git`, or several `python` or `toolchain`, with itself.

    One that fails has the status `failed`. With `fail_above`, the result has a gate. With `git` too, it leaves
    out the benchmarks that the change cannot reach, unless `all` is true. Those that match a pattern in
    `accept` are reported, but cannot fail the gate or leave it undecided.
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
        accept=accept,
        require_same_result=require_same_result,
        all=all,
        **public(options),
    )
    result = result_for(request)
    carry_out(result, request)
    return result
