"""What comes from a benchmark's stored samples alone: its event counts, its percentiles and each worker's value."""

from collections.abc import Mapping

from msgspec.structs import replace

from cyclebench.counters.derived import ratios
from cyclebench.counters.spec import Scope
from cyclebench.model import Benchmark, Count, Figure, Samples
from cyclebench.model.metrics import PEAK_BYTES, Metric, metric_named
from cyclebench.stats.intervals import figure_of, quantile_interval
from cyclebench.stats.location import mean, median, midmean, quantile

PERCENTILES = {"p90": 0.9, "p99": 0.99, "p99.9": 0.999}

# An event that a sample sees fewer times than this may be absent from most samples, so its mean is taken.
FREQUENT_EVENT = 20
UNEVEN_COUNT_SHARE = 0.02


def worker_values(benchmark: Benchmark, name: str) -> list[float]:
    """The value of a metric in each worker that counts."""
    if not metric_named(name).timed:
        return _event_values(benchmark, name)
    # A file may have been written before `values` existed.
    estimator = {"mean": mean, "midmean": midmean, "median": median}[benchmark.estimator]
    kept = ((each, each.kept(getattr(each, name))) for each in benchmark.samples)
    return [
        each.values[name] if name in each.values else estimator(values) for each, values in kept if values
    ]


def event_value(samples: Samples, event: str) -> float:
    """The mean, unless that is within an interrupt's worth of the typical sample, which is then exact."""
    values = samples.counters[event]
    typical, whole = midmean(values), mean(values)
    is_even = typical * samples.calls >= FREQUENT_EVENT and abs(whole / typical - 1) <= UNEVEN_COUNT_SHARE
    return typical if is_even else whole


def add_counts(benchmark: Benchmark, scopes: Mapping[str, Scope | None], source: str) -> None:
    """Set `counters` and `derived`. `scopes` has every event that was asked for; one with no samples is null."""
    for event, scope in scopes.items():
        values = _event_values(benchmark, event)
        benchmark.counters[event] = None
        if values and scope:
            figure = figure_of(values, source)
            if event == PEAK_BYTES.name:
                figure = replace(figure, value=max(values), high=figure.high and max(figure.high, *values))
            benchmark.counters[event] = Count(figure.value, figure.low, figure.high, source, scope)
    for name, (above, below) in ratios(
        [event for event, count in benchmark.counters.items() if count]
    ).items():
        both = [each for each in benchmark.samples if each.counters.get(above) and each.counters.get(below)]
        pairs = [(event_value(each, above), event_value(each, below)) for each in both]
        if pairs and all(denominator > 0 for _, denominator in pairs):
            benchmark.derived[name] = figure_of(
                [numerator / denominator for numerator, denominator in pairs], source
            )


def _event_values(benchmark: Benchmark, event: str) -> list[float]:
    return [event_value(each, event) for each in benchmark.samples if each.counters.get(event)]


def tail_percentiles(benchmark: Benchmark, metric: Metric, step: float, middle: Figure) -> dict[str, Figure]:
    """The percentiles that at least one sample lies beyond. Workers differ, so their spread is in the interval."""
    workers = [sorted(values) for each in benchmark.samples if (values := getattr(each, metric.name))]
    pooled = sorted(value for each in workers for value in each)
    tail = {}
    for name, share in PERCENTILES.items():
        if len(pooled) * (1 - share) < 0.999:
            break
        value = max(quantile(pooled, share), middle.value)
        within = quantile_interval(pooled, share)
        between = figure_of([quantile(each, share) for each in workers], middle.source)
        if within is None or between.low is None or between.high is None:
            tail[name] = Figure(value, None, None, middle.source)
        else:
            low, high = min(within[0], between.low, value), max(within[1], between.high, value)
            tail[name] = Figure(value, low - step, high + step, middle.source)
    return tail
