"""The profiler and the allocators' hooks, in this process, so that the sanitizers see them."""

import signal
import threading

import cyclebench as cb

MEMORY = "allocations,allocated-bytes,peak-bytes"


def deep(depth):
    return deep(depth - 1) if depth else sum(each for each in range(300))


def awkward():
    deep(400)
    exec("def made(): return [*range(200)]\nmade()", {})
    try:
        next(iter(lambda: 1 / 0, None))
    except ZeroDivisionError:
        thread = threading.Thread(target=lambda: [bytes(600) for _ in range(50)])
        thread.start()
        thread.join()


def test_recursion_generators_threads_and_exceptions_in_the_caller(monkeypatch):
    monkeypatch.setenv("CYCLEBENCH_DISABLE", "fork")
    handlers = [signal.getsignal(each) for each in signal.valid_signals()]
    benchmark = cb.bench(awkward, profile=True, events=MEMORY, budget=0.5)
    assert "deep" in [each.function for each in benchmark.profile]
    assert benchmark.counters["allocated-bytes"].value > 50 * 600
    assert handlers == [signal.getsignal(each) for each in signal.valid_signals()]
