"""What both ways of running a pytest suite share: the fixtures, and the tests that have only a marker."""

import asyncio
import functools
import inspect
from collections.abc import Callable, Generator, Iterator
from typing import Any

import pytest

from cyclebench.targets.pytests import stand_in
from cyclebench.targets.pytests.fixture import FIXTURES, MARKERS, BenchmarkFixture, marker_of

# Some suites ask whether a plugin of this name is there, and define a dummy fixture if not.
NAME = "benchmark"


def _uses_fixture(item: pytest.Item) -> bool:
    code = getattr(getattr(item, "function", None), "__code__", None)
    asked_for = code.co_consts if code and "getfixturevalue" in code.co_names else ()
    return any(name in FIXTURES for name in (*getattr(item, "fixturenames", ()), *asked_for))


def is_benchmark(item: pytest.Item) -> bool:
    return _uses_fixture(item) or marker_of(item) is not None


class Fixtures:
    def new_fixture(self, node: pytest.Item) -> BenchmarkFixture:
        raise NotImplementedError

    def replace_originals(self, config: pytest.Config) -> None:
        manager = config.pluginmanager
        stand_in.unregister(config)
        manager.register(
            self, "cyclebench-run" if manager.is_blocked(NAME) or manager.has_plugin(NAME) else NAME
        )

    def pytest_configure(self, config: pytest.Config) -> None:
        for name in MARKERS:
            config.addinivalue_line(
                "markers", f"{name}(group=None, disable_gc=False): a benchmark's settings."
            )

    @pytest.fixture
    def benchmark(self, request: pytest.FixtureRequest) -> Iterator[BenchmarkFixture]:
        """Measures a call: `benchmark(function, *args, **kwargs)` or `benchmark.pedantic(...)`."""
        fixture = self.new_fixture(request.node)
        yield fixture
        fixture.finish()

    @pytest.fixture
    def codspeed_benchmark(self, benchmark: BenchmarkFixture) -> BenchmarkFixture:
        """CodSpeed's name for `benchmark`."""
        return benchmark

    @pytest.fixture
    def benchmark_weave(self, benchmark: BenchmarkFixture) -> Any:
        """`benchmark.weave`."""
        return benchmark.weave

    # pytest 7 may come with a pluggy older than 1.1, which has only this form of wrapper.
    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_call(self, item: Any) -> Generator[None, object, None]:
        """A test with only the marker is measured whole."""
        if _uses_fixture(item) or not marker_of(item) or not isinstance(item, pytest.Function):
            yield
            return
        fixture, test, run_test = self.new_fixture(item), item.obj, item.runtest
        item.addfinalizer(fixture.finish)
        if fixture.disabled:
            yield
            return
        settings: dict[str, Any] = {}
        is_async = inspect.iscoroutinefunction(test)
        # An IsolatedAsyncioTestCase calls a plain function while its loop is at rest.
        has_own_loop = is_async and hasattr(item.instance, "_asyncioRunner")

        @functools.wraps(test)
        def measure(*args: object, **kwargs: object) -> None:
            __tracebackhide__ = True
            own_loop = {"event_loop": item.instance._asyncioRunner.get_loop()} if has_own_loop else {}
            fixture.measure(test, {"args": args, "kwargs": kwargs, **own_loop})

        @functools.wraps(test)
        async def note_loop(*args: object, **kwargs: object) -> None:
            """The loop cannot be run from within itself, so it is borrowed once its plugin has left it."""
            settings.update(args=args, kwargs=kwargs, event_loop=asyncio._get_running_loop())

        def run_and_measure() -> None:
            __tracebackhide__ = True
            run_test()
            item.obj = test
            if settings:
                _measure_async(fixture, test, settings, run_test)

        item.obj = note_loop if is_async and not has_own_loop else measure
        item.runtest = run_and_measure  # type: ignore[method-assign]
        yield
        item.obj, item.runtest = test, run_test  # type: ignore[method-assign]

    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> bool | None:
        """Runs an async benchmark that no plugin has taken, which pytest itself would refuse."""
        if not is_benchmark(pyfuncitem) or not inspect.iscoroutinefunction(pyfuncitem.obj):
            return None
        names = pyfuncitem._fixtureinfo.argnames
        asyncio.run(pyfuncitem.obj(**{name: pyfuncitem.funcargs[name] for name in names}))
        return True


def _measure_async(
    fixture: BenchmarkFixture,
    test: Callable[..., Any],
    settings: dict[str, Any],
    run_test: Callable[[], None],
) -> None:
    __tracebackhide__ = True
    if settings["event_loop"] is None:  # It is not asyncio's, so only its plugin can run it.
        fixture.measure(run_test, {})
    else:
        settings["event_loop"] = None if settings["event_loop"].is_closed() else settings["event_loop"]
        fixture.measure(test, settings)
