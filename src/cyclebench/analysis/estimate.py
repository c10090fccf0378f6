"""From a benchmark's stored samples to its figures."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from cyclebench.counters.derived import ratios
from cyclebench.counters.spec import Scope
from cyclebench.model import Benchmark, Count, Figure, Samples
from cyclebench.model.metrics import CYCLES, PEAK_BYTES, TIME, Metric, metric_named
from cyclebench.stats import means
from cyclebench.stats.intervals import ALPHA, FEWEST_REPLICATES, figure_of, quantile_interval
from cyclebench.stats.location import mean, median, midmean, quantile
from cyclebench.stats.percentiles import stepped_median
from cyclebench.tuning import CALL_OVERLAP_CYCLES

PERCENTILES = {"p90": 0.9, "p99": 0.99, "p99.9": 0.999}

# An event that a sample sees fewer times than this may be absent from most samples, so its mean is taken.
FREQUENT_EVENT = 20
UNEVEN_COUNT_SHARE = 0.02

# Of each worker, for the rate of its core's clock.
RATE_SAMPLES = 50


def add_figures(benchmark: Benchmark, cycles_source: str) -> None:
    """Set `ns`, `cycles` and, in latency mode, the percentiles."""
    for metric, source in ((TIME, "timer"), (CYCLES, cycles_source)):
        if not (values := worker_values(benchmark, metric.name)):
            continue
        step = 0.0 if source == "counted" else _step(benchmark.samples, metric)
        figure = (
            _mean_figure(benchmark, metric, source)
            if benchmark.estimator == "mean"
            else figure_of(values, source)
        )
        # Samples dither across the timer's steps, so a quarter of one covers what the estimator leaves.
        figure = widen(figure, step / 4, step / 4 + _overlap(benchmark, metric))
        setattr(benchmark, metric.name, figure)
        if benchmark.mode == "latency":
            pooled = sorted(value for each in benchmark.samples for value in getattr(each, metric.name))
            benchmark.percentiles[metric.name] = {
                "p50": figure,
                **_tail(benchmark, metric, pooled, step, figure),
            }


def _mean_figure(benchmark: Benchmark, metric: Metric, source: str) -> Figure:
    """The mean of all the calls."""
    workers = [
        (each.calls, values)
        for each in benchmark.samples
        if (values := each.kept(getattr(each, metric.name)))
    ]
    values, calls = [mean(each) for _, each in workers], [size * len(each) for size, each in workers]
    value = means.weighted_mean(values, calls)
    if len(values) < FEWEST_REPLICATES:
        return Figure(value, None, None, source)
    noise = sum(size**2 * len(each) * means.variance(each) for size, each in workers) / sum(calls) ** 2
    # A long replicate has no less of its process's bias than a short one.
    bias = (
        means.split_variance(values, calls, noise * sum(calls)).between
        * sum(each**2 for each in calls)
        / sum(calls) ** 2
    )
    half = max(
        means.half_width(values, calls, noise, ALPHA),
        means.critical_value(ALPHA, len(values) - 1) * bias**0.5,
    )
    return Figure(value, max(value - half, min(0.0, *values)), value + half, source)


def _overlap(benchmark: Benchmark, metric: Metric) -> float:
    """How much of a single native call may be hidden under the call and return, which are subtracted."""
    if benchmark.mode != "latency" or benchmark.call is None:
        return 0.0
    return CALL_OVERLAP_CYCLES / (1 if metric is CYCLES else per_ns(benchmark.samples, CYCLES) or 1)


def worker_values(benchmark: Benchmark, name: str) -> list[float]:
    """Each worker's value of a metric."""
    if not (metric := metric_named(name)).timed:
        return _event_values(benchmark, name)
    kept = [values for each in benchmark.samples if (values := each.kept(getattr(each, name)))]
    if benchmark.estimator == "median":
        counted = metric is CYCLES and not any(each.canary for each in benchmark.samples)
        step = 0.0 if counted or not kept else _step(benchmark.samples, metric)
        return [stepped_median(values, step) for values in kept]
    return list(map(mean if benchmark.estimator == "mean" else midmean, kept))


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


def widen(figure: Figure, below: float, above: float) -> Figure:
    if figure.low is None or figure.high is None:
        return figure
    return replace(figure, low=figure.low - below, high=figure.high + above)


def reach(
    benchmark: Benchmark, low: float, high: float = 1.0, metrics: Sequence[Metric] = (TIME, CYCLES)
) -> None:
    """Move the ends of each interval, and of each percentile's, out by these factors."""

    def moved(figure: Figure) -> Figure:
        return widen(figure, max(figure.low or 0, 0) * (1 - low), max(figure.high or 0, 0) * (high - 1))

    for metric in metrics:
        if figure := metric.figure(benchmark):
            setattr(benchmark, metric.name, moved(figure))
        percentiles = benchmark.percentiles.get(metric.name, {})
        percentiles.update({name: moved(each) for name, each in percentiles.items()})


def set_interval(benchmark: Benchmark, metric: Metric, low: float, high: float) -> None:
    """In latency mode the figure is also the 50th percentile."""
    setattr(benchmark, metric.name, replace(getattr(benchmark, metric.name), low=low, high=high))
    if metric.name in benchmark.percentiles:
        benchmark.percentiles[metric.name]["p50"] = getattr(benchmark, metric.name)


def per_ns(samples: Sequence[Samples], metric: Metric) -> float:
    """What a nanosecond is in a timed metric. 0 if there are no cycles."""
    pairs = (
        pair
        for each in samples
        for pair in zip(each.ns[:RATE_SAMPLES], getattr(each, metric.name), strict=False)
    )
    rates = [value / ns for ns, value in pairs if ns]
    return abs(median(rates)) if rates else float(metric is TIME)


def _step(samples: Sequence[Samples], metric: Metric) -> float:
    return max(each.step_ns or 0.0 for each in samples) * per_ns(samples, metric)


def _tail(
    benchmark: Benchmark, metric: Metric, pooled: list[float], step: float, middle: Figure
) -> dict[str, Figure]:
    """The percentiles that at least one sample lies beyond. Workers differ, so their spread is in the interval."""
    workers = [sorted(values) for each in benchmark.samples if (values := getattr(each, metric.name))]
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
