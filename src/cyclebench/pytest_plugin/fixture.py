"""The `benchmark` fixture, with pytest-benchmark's interface."""

import contextlib
import gc
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import pytest

from cyclebench.api.benchmarks import raise_if_failed
from cyclebench.api.jobs import settings_from
from cyclebench.model import Benchmark, Result
from cyclebench.pytest_plugin import stand_in
from cyclebench.pytest_plugin.measuring import default_options, measured_by, untraced
from cyclebench.pytest_plugin.stats import Stats
from cyclebench.runners.pedantic import PedanticRunner
from cyclebench.runners.process import ProcessRunner
from cyclebench.runners.runner import record_into
from cyclebench.sampling.plan import DEFAULT_TIMEOUT_S, MAX_SECONDS, Settings, Task
from cyclebench.sampling.processes import now_s
from cyclebench.targets.bodies import Provider
from cyclebench.targets.bodies.live import LiveCallable
from cyclebench.targets.bodies.rounds import PedanticRounds, Rounds
from cyclebench.targets.target import Target
from cyclebench.text import clean_text

T = TypeVar("T")

GROUPINGS = ("group", "name", "fullname", "func", "fullfunc", "param")
MAX_DEPTH, MAX_PARAM_LENGTH = 20, 200


class FixtureAlreadyUsed(Exception):
    """A test has one benchmark, since the test's id is the benchmark's."""


class BenchmarkFixture:
    def __init__(self, node: pytest.Item) -> None:
        marker, callspec = node.get_closest_marker("benchmark"), getattr(node, "callspec", None)
        if marker and marker.args:
            raise ValueError("the benchmark marker takes only keywords, as in benchmark(group='parse')")
        marked = marker.kwargs if marker else {}
        self.name, self.fullname = node.name, node.nodeid
        self.param: str | None = callspec.id if callspec else None
        self.params: dict[str, object] | None = callspec.params if callspec else None
        self.group: object = marked.get("group")
        self.extra_info: dict[str, object] = {}
        self.disabled = stand_in.typed(node.config, "disable") and not stand_in.option(node.config, "enable")
        self.stats: Stats | None = None
        self._node = node
        self._without_gc = marked.get("disable_gc", stand_in.option(node.config, "disable-gc"))
        self._used = False
        self._benchmark: Benchmark | None = None
        self._cleanup = contextlib.ExitStack()

    @property
    def enabled(self) -> bool:
        return not self.disabled

    def __call__(self, function_to_benchmark: Callable[..., T], *args: Any, **kwargs: Any) -> T:
        """Call it once here, for its result and its exceptions, and then measure it in copies of this process."""
        __tracebackhide__ = True
        self._use()
        start_s = now_s()
        value = function_to_benchmark(*args, **kwargs)
        if self.disabled:
            return value
        timeout_s = min(DEFAULT_TIMEOUT_S + 10 * (now_s() - start_s), MAX_SECONDS)
        provider = LiveCallable(function_to_benchmark, {"args": args, "kwargs": kwargs})
        raise_if_failed(self._measure(provider, ProcessRunner(self._settings(timeout_s))))
        return value

    def pedantic(
        self,
        target: Callable[..., T],
        args: Sequence[object] = (),
        kwargs: Mapping[str, object] | None = None,
        setup: Callable[[], Any] | None = None,
        teardown: Callable[..., object] | None = None,
        rounds: int = 1,
        warmup_rounds: int = 0,
        iterations: int = 1,
    ) -> Any:
        """Make exactly the calls that are asked for, in this process."""
        __tracebackhide__ = True
        self._use()
        counts = (("iterations", iterations, 1), ("rounds", rounds, 1), ("warmup_rounds", warmup_rounds, 0))
        for name, count, least in counts:
            if not isinstance(count, int) or count < least:
                raise ValueError(f"{name} is {count!r}; give a whole number from {least} up")
        if setup and iterations > 1:
            raise ValueError("setup prepares one call, so it needs iterations=1")
        calls = Rounds(target, tuple(args), dict(kwargs or {}), setup, teardown, iterations)
        if self.disabled:
            return calls.call_untimed()
        self._measure(
            PedanticRounds(calls),
            PedanticRunner(self._settings(DEFAULT_TIMEOUT_S), iterations, warmup_rounds, rounds),
        )
        # A loop that kept each result would time that too.
        return calls.call_untimed() if iterations > 1 else calls.results[0]

    def weave(self, target: object, **options: Any) -> None:
        """Measure the next call of `target`, wherever it is made. Needs aspectlib."""
        aspectlib = __import__("aspectlib")

        def measured(function: Callable[..., object]) -> Callable[..., object]:
            return lambda *args, **kwargs: self(function, *args, **kwargs)

        self._cleanup.callback(aspectlib.weave(target, measured, **options).rollback)

    patch = weave

    def _use(self) -> None:
        if self._used:
            raise FixtureAlreadyUsed("the benchmark fixture works once in a test; parametrize the test")
        self._used = True

    def _settings(self, timeout_s: float) -> Settings:
        return settings_from({**default_options(self._node.config), "timeout": timeout_s})

    def _measure(self, provider: Provider, runner: ProcessRunner) -> Result:
        __tracebackhide__ = True
        result, target = Result(), Target(clean_text(self.fullname), clean_text(self.name), provider)
        with contextlib.ExitStack() as stack, untraced(), runner:
            if self._without_gc and gc.isenabled():
                gc.disable()
                stack.callback(gc.enable)
            record_into(result, runner, [[Task([target], None)]])
        benchmark = self._benchmark = result.benchmarks[0]
        self.stats = Stats(benchmark) if benchmark.ns else None
        measured_by(self._node).benchmarks.append(benchmark)
        return result

    def finish(self) -> None:
        """A test may set the group and `extra_info` after its benchmark has run."""
        self._cleanup.close()
        if self._benchmark is None:
            return
        groupings = (stand_in.option(self._node.config, "group-by") or "group").split(",")
        self._benchmark.group = clean_text(" ".join(filter(None, map(self._group_by, groupings)))) or None
        if self.params:
            self._benchmark.info["params"] = {name: _brief(value) for name, value in self.params.items()}
        if self.extra_info:
            self._benchmark.info["extra_info"] = _as_json(self.extra_info)

    def _group_by(self, grouping: str) -> str | None:
        if grouping.startswith("param:"):
            name, params = grouping.removeprefix("param:"), self.params or {}
            return f"{name}={_brief(params[name])}" if name in params else None
        return {
            "group": None if self.group is None else str(self.group),
            "name": self.name,
            "fullname": self.fullname,
            "func": self.name.partition("[")[0],
            "fullfunc": self.fullname.partition("[")[0],
            "param": self.param,
        }[grouping]


def _as_json(value: object, depth: int = 0) -> object:
    """`value` as strict JSON can hold it, with text for whatever it cannot."""
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int) and abs(value) < 1 << 63:
        return int(value)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, Mapping) and depth < MAX_DEPTH:
        return {clean_text(str(key)): _as_json(each, depth + 1) for key, each in value.items()}
    if isinstance(value, list | tuple) and depth < MAX_DEPTH:
        return [_as_json(each, depth + 1) for each in value]
    if hasattr(value, "tolist") and not isinstance(value, type) and depth < MAX_DEPTH:  # numpy
        return _as_json(value.tolist(), depth + 1)
    return clean_text(str(value))


def _brief(param: object) -> object:
    """A parameter may be a whole input, which does not belong in the result."""
    if isinstance(param, str):
        return clean_text(param[:MAX_PARAM_LENGTH])
    if param is None or isinstance(param, float) or (isinstance(param, int) and abs(param) < 1 << 63):
        return _as_json(param)
    return clean_text(str(getattr(param, "__name__", f"<{type(param).__name__}>")))
