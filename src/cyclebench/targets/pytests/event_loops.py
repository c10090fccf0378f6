"""Runs awaitables on the event loop of the async test that is under way, to which its fixtures may be bound.

Sampling is synchronous, so it must be able to run that loop itself, for one batch at a time.
"""

import asyncio
import queue
import sys
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import pytest

T = TypeVar("T")
Steps = queue.Queue[Callable[[], object]]

# The steps of the run that `_run_trio_in_steps` has under way, if any.
_own_steps: list[Steps] = []


class NestedLoop:
    """Runs an asyncio loop from within one of its own tasks, which asyncio would refuse."""

    def __init__(self, loop: asyncio.BaseEventLoop) -> None:
        self._loop: Any = loop

    def run_until_complete(self, awaitable: Awaitable[T]) -> T:
        loop = self._loop
        of_outer_run = ("_thread_id", "_stopping", "_old_agen_hooks")
        outer = {name: value for name, value in vars(loop).items() if name in of_outer_run}
        ready = len(loop._ready)
        loop._thread_id, loop._stopping = None, False
        try:
            result: T = loop.run_until_complete(awaitable)
            return result
        finally:
            vars(loop).update(outer)
            # The outer run has counted the callbacks that it will take from the queue, and we have run them.
            while len(loop._ready) < ready:
                loop.call_soon(lambda: None)


class TrioLoop:
    """A trio run in guest mode, which hands us its steps one by one, and so can be left at rest between two."""

    def __init__(self, steps: Steps) -> None:
        self._steps = steps
        self._awaitables: list[Awaitable[object]] = []
        self._outcomes: list[Any] = []

    async def at_rest(self, work: Callable[[], T]) -> T:
        """Call `work` between two steps. Meanwhile this task awaits whatever `run_until_complete` is given."""
        __tracebackhide__ = True
        outcome, trio = sys.modules["outcome"], sys.modules["trio"]
        finished: list[Any] = []
        self._steps.put(lambda: finished.append(outcome.capture(work)))
        while not finished:
            await trio.lowlevel.cancel_shielded_checkpoint()
            if self._awaitables:
                self._outcomes.append(await outcome.acapture(self._awaitables.pop))
        result: T = finished[0].unwrap()
        return result

    def run_until_complete(self, awaitable: Awaitable[T]) -> T:
        self._awaitables.append(awaitable)
        while not self._outcomes:
            self._steps.get()()
        result: T = self._outcomes.pop().unwrap()
        return result


def running_loop() -> NestedLoop | TrioLoop | None:
    """None if there is none that we can run from here."""
    loop = asyncio._get_running_loop()
    if isinstance(loop, asyncio.BaseEventLoop):
        return NestedLoop(loop)
    if _own_steps:
        return TrioLoop(_own_steps[-1])
    # anyio's plugin runs trio in guest mode itself.
    anyio_runner = getattr(sys.modules.get("anyio.pytest_plugin"), "_current_runner", None)
    if hasattr(anyio_runner, "_call_queue"):
        return TrioLoop(anyio_runner._call_queue)  # type: ignore[union-attr]
    return None


def have_trio_run_in_steps(item: pytest.Item) -> None:
    """Give pytest-trio our function to run this test with, unless the project has chosen one of its own."""
    markers, trio = list(item.iter_markers("trio")), sys.modules.get("trio")
    if not markers or not trio or "pytest_trio.plugin" not in sys.modules:
        return
    if all(each.kwargs.get("run", trio.run) is trio.run for each in markers):
        item.add_marker(pytest.mark.trio(run=_run_trio_in_steps), append=False)


def _run_trio_in_steps(function: Callable[[], Awaitable[object]], **options: object) -> object:
    """Does what `trio.run` does."""
    __tracebackhide__ = True
    steps, outcomes = Steps(), list[Any]()
    sys.modules["trio"].lowlevel.start_guest_run(
        function, run_sync_soon_threadsafe=steps.put, done_callback=outcomes.append, **options
    )
    _own_steps.append(steps)
    try:
        while not outcomes:
            steps.get()()
    finally:
        _own_steps.pop()
    return outcomes[0].unwrap()
