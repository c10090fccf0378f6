"""`@cb.region(...)` on each kind of function."""

import asyncio
import contextlib
import functools
import gc
import inspect
import pickle
import sys
import time
import tracemalloc
import types
import weakref

import pytest

import cyclebench as cb

MS = 1e6


def stats(name="x"):
    return cb.region_stats()[name]


@cb.region("module level")
def scale(value: int, /, factor: int = 2, *, offset=0) -> int:
    """Scales."""
    return value * factor + offset


def test_a_function_keeps_its_looks():
    assert scale(3, factor=4, offset=1) == 13
    assert (scale.__name__, scale.__doc__, scale.__module__) == ("scale", "Scales.", __name__)
    assert str(inspect.signature(scale)) == "(value: int, /, factor: int = 2, *, offset=0) -> int"
    assert inspect.isfunction(scale) and "Scales." in inspect.getsource(scale)
    assert weakref.ref(scale)() is scale
    assert stats("module level").count == 1


def test_a_function_pickles_by_name(monkeypatch):
    monkeypatch.setitem(
        sys.modules, __name__, sys.modules.get(__name__) or types.SimpleNamespace(scale=scale)
    )
    assert pickle.loads(pickle.dumps(scale)) is scale


def test_methods_of_every_kind_in_either_order():
    class Thing:
        @cb.region("x")
        def plain(self, value):
            return self, value

        @cb.region("x")
        @classmethod
        def outer_class(cls):
            return cls

        @classmethod
        @cb.region("x")
        def inner_class(cls):
            return cls

        @cb.region("x")
        @staticmethod
        def static(value):
            return value

        @cb.region("x")
        @property
        def size(self):
            return 5

        @cb.region("x")
        def __len__(self):
            return 6

    thing = Thing()
    bound = thing.plain
    assert thing.plain(1) == bound(1) == Thing.plain(thing, 1) == (thing, 1)
    assert thing.outer_class() is thing.inner_class() is Thing
    assert (thing.static(4), thing.size, len(thing)) == (4, 5, 6)
    assert stats().count == 8


def test_recursion_exceptions_builtins_and_no_name():
    @cb.region
    def fall(depth):
        return fall(depth - 1) if depth else 1 / 0

    with pytest.raises(ZeroDivisionError):
        fall(9)
    assert stats(fall.__qualname__).count == 10
    assert cb.region("x")(len)("abc") == 3
    cached = cb.region("x")(functools.cache(abs))
    assert (cached(-1), cached.cache_info().misses, stats().count) == (1, 1, 2)


def passing_through(function):
    return functools.wraps(function)(lambda *args: function(*args))


@pytest.mark.parametrize("between", [lambda function: function, passing_through])
def test_a_coroutine_is_timed_from_its_first_step_to_its_end(between):
    @cb.region("x")
    @between
    async def wait(seconds):
        await asyncio.sleep(seconds)
        return (1, 2)

    coroutine = wait(0.05)
    assert inspect.iscoroutine(coroutine)
    assert inspect.iscoroutinefunction(wait) == (between is not passing_through)
    time.sleep(0.05)
    start = time.perf_counter_ns()
    assert asyncio.run(coroutine) == (1, 2)
    assert 49 * MS <= stats().total_ns <= time.perf_counter_ns() - start + 10 * MS
    assert stats().count == 1


def test_cancelled_coroutines_are_counted():
    @cb.region("x")
    async def wait():
        await asyncio.sleep(100)

    async def main():
        tasks = [asyncio.create_task(wait()) for _ in range(20)]
        await asyncio.sleep(0.02)
        for task in tasks:
            task.cancel()
        return await asyncio.gather(*tasks, return_exceptions=True)

    assert all(isinstance(each, asyncio.CancelledError) for each in asyncio.run(main()))
    assert stats().count == 20


def test_a_generator_is_timed_without_its_consumer():
    @cb.region("x")
    def produce():
        for item in range(3):
            time.sleep(0.01)
            yield item

    assert inspect.isgeneratorfunction(produce)
    start = time.perf_counter_ns()
    for _ in produce():
        time.sleep(0.02)
    assert 29 * MS <= stats().total_ns <= time.perf_counter_ns() - start - 59 * MS
    assert stats().count == 1


@pytest.mark.parametrize("tracer", [None, lambda *_: None])
def test_send_throw_close_and_return(tracer):
    closed = []

    @cb.region("x")
    def echo():
        try:
            got = yield 1
            try:
                yield got
            except KeyError:
                yield "caught"
            return (1, 2)
        finally:
            closed.append(True)

    before = sys.gettrace()
    sys.settrace(tracer)  # Under a tracer the interpreter calls send() and __next__ by name.
    try:
        whole, cut = echo(), echo()
        assert [next(whole), whole.send("a"), whole.throw(KeyError())] == [1, "a", "caught"]
        with pytest.raises(StopIteration) as stop:
            next(whole)
        next(cut)
        cut.close()
    finally:
        sys.settrace(before)
    assert (stop.value.value, closed, stats().count) == ((1, 2), [True, True], 2)


def test_an_asynchronous_generator():
    cleaned, errors = [], []

    @cb.region("x")
    async def produce():
        try:
            await asyncio.sleep(0.02)
            try:
                yield (yield 1)
            except KeyError:
                yield "caught"
        finally:
            await asyncio.sleep(0)
            cleaned.append(True)

    async def main():
        asyncio.get_running_loop().set_exception_handler(lambda _, context: errors.append(context))
        start = time.perf_counter_ns()
        whole = produce()
        assert [await anext(whole), await whole.asend("a")] == [1, "a"]
        await asyncio.sleep(0.05)
        assert await whole.athrow(KeyError()) == "caught"
        assert [item async for item in whole] == []
        assert 19 * MS <= stats().total_ns <= time.perf_counter_ns() - start - 49 * MS
        left_for_the_loop_to_close = produce()
        await anext(left_for_the_loop_to_close)
        return left_for_the_loop_to_close

    assert inspect.isasyncgenfunction(produce)
    asyncio.run(main())
    assert (cleaned, errors, stats().count) == ([True, True], [], 2)


def test_no_reference_and_no_memory_is_kept():
    name, value = "".join(["counted", " name"]), object()

    def plain(argument):
        return argument

    def generator(argument):
        yield argument

    async def coroutine(argument):
        return argument

    def exercise(times):
        for _ in range(times):
            kept = cb.region(name, report_every=1 << 40)
            with kept, kept, cb.region("plain"):
                kept(plain)(value)
                list(kept(generator)(value))
                next(kept(coroutine)(value).__await__(), None)
            kept.__enter__(), kept.__enter__()  # Never left.
            cb.reset_regions(name, remove=True)
        for _ in range(times * 100):
            with cb.region("plain"):
                pass
        del kept
        gc.collect()
        return [sys.getrefcount(each) for each in (name, value, plain, generator, coroutine)]

    tracemalloc.start()
    try:
        references = exercise(1000)  # The interpreter's own tables grow to their size.
        before, nones = tracemalloc.get_traced_memory()[0], sys.getrefcount(None)
        assert exercise(1000) == references
        assert tracemalloc.get_traced_memory()[0] - before < 8000
        assert abs(sys.getrefcount(None) - nones) < 500
    finally:
        tracemalloc.stop()


def test_a_recursive_closure_is_collected():
    def make():
        @cb.region("x")
        def inner():
            return inner

        return weakref.ref(inner)

    reference = make()
    gc.collect()
    assert reference() is None


def test_a_context_manager_is_timed_with_its_block():
    @cb.region("x")
    @contextlib.contextmanager
    def forgiving(value):
        with contextlib.suppress(KeyError):
            yield value

    with forgiving(7) as value:
        time.sleep(0.02)
        raise KeyError
    forgiving(8)(time.sleep)(0.02)
    assert (value, stats().count, forgiving.__name__) == (7, 2, "forgiving") and stats().min_ns > 19 * MS


def test_async_with_and_an_async_context_manager():
    @cb.region("x")
    @contextlib.asynccontextmanager
    async def held():
        yield 7

    async def task():
        with pytest.raises(KeyError):
            async with cb.region("block"), held() as value:
                await asyncio.sleep(0.02)
                raise KeyError
        return value

    async def both():
        return await asyncio.gather(task(), task())

    assert asyncio.run(both()) == [7, 7]
    assert all(stats(name).count == 2 and stats(name).min_ns > 19 * MS for name in ("x", "block"))
