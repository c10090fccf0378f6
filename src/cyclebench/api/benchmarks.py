"""Measuring the cost of a call: `run` and `bench`."""

from collections.abc import Iterable, Sequence
from typing import Unpack

from cyclebench.api.document import new_result
from cyclebench.api.jobs import (
    Job,
    Named,
    Options,
    find_targets,
    new_job,
    note_sizes,
    open_runner,
    settings_from,
)
from cyclebench.api.profiles import add_profiles_to
from cyclebench.errors import BenchmarkError, UsageError
from cyclebench.model import Benchmark, Result, notices
from cyclebench.runners.runner import record_into
from cyclebench.sampling.plan import Plan, plan_runs
from cyclebench.suites import suite_events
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
    job = new_job(targets, options, sizes)
    result = result_for(job, label)
    run_into(result, job)
    return result


def bench(target: Named, /, *, size: int | None = None, **options: Unpack[Options]) -> Benchmark:
    """Measure one target at one size. Raises CyclebenchError if it fails.

    A callable gets the value of `setup()`, then `args` and `kwargs`. With `fresh`, each call gets its own value.
    """
    result = Result()
    run_into(result, new_job([target], options, size), only_one=True)
    raise_if_failed(result)
    return result.benchmarks[0]


def result_for(job: Job, label: str | None) -> Result:
    settings = settings_from(job.options)
    result = new_result(label, settings.seed, list(settings.cpus))
    result.notices += [notices.BUDGET_UNUSED] if job.options.get("simulate") and settings.budget_s else []
    if settings.profile and job.options.get("kernel"):
        result.notices.append(notices.no_profile("a kernel module runs with interrupts off"))
    return result


def run_into(result: Result, job: Job, only_one: bool = False) -> None:
    """What was finished is in `result` even if this raises."""

    def plan(targets: Sequence[Target]) -> list[Plan]:
        note_sizes(result, targets, job.target_options)
        plans = plan_runs(targets, job.target_options.sizes)
        if only_one and (count := sum(map(len, plans))) > 1:
            raise UsageError(
                f"that is {count} benchmarks, and bench() measures one", "use run(), or give size="
            )
        return plans

    if job.options.get("kernel"):
        from cyclebench.api.kernel import record_in_kernel

        record_in_kernel(result, job, plan)
    else:
        with open_runner(job, () if job.options.get("simulate") else suite_events(job.named)) as runner:
            plans = plan(find_targets(result, job, runner))
            add_profiles_to(record_into(result, runner, plans), plans, runner)


def raise_if_failed(result: Result) -> None:
    for benchmark in result.benchmarks:
        if benchmark.status == "failed":
            cause, _, detail = (benchmark.error or "").partition("\n")
            raise BenchmarkError(f"{benchmark.name} failed: {cause}", detail=detail)
