"""What a `Counters` block costs, beside the bare reads that it needs and an empty `with`."""

import ctypes
import statistics
import subprocess
import sys
import time
import timeit
from pathlib import Path

from running import PEERS, runs, scratch
from scorecard import not_measured, part, row, table

import cyclebench as cb
from cyclebench import _core
from cyclebench.counters.planning import plan_events

TARGET = 1.3
ROUNDS, CALLS = runs(101), 2000


class Empty:
    """Cheaper than any real context manager: both methods are C functions that do nothing, bound already."""

    __enter__ = __exit__ = "".format


def bare_reader(folder: Path, events: list[str]):
    """Return a function that times two bare reads of `events` in a C loop, the kind of read, and a closing function."""
    library = folder / "bare_reads.so"
    include = Path(cb.__file__).with_name("include")
    source = PEERS / "bare_reads.c"
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", f"-I{include}", source, "-o", library], check=True)
    peer = ctypes.CDLL(str(library))
    [specs] = plan_events(events).passes
    words = [
        word
        for _, kind, config, config1, _, flags, _, _ in specs.values()
        for word in (kind, config, config1, flags)
    ]
    direct = peer.open_events(len(specs), (ctypes.c_uint64 * len(words))(*words))
    assert direct >= 0

    def two_reads_ns() -> float:
        start = time.perf_counter_ns()
        assert peer.read_events(2 * CALLS) == 0
        return (time.perf_counter_ns() - start) / CALLS

    return two_reads_ns, "user-space" if direct else "read()", peer.close_events


def timer(statement: str, **names: object):
    """Return a function that gives the ns for one run of `statement`, without the loop around it."""
    body, empty = timeit.Timer(statement, globals=names), timeit.Timer("pass")
    return lambda: (body.timeit(CALLS) - empty.timeit(CALLS)) / CALLS * 1e9


@part("A block of counters")
def measure(folder: Path, events: list[str]) -> None:
    title = ", ".join(events)
    if plan_events(events).unavailable:
        not_measured(f"A block of {title}", "this host cannot count them")
        return
    reads, path, close = bare_reader(folder, events)
    empty_with = timer("with empty: pass", empty=Empty())
    blocks = {
        "reused": timer("with counters: pass", counters=cb.Counters(*events)),
        "made each time": timer(f"with Counters({', '.join(map(repr, events))}): pass", Counters=cb.Counters),
    }
    for how, block in blocks.items():
        rounds = [(block(), reads() + empty_with()) for _ in range(ROUNDS)]
        ratio = statistics.median(ours / floor for ours, floor in rounds)
        ours_ns, floor_ns = map(statistics.median, zip(*rounds, strict=True))
        row(
            f"A block of {title}, {how}, over two {path} reads and an empty `with`",
            f"{ratio:.2f}× ({ours_ns:.0f} ns / {floor_ns:.0f} ns)",
            f"{ROUNDS} turns",
            f"at most {TARGET}×",
            ratio <= TARGET,
        )
    close()
    _core.forget_counter_sessions()


def main() -> None:
    if sys.platform != "linux":
        not_measured("A block", "the bare reads are Linux's")
        return
    with scratch() as folder:
        for events in (
            ["page-faults"],
            ["page-faults", "task-clock", "minor-faults"],
            ["cycles", "instructions"],
        ):
            measure(folder, events)


if __name__ == "__main__":
    with table(__file__):
        main()
