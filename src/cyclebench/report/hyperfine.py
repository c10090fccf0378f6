"""hyperfine 1.x's JSON, which plotting scripts and dashboards read. Times are in seconds."""

import json
import statistics
from collections.abc import Sequence

from cyclebench.model import Benchmark
from cyclebench.model.metrics import SYSTEM_TIME, USER_TIME, Metric
from cyclebench.report.timings import Timing


def to_hyperfine(timings: Sequence[Timing]) -> str:
    return json.dumps({"results": list(map(_result, timings))}, indent=2, allow_nan=False) + "\n"


def _result(timing: Timing) -> dict[str, object]:
    """A command's times are its launches, and any other's are those of its workers."""
    benchmark = timing.benchmark
    is_command = bool(benchmark and benchmark.returned and not benchmark.call)
    launches = (
        [ns for each in benchmark.samples for ns in each.kept(each.ns)] if benchmark and is_command else []
    )
    times = [ns / 1e9 for ns in launches or timing.values_ns]
    # With several exit statuses, the file does not say which launch had which.
    status = (
        int(benchmark.returned or 0)
        if benchmark and is_command and "," not in (benchmark.returned or "")
        else None
    )
    result = {
        "command": timing.name,
        "mean": statistics.fmean(times),
        "stddev": statistics.stdev(times) if len(times) > 1 else None,
        "median": statistics.median(times),
        "user": _seconds(benchmark, USER_TIME),
        "system": _seconds(benchmark, SYSTEM_TIME),
        "min": min(times),
        "max": max(times),
        "times": times,
        "exit_codes": [status] * len(times),
    }
    sized = {"size": str(benchmark.size)} if benchmark and benchmark.size is not None else {}
    parameters = sized | (benchmark.info.get("parameters", {}) if benchmark else {})
    return result | ({"parameters": parameters} if parameters else {})


def _seconds(benchmark: Benchmark | None, metric: Metric) -> float | None:
    figure = metric.figure(benchmark) if benchmark else None
    return figure.value / 1e9 if figure else None
