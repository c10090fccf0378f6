"""Measuring the cost of a call: `run` and `bench`."""

from collections.abc import Iterable
from typing import Unpack

from cyclebench.api.keywords import Options, TargetLike, new_request, public
from cyclebench.api.pipeline import carry_out, result_for
from cyclebench.errors import BenchmarkError
from cyclebench.model import Benchmark, Result


def run(
    *targets: TargetLike,
    sizes: Iterable[int] | str | None = None,
    label: str | None = None,
    **options: Unpack[Options],
) -> Result:
    """Measure each target, at each size. One that fails is in the result, with the status `failed`.

    A target is a callable, or text as on the command line: "hash.c", "hash.c:sha256", "benchmarks/", "rng".
    """
    request = new_request("run", targets, sizes=sizes, label=label, **public(options))
    result = result_for(request)
    carry_out(result, request)
    return result


def bench(target: TargetLike, /, *, size: int | None = None, **options: Unpack[Options]) -> Benchmark:
    """Measure one target at one size. Raises CyclebenchError if it fails.

    A callable gets the value of `setup()`, then `args` and `kwargs`. With `fresh`, each call gets its own value.
    """
    result = Result()
    carry_out(result, new_request("run", [target], sizes=size, **public(options)), only_one=True)
    raise_if_failed(result)
    return result.benchmarks[0]


def raise_if_failed(result: Result) -> None:
    for benchmark in result.benchmarks:
        if benchmark.status == "failed":
            cause, _, detail = (benchmark.error or "").partition("\n")
            raise BenchmarkError(f"{benchmark.name} failed: {cause}", detail=detail)
