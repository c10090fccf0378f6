"""What both ways of running a pytest suite share: the fixtures, and the tests that have only a marker."""

import asyncio
import contextlib
import inspect
from collections.abc import Generator, Iterator
from typing import Any

import pytest

from cyclebench.targets.pytests import stand_in
from cyclebench.targets.pytests.event_loops import have_trio_run_in_steps
from cyclebench.targets.pytests.fixture import FIXTURES, MARKERS, BenchmarkFixture, marker_of
from cyclebench.targets.pytests.marked import measured_whole

# Some suites ask whether a plugin of this name is there, and define a dummy fixture if not.
NAME = "benchmark"

_FIXTURE = pytest.StashKey[BenchmarkFixture]()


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
        fixture = request.node.stash[_FIXTURE] = self.new_fixture(request.node)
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
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, object, None]:
        """A test with only the marker is measured whole."""
        if is_benchmark(item):
            have_trio_run_in_steps(item)
        with contextlib.ExitStack() as stack:
            if marker_of(item) and not _uses_fixture(item):
                fixture = item.stash[_FIXTURE] = self.new_fixture(item)
                item.addfinalizer(fixture.finish)
                if not fixture.disabled:
                    stack.enter_context(measured_whole(item, fixture))
            yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True, specname="pytest_runtest_makereport")
    def pytest_fail_if_unmeasured(self, item: pytest.Item) -> Generator[None, Any, None]:
        """A benchmark that passed without our measuring it must not look like a success or a skip."""
        report = (yield).get_result()
        if report.when == "call" and report.passed and (reason := _why_unmeasured(item)):
            report.outcome, report.longrepr = "failed", f"cyclebench did not measure it: {reason}"
        if report.when == "teardown" and _FIXTURE in item.stash:
            del item.stash[_FIXTURE]  # It holds the test's parameters and samples.

    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> bool | None:
        """Runs an async benchmark that no plugin has taken, which pytest itself would refuse."""
        if not is_benchmark(pyfuncitem) or not inspect.iscoroutinefunction(pyfuncitem.obj):
            return None
        names = pyfuncitem._fixtureinfo.argnames
        asyncio.run(pyfuncitem.obj(**{name: pyfuncitem.funcargs[name] for name in names}))
        return True


def _why_unmeasured(item: pytest.Item) -> str | None:
    """None if we measured the test, or if it is no fault that we did not."""
    fixture = item.stash.get(_FIXTURE, None)
    if fixture is None:
        if set(FIXTURES).isdisjoint(getattr(item, "fixturenames", ())):
            return None
        return "another `benchmark` fixture hides ours; define that one only when no plugin provides it"
    if fixture.disabled or fixture.is_used or _uses_fixture(item):
        return None
    return "a plugin runs this test in a way of its own; call the `benchmark` fixture in it"
