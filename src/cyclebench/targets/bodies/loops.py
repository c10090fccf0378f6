"""Python loops with a statement inlined, as generators, so that their local variables outlive a batch."""

from __future__ import annotations

from itertools import repeat

from cyclebench import _core

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from types import CodeType
    from typing import Any

# The last input is let go, or it would be freed within the next batch.
_LOOP = """\
def _cb_loop({parameters}):
    while True:
        for _cb_input in (yield):
            {statement}
        _cb_input = None
"""

# It times itself, so that starting and stopping the event loop stays outside the sample.
_ASYNC_LOOP = """\
async def _cb_loop({parameters}):
    _cb_ticks = None
    while True:
        _cb_inputs = yield _cb_ticks
        _cb_ticks = _cb_now()
        for _cb_input in _cb_inputs:
            {statement}
        _cb_ticks = _cb_now() - _cb_ticks
        _cb_input = None
"""


def loop_source(statement: str, is_async: bool, names: Iterable[str] = ()) -> str:
    """Source that defines the loop. `names` are further parameters."""
    template = _ASYNC_LOOP if is_async else _LOOP
    return template.format(statement=statement, parameters=", ".join(["_cb_now", *names]))


def repeated(calls: int) -> Iterable[None]:
    return repeat(None, calls)


class Loops:
    """Starts the loops of one target. Those that await share one event loop."""

    def __init__(self, event_loop: Any = None) -> None:
        """An `event_loop` is a test's own, and is left open. Only its `run_until_complete` is used."""
        self._event_loop, self._is_borrowed = event_loop, event_loop is not None

    def start(self, code: CodeType, namespace: dict[str, Any], *values: object) -> Callable[[Any], object]:
        """A function that runs the loop in `code` over the iterator that it is given."""
        defined: dict[str, Any] = {}
        exec(code, namespace, defined)
        generator = defined["_cb_loop"](_core.ticks_fenced, *values)
        if hasattr(generator, "asend"):
            self.wait(generator.asend(None))
            return lambda inputs: self.wait(generator.asend(inputs))
        next(generator)
        send: Callable[[Any], object] = generator.send
        return send

    def of(
        self, statement: str, is_async: bool, values: dict[str, object] | None = None
    ) -> Callable[[Any], object]:
        """A loop over one line of our own, in which `values` are local variables."""
        code = compile(loop_source(statement, is_async, values or ()), "<cyclebench>", "exec")
        return self.start(code, {}, *(values or {}).values())

    def wait(self, awaitable: Any) -> Any:
        """Run the event loop until `awaitable` is done."""
        import asyncio

        if self._event_loop is None:
            self._event_loop = asyncio.new_event_loop()
        # In a notebook, the caller's own loop is running, but is blocked in this call.
        outer = asyncio._get_running_loop()
        task = outer and asyncio.current_task(outer)
        if outer and task:  # From Python 3.14, a thread has one current task, whatever its loop.
            asyncio._leave_task(outer, task)
        asyncio._set_running_loop(None)
        try:
            return self._event_loop.run_until_complete(awaitable)
        finally:
            asyncio._set_running_loop(outer)
            if outer and task:
                asyncio._enter_task(outer, task)

    def close(self) -> None:
        if self._event_loop is None or self._is_borrowed:
            return
        import asyncio

        for task in asyncio.all_tasks(self._event_loop):
            task.cancel()
        self.wait(self._event_loop.shutdown_asyncgens())
        self._event_loop.close()
