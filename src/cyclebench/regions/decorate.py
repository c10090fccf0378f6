"""Puts a region around each kind of function.

A coroutine or generator function gets a wrapper of the same kind, because frameworks look at that to decide
how to call it.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import sys
import types
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any

from cyclebench._core import RegionBlock, RegionFunction, RegionSpan
from cyclebench.errors import UsageError

Function = Callable[..., Any]


def decorate(block: RegionBlock, function: object) -> object:
    if isinstance(function, staticmethod | classmethod):
        return type(function)(_wrap(block, function.__func__))
    if isinstance(function, property) and function.fget:
        return function.getter(_wrap(block, function.fget))
    if isinstance(function, type):
        raise UsageError(f"a region cannot decorate the class {function.__name__}", "decorate its methods")
    if not callable(function):
        raise UsageError(
            f"a region cannot decorate {type(function).__name__!r} objects", "give it a function"
        )
    return _wrap(block, function)


def _wrap(block: RegionBlock, function: Function) -> Function:
    kind = _CONTEXT_MANAGERS.get(getattr(function, "__code__", None)) or _kind_of(function)
    if kind is None and (_kind_of(inspect.unwrap(function)) or _kind_of(type(function).__call__)):
        kind = _unknown
    return functools.update_wrapper((kind or RegionFunction)(block, function), function)


def _kind_of(function: Function) -> Callable[[RegionBlock, Function], Function] | None:
    if inspect.iscoroutinefunction(function):
        # A plain function can be marked as one, and may then return any awaitable.
        code = getattr(function, "__code__", None)
        return _unknown if code and not code.co_flags & inspect.CO_COROUTINE else _coroutine
    if inspect.isasyncgenfunction(function):
        return _async_generator
    return _generator if inspect.isgeneratorfunction(function) else None


def _coroutine(block: RegionBlock, function: Function) -> Function:
    async def wrapper(*args: Any, **kwargs: Any) -> Any:
        coroutine = function(*args, **kwargs)
        span = RegionSpan(block)
        try:
            return await span.awaiting(coroutine)
        finally:
            span.finish()

    return wrapper


def _generator(block: RegionBlock, function: Function) -> Function:
    def wrapper(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        generator = function(*args, **kwargs)
        span = RegionSpan(block)
        try:
            return (yield from span.yielding(generator))
        finally:
            span.finish()

    code = getattr(function, "__code__", None)
    return types.coroutine(wrapper) if code and code.co_flags & inspect.CO_ITERABLE_COROUTINE else wrapper


def _async_generator(block: RegionBlock, function: Function, begun: RegionSpan | None = None) -> Function:
    async def wrapper(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        generator = function(*args, **kwargs)
        span = begun or RegionSpan(block)
        try:
            step = _first_step(generator)
            while True:
                try:
                    item = await span.awaiting(step)
                except StopAsyncIteration:
                    return
                try:
                    step = generator.asend((yield item))
                except GeneratorExit:
                    await span.awaiting(generator.aclose())
                    raise
                except BaseException as error:
                    step = generator.athrow(error)
        finally:
            span.finish()

    return wrapper


def _context_manager(block: RegionBlock, function: Function) -> Function:
    @contextlib.contextmanager
    def wrapper(*args: Any, **kwargs: Any) -> Generator[Any, None, None]:
        with block, function(*args, **kwargs) as value:
            yield value

    return wrapper


def _async_context_manager(block: RegionBlock, function: Function) -> Function:
    @contextlib.asynccontextmanager
    async def wrapper(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, None]:
        async with block, function(*args, **kwargs) as value:
            yield value

    return wrapper


# All the functions that one of these decorators makes share their code.
_CONTEXT_MANAGERS: dict[object, Callable[[RegionBlock, Function], Function]] = {
    contextlib.contextmanager(iter).__code__: _context_manager,
    contextlib.asynccontextmanager(aiter).__code__: _async_context_manager,
}


def _first_step(generator: AsyncGenerator[Any, Any]) -> object:
    """Keeps the inner generator from the event loop, which would close it at the same time as its wrapper."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(None, lambda _: None)
    try:
        return generator.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)


def _unknown(block: RegionBlock, function: Function) -> Function:
    """For a plain callable in front of a coroutine or a generator. Its result shows where the work is."""

    async def await_rest(span: RegionSpan, coroutine: object) -> Any:
        try:
            return await span.awaiting(coroutine)
        finally:
            span.finish()

    def yield_rest(span: RegionSpan, generator: object) -> Generator[Any, Any, Any]:
        try:
            return (yield from span.yielding(generator))
        finally:
            span.finish()

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        span = RegionSpan(block)
        try:
            result = span.call(function, args, kwargs)
        except BaseException:
            span.finish()
            raise
        if inspect.iscoroutine(result):
            return await_rest(span, result)
        if inspect.isgenerator(result) and not inspect.isawaitable(result):
            return yield_rest(span, result)
        if inspect.isasyncgen(result):
            return _async_generator(block, lambda: result, span)()
        span.finish()
        return result

    return wrapper
