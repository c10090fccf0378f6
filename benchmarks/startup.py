"""What the import, the timebase and `ticks()` cost, and how right the timebase is."""

import statistics
import sys
import time

from running import runs, timed
from scorecard import row, table

import cyclebench as cb

FIRST_USE = """
import time
start = time.perf_counter()
import cyclebench as cb
imported = time.perf_counter()
hz = cb.timebase().hz
print(imported - start, time.perf_counter() - imported, hz)
"""


def point():
    """Return the timer and the OS clock at one moment, from the closest of many pairs of readings."""
    brackets = (
        (cb.ticks(), time.clock_gettime_ns(time.CLOCK_MONOTONIC_RAW), cb.ticks()) for _ in range(2000)
    )
    before, ns, after = min(brackets, key=lambda bracket: bracket[2] - bracket[0])
    return (before + after) // 2, ns


def main():
    first = point()
    time.sleep(1)
    last = point()
    true_hz = (last[0] - first[0]) * 1e9 / (last[1] - first[1])

    uses = [map(float, timed(sys.executable, "-c", FIRST_USE)[0].stdout.split()) for _ in range(runs(20))]
    imports_s, calls_s, rates = zip(*uses, strict=True)
    worst_ppm = max(abs(hz / true_hz - 1) for hz in rates) * 1e6
    row(
        "Timebase against a 1 s calibration, worst run",
        f"{worst_ppm:.1f} ppm",
        len(rates),
        "5 ppm or less",
        worst_ppm <= 5,
    )
    for what, seconds, limit_ms in (("Its first call", calls_s, 15), ("`import cyclebench`", imports_s, 10)):
        ms = statistics.median(seconds) * 1000
        row(what, f"{ms:.1f} ms", len(seconds), f"{limit_ms} ms or less", ms <= limit_ms)

    ratios = [cb.compare(time.perf_counter_ns, cb.ticks).ratio.value for _ in range(runs(1))]
    ratio = statistics.median(ratios)
    row("`ticks()`", f"{ratio:.2f} of `time.perf_counter_ns()`", len(ratios), "0.65 or less", ratio <= 0.65)


if __name__ == "__main__":
    with table(__file__):
        main()
