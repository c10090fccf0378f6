"""Measures a test that has only the `benchmark` marker, by standing in for its function while pytest runs it."""

import asyncio
import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any

import pytest

from cyclebench.targets.pytests.event_loops import TrioLoop, running_loop
from cyclebench.targets.pytests.fixture import BenchmarkFixture


@contextlib.contextmanager
def measured_whole(item: pytest.Item, fixture: BenchmarkFixture) -> Iterator[None]:
    """Within this, `item.runtest()` measures the test."""
    run_test = item.runtest
    with pytest.MonkeyPatch.context() as patch:
        if not isinstance(item, pytest.Function):  # A doctest, for example, has no function.
            patch.setattr(item, "runtest", lambda: fixture.measure(run_test, {}))
            yield
            return
        afterwards: list[Callable[[], object]] = []

        def run_test_and_rest() -> None:
            __tracebackhide__ = True
            run_test()
            for step in afterwards:
                step()

        if inspect.iscoroutinefunction(item.obj):
            stand_in = _async_stand_in(item.obj, fixture, afterwards)
        else:
            stand_in = _stand_in(item.obj, fixture)
        patch.setattr(item, "runtest", run_test_and_rest)
        if test_case := getattr(item, "_testcase", None):
            # unittest looks the method up by name, and under pytest-django nothing else puts ours there.
            patch.setitem(vars(test_case), item.name, stand_in)
        patch.setattr(item, "obj", stand_in)
        yield


def _stand_in(test: Callable[..., object], fixture: BenchmarkFixture) -> Callable[..., object]:
    @functools.wraps(test)
    def measure(*args: object, **kwargs: object) -> None:
        __tracebackhide__ = True
        fixture.measure(test, {"args": args, "kwargs": kwargs})

    return measure


def _async_stand_in(
    test: Callable[..., object], fixture: BenchmarkFixture, afterwards: list[Callable[[], object]]
) -> Callable[..., object]:
    """The test's own plugin awaits this, so the test is measured in that plugin's loop, beside its fixtures."""

    @functools.wraps(test)
    async def measure(*args: object, **kwargs: object) -> None:
        __tracebackhide__ = True

        def measure_in(loop: Any) -> None:
            __tracebackhide__ = True
            fixture.measure(test, {"args": args, "kwargs": kwargs, "event_loop": loop, "is_awaited": True})

        loop = running_loop()
        if isinstance(loop, TrioLoop):
            await loop.at_rest(lambda: measure_in(loop))
        elif loop:
            measure_in(loop)
        elif other := asyncio._get_running_loop():
            # A loop such as uvloop's cannot be run from within itself, so we wait until its plugin has left it.
            afterwards.append(lambda: measure_in(None if other.is_closed() else other))
        else:
            pytest.fail(
                "cyclebench cannot time this test in its event loop; use asyncio, anyio or trio.run",
                pytrace=False,
            )

    return measure
