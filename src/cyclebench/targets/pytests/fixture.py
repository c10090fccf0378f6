"""The `benchmark` fixture, with the interface of pytest-benchmark's and of CodSpeed's."""

import contextlib
import functools
import gc
import inspect
import math
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar, cast

import pytest

from cyclebench import _core
from cyclebench.targets.bodies.loops import Loops
from cyclebench.targets.bodies.rounds import Rounds
from cyclebench.targets.pytests import stand_in
from cyclebench.targets.pytests.event_loops import TrioLoop, running_loop
from cyclebench.targets.pytests.stats import Metadata

T = TypeVar("T")

MARKERS = FIXTURES = ("benchmark", "codspeed_benchmark")
GROUPINGS = ("group", "name", "fullname", "func", "fullfunc", "param")
MAX_DEPTH, MAX_PARAM_LENGTH = 20, 200


class FixtureAlreadyUsed(Exception):
    """A test has one benchmark, since the test's id is the benchmark's."""


class Timed(NamedTuple):
    result: Any
    """For the test."""
    seconds: Sequence[float]
    """For a call, in each of some samples."""
    iterations: int = 1


def marker_of(node: pytest.Item) -> pytest.Mark | None:
    return next(filter(None, map(node.get_closest_marker, MARKERS)), None)


def call_once(function: Callable[..., object], settings: Mapping[str, Any]) -> object:
    """Return one call's result. If that is awaitable, the test awaits it, unless the settings say `is_awaited`."""
    __tracebackhide__ = True
    result = function(*settings.get("args", ()), **settings.get("kwargs", {}))
    if not settings.get("is_awaited"):
        return result
    with contextlib.closing(Loops(settings["event_loop"])) as loops:
        return loops.wait(result)


@contextlib.contextmanager
def untraced() -> Iterator[None]:
    """A coverage tool or a profiler would be measured along with the code."""
    tracer, profiler = sys.gettrace(), sys.getprofile()
    if getattr(tracer, "__func__", None) is not _core.trace_call:  # Ours runs only where nothing is timed.
        sys.settrace(None)
    # cProfile's hook is no callable, and could not be put back.
    if callable(profiler):
        sys.setprofile(None)
    try:
        yield
    finally:
        sys.settrace(tracer)
        if callable(profiler):
            sys.setprofile(profiler)


class BenchmarkFixture:
    """A subclass says how the calls are measured."""

    has_error = skipped = False

    def __init__(self, node: pytest.Item) -> None:
        marker, callspec = marker_of(node), getattr(node, "callspec", None)
        if marker and marker.args:
            raise ValueError("the benchmark marker takes only keywords, as in benchmark(group='parse')")
        self.options = dict(marker.kwargs) if marker else {}
        self.name, self.fullname = node.name, node.nodeid
        self.param: str | None = callspec.id if callspec else None
        self.params: dict[str, object] | None = callspec.params if callspec else None
        self.group: object = self.options.get("group")
        self.extra_info: dict[str, object] = {}
        self.disabled = False
        self._node = node
        self._without_gc = self.options.get("disable_gc", stand_in.option(node.config, "disable-gc"))
        self.is_used = False
        self._timed: Timed | None = None
        self._cleanup = contextlib.ExitStack()

    def _time_calls(self, function: Callable[..., object], settings: dict[str, Any]) -> Timed:
        """`settings` are those of a `LiveCallable`."""
        raise NotImplementedError

    def _time_rounds(self, rounds: Rounds) -> Timed:
        raise NotImplementedError

    @property
    def stats(self) -> Metadata | None:
        return self._stats if self._timed and self._timed.seconds else None

    @functools.cached_property
    def _stats(self) -> Metadata:
        assert self._timed
        return Metadata(self, self._timed.seconds, self._timed.iterations)

    @property
    def enabled(self) -> bool:
        return not self.disabled

    def __call__(self, function_to_benchmark: Callable[..., T], *args: Any, **kwargs: Any) -> T:
        __tracebackhide__ = True
        loop = running_loop()
        settings: dict[str, Any] = {"args": args, "kwargs": kwargs, "event_loop": loop}
        result: Any
        if not isinstance(loop, TrioLoop):
            result = self.measure(function_to_benchmark, settings)
        elif inspect.iscoroutinefunction(function_to_benchmark):
            # trio cannot be run from within one of its tasks, so the measurement waits for the test's `await`.
            settings["is_awaited"] = True
            result = loop.at_rest(lambda: self.measure(function_to_benchmark, settings))
        else:
            result = self.measure(function_to_benchmark, settings | {"event_loop": None})
        return cast(T, result)

    def measure(self, function: Callable[..., object], settings: dict[str, Any]) -> Any:
        __tracebackhide__ = True
        self._use()
        if self.disabled:
            return call_once(function, settings)
        return self._take(lambda: self._time_calls(function, settings))

    def pedantic(
        self,
        target: Callable[..., T],
        args: Sequence[object] = (),
        kwargs: Mapping[str, object] | None = None,
        setup: Callable[..., Any] | None = None,
        teardown: Callable[..., object] | None = None,
        rounds: int = 1,
        warmup_rounds: int = 0,
        iterations: int = 1,
    ) -> Any:
        """Make exactly the calls that are asked for."""
        __tracebackhide__ = True
        self._use()
        counts = (("iterations", iterations, 1), ("rounds", rounds, 1), ("warmup_rounds", warmup_rounds, 0))
        for name, count, least in counts:
            if not isinstance(count, int) or count < least:
                raise ValueError(f"{name} is {count!r}; give a whole number from {least} up")
        if setup and iterations > 1:
            raise ValueError("setup prepares one call, so it needs iterations=1")
        kwargs = dict(kwargs or {})
        if setup and self._setup_takes_arguments(setup, args, kwargs):
            setup = functools.partial(setup, *args, **kwargs)
        calls = Rounds(target, tuple(args), kwargs, setup, teardown, (iterations, warmup_rounds, rounds))
        return calls.call_untimed() if self.disabled else self._take(lambda: self._time_rounds(calls))

    def _setup_takes_arguments(
        self, setup: Callable[..., object], args: Sequence[object], kwargs: Mapping[str, object]
    ) -> bool:
        """CodSpeed passes the target's arguments to `setup`, and pytest-benchmark passes none."""
        if not _accepts(setup, args, kwargs):
            return False
        if not _accepts(setup, (), {}):
            return True
        names_codspeed = "codspeed_benchmark" in getattr(self._node, "fixturenames", ())
        return names_codspeed or bool(self._node.config.getoption("codspeed", False))

    def weave(self, target: object, **options: Any) -> None:
        """Measure the next call of `target`, wherever it is made. Needs aspectlib."""
        aspectlib = __import__("aspectlib")

        def measured(function: Callable[..., object]) -> Callable[..., object]:
            return lambda *args, **kwargs: self(function, *args, **kwargs)

        self._cleanup.callback(aspectlib.weave(target, measured, **options).rollback)

    patch = weave

    def _use(self) -> None:
        if self.is_used:
            raise FixtureAlreadyUsed("the benchmark fixture works once in a test; parametrize the test")
        self.is_used = True

    def _take(self, measure: Callable[[], Timed]) -> Any:
        __tracebackhide__ = True
        with contextlib.ExitStack() as stack:
            if self._without_gc and gc.isenabled():
                gc.disable()
                stack.callback(gc.enable)
            timed = measure()
        self._timed = timed._replace(result=None)
        return timed.result

    def finish(self) -> None:
        self._cleanup.close()

    def describe(self) -> tuple[str | None, dict[str, object]]:
        """The benchmark's group and its `info`. A test may set them after its benchmark has run."""
        groupings = (stand_in.option(self._node.config, "group-by") or "group").split(",")
        info: dict[str, object] = {}
        if self.params:
            info["params"] = {name: _brief(value) for name, value in self.params.items()}
        if self.extra_info:
            info["extra_info"] = _as_json(self.extra_info)
        return " ".join(filter(None, map(self._group_by, groupings))) or None, info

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
        }.get(grouping)


def _accepts(function: Callable[..., object], args: Sequence[object], kwargs: Mapping[str, object]) -> bool:
    try:
        inspect.signature(function).bind(*args, **kwargs)
    except (TypeError, ValueError):  # The second is for a built-in function with no signature.
        return False
    return True


def _as_json(value: object, depth: int = 0) -> object:
    """`value` as strict JSON can hold it, with text for whatever it cannot."""
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int) and abs(value) < 1 << 63:
        return int(value)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, Mapping) and depth < MAX_DEPTH:
        return {str(key): _as_json(each, depth + 1) for key, each in value.items()}
    if isinstance(value, list | tuple) and depth < MAX_DEPTH:
        return [_as_json(each, depth + 1) for each in value]
    if hasattr(value, "tolist") and not isinstance(value, type) and depth < MAX_DEPTH:  # numpy
        return _as_json(value.tolist(), depth + 1)
    return str(value)


def _brief(param: object) -> object:
    """A parameter may be a whole input, which does not belong in the result."""
    if isinstance(param, str):
        return param[:MAX_PARAM_LENGTH]
    if param is None or isinstance(param, float) or (isinstance(param, int) and abs(param) < 1 << 63):
        return _as_json(param)
    return str(getattr(param, "__name__", f"<{type(param).__name__}>"))
