"""What one test has measured, and the `cyclebench` fixture."""

from typing import Any, Unpack

import pytest
from msgspec.structs import replace

from cyclebench.api.benchmarks import bench, raise_if_failed
from cyclebench.api.comparisons import compare_all
from cyclebench.api.keywords import Options, TargetLike
from cyclebench.errors import UsageError
from cyclebench.model import Benchmark, Comparison, Result
from cyclebench.model.comparison import DEFAULT_THRESHOLD
from cyclebench.targets.pytests.fixture import untraced
from cyclebench.units import parse_seconds

MEASURED = pytest.StashKey[Result]()


def measured_by(node: pytest.Item) -> Result:
    return node.stash.setdefault(MEASURED, Result())


def default_options(config: pytest.Config) -> Options:
    budget, events = config.getoption("cyclebench_budget"), config.getoption("cyclebench_events")
    return {"budget": None if budget is None else parse_seconds(budget), "events": events or ()}


class Cyclebench:
    """The `cyclebench` fixture."""

    def __init__(self, node: pytest.Item) -> None:
        self._node = node

    def bench(
        self, target: TargetLike, /, *, size: int | None = None, **options: Unpack[Options]
    ) -> Benchmark:
        """As `cyclebench.bench`."""
        __tracebackhide__ = True
        with untraced():
            benchmark = bench(target, size=size, **self._with_defaults(options))
        self._keep(benchmark)
        return benchmark

    def compare(
        self,
        baseline: TargetLike,
        candidate: TargetLike,
        /,
        *,
        size: int | None = None,
        metric: str | None = None,
        threshold: float | str = DEFAULT_THRESHOLD,
        **options: Unpack[Options],
    ) -> Comparison:
        """As `cyclebench.compare`."""
        __tracebackhide__ = True
        with untraced():
            result = compare_all(
                baseline,
                candidate,
                sizes=None if size is None else [size],
                metric=metric,
                threshold=threshold,
                **self._with_defaults(options),
            )
        raise_if_failed(result)
        if len(result.comparisons) != 1:
            raise UsageError(
                "compare() takes two targets at one size", "name one function each, or give size="
            )
        old, new = map(self._keep, result.benchmarks)
        measured_by(self._node).comparisons.append(
            replace(
                result.comparisons[0],
                baseline=old.id,
                candidate=new.id,
                baseline_name=old.name,
                candidate_name=new.name,
            )
        )
        return result.comparisons[0]

    def _with_defaults(self, options: Options) -> dict[str, Any]:
        return {**default_options(self._node.config), **options}

    def _keep(self, benchmark: Benchmark) -> Benchmark:
        """Under the test's name, since two tests may measure one function with different inputs."""
        kept = measured_by(self._node).benchmarks
        taken = {(each.id, each.size) for each in kept}
        nodeid, name, number = self._node.nodeid, benchmark.name, 1
        while (f"{nodeid}:{name}", benchmark.size) in taken:
            number += 1
            name = f"{benchmark.name}#{number}"
        kept.append(replace(benchmark, id=f"{nodeid}:{name}", name=f"{self._node.name}:{name}"))
        return kept[-1]
