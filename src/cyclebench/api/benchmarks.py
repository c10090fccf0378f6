"""Measuring the cost of a call: `run` and `bench`."""

from collections.abc import Iterable, Sequence
from typing import Unpack

from cyclebench.api.document import new_result
from cyclebench.api.jobs import find_targets, note_sizes, open_runner
from cyclebench.api.keywords import Options, new_request, public
from cyclebench.api.profiles import add_profiles_to
from cyclebench.api.request import Named, Request
from cyclebench.errors import BenchmarkError, UsageError
from cyclebench.model import Benchmark, Result, notices
from cyclebench.runners.runner import record_into
from cyclebench.sampling.plan import Plan, Progress, plan_runs
from cyclebench.targets.target import Target


def run(
    *targets: Named,
    sizes: Iterable[int] | str | None = None,
    label: str | None = None,
    **options: Unpack[Options],
) -> Result:
    """Measure each target, at each size. One that fails is in the result, with the status `failed`.

    A target is a callable, or text as on the command line: "hash.c", "hash.c:sha256", "benchmarks/", "rng".
    """
    request = new_request("run", targets, sizes=sizes, label=label, **public(options))
    result = result_for(request)
    run_into(result, request)
    return result


def bench(target: Named, /, *, size: int | None = None, **options: Unpack[Options]) -> Benchmark:
    """Measure one target at one size. Raises CyclebenchError if it fails.

    A callable gets the value of `setup()`, then `args` and `kwargs`. With `fresh`, each call gets its own value.
    """
    result = Result()
    run_into(result, new_request("run", [target], sizes=size, **public(options)), only_one=True)
    raise_if_failed(result)
    return result.benchmarks[0]


def result_for(request: Request) -> Result:
    """An empty result that describes this machine, and notes the options that the runner cannot honour."""
    settings = request.settings
    result = new_result(request.label, settings.seed, list(settings.cpus))
    if request.simulate and settings.budget_s:
        result.notices.append(notices.BUDGET_UNUSED)
    if request.kernel and settings.profile:
        result.notices.append(notices.no_profile("a kernel module runs with interrupts off"))
    return result


def run_into(
    result: Result, request: Request, progress: Progress | None = None, only_one: bool = False
) -> None:
    """What was finished is in `result` even if this raises."""

    def plan(targets: Sequence[Target]) -> list[Plan]:
        note_sizes(result, targets, request.target_options)
        plans = plan_runs(targets, request.target_options.sizes)
        if only_one and (count := sum(map(len, plans))) > 1:
            raise UsageError(
                f"that is {count} benchmarks, and bench() measures one", "use run(), or give size="
            )
        return plans

    if request.kernel:
        from cyclebench.api.kernel import record_in_kernel

        record_in_kernel(result, request, plan, progress)
    else:
        with open_runner(request, progress) as runner:
            plans = plan(find_targets(result, request, runner))
            add_profiles_to(record_into(result, runner, plans), plans, runner)


def raise_if_failed(result: Result) -> None:
    for benchmark in result.benchmarks:
        if benchmark.status == "failed":
            cause, _, detail = (benchmark.error or "").partition("\n")
            raise BenchmarkError(f"{benchmark.name} failed: {cause}", detail=detail)
