"""From one side of a recording to a benchmark: its stored samples, its figures and what the reader must be told."""

import copy
import itertools
import math
from collections.abc import Mapping, Sequence

from cyclebench import tuning
from cyclebench.analysis import exact, select
from cyclebench.analysis.cycle_source import cycles_source, why_not_trusted
from cyclebench.analysis.estimate import FREQUENT_EVENT, add_counts, add_figures, per_ns, reach, set_interval
from cyclebench.analysis.inputs import about_earlier_calls
from cyclebench.analysis.per_call import Costs, costs_of, net_counts
from cyclebench.analysis.raw_samples import RawSamples
from cyclebench.analysis.shared_core import allow_for_sharing
from cyclebench.model import Benchmark, Count, Notice, Samples, notices
from cyclebench.model.metrics import CYCLES, MEMORY, TIME, USAGE, VALUE, metric_named
from cyclebench.stats.intervals import FEWEST_REPLICATES, figure_of
from cyclebench.stats.location import mean, median, quantile
from cyclebench.stats.percentiles import stepped_median

STORED_SAMPLES, STORED_BLOCKS, STORED_EXCLUDED = 64, 32, 32
OFF_CPU_SHARE = 0.1
GROWING_SHARE, FEW_COUNTED_CALLS = 0.9, 100
NOTICED_UNEVEN_SHARE = 0.03

# An interpreter can settle at one of several speeds in each process, so fewer can agree by chance.
VERDICT_REPLICATES = 6


def benchmark_of(raw: RawSamples, side: int) -> Benchmark:
    benchmark, replicates = copy.deepcopy(raw.sides[side].benchmark), raw.of_side(side)
    if not replicates:
        return benchmark
    benchmark.returned = replicates[0].returned
    if raw.sides[side].form == "command" and benchmark.returned:  # Every exit status that was seen.
        statuses = {int(each) for own in replicates for each in (own.returned or "").split(",") if each}
        benchmark.returned = ", ".join(map(str, sorted(statuses)))
    if tallies := [each.tally for each in replicates if each.tally]:
        benchmark.info[tallies[0][0]] = median(count for _, count in tallies)
    if benchmark.runner == "simulator":
        exact.add_exact_counts(benchmark, replicates, raw.events)
        return benchmark
    if values := [each.value for each in replicates if each.value is not None]:
        figure = figure_of(values, "reported")
        benchmark.samples = [Samples(calls=1, counters={VALUE.name: [value]}) for value in values]
        benchmark.counters = {VALUE.name: Count(figure.value, figure.low, figure.high, figure.source, "user")}
        benchmark.notices += [too_few(raw)] if figure.low is None else []
        return benchmark

    costs, limit = costs_of(raw, side), raw.calibration.clean_limit
    source = cycles_source(raw, side)
    alone = None if raw.latency else select.select(costs, limit)
    chosen = alone if alone and len(raw.sides) == 1 else _select_all(raw, costs, alone)
    by_mean = not raw.latency and (chosen.uneven or len(raw.sides) > 1)
    benchmark.estimator = "median" if raw.latency else "mean" if by_mean else "midmean"
    benchmark.canary_level = raw.calibration.canary_level
    benchmark.samples = [
        _stored(each, kept, source, benchmark, raw.events)
        for each, kept in zip(costs, chosen.kept, strict=True)
    ]
    add_figures(benchmark, source or "")
    if not raw.sides[side].threaded:
        allow_for_sharing(benchmark, costs, chosen, limit, raw.sides[side].interpreted)
    _allow_for_host(benchmark, chosen)
    if source == "estimated":
        _allow_for_long_calls(benchmark, costs, raw.sides[side].threaded or raw.sides[side].form == "command")
    _check_resolution(benchmark, raw, side, source)
    add_counts(benchmark, raw.events, "counted")
    benchmark.notices += _observations(benchmark, raw, side, source, chosen)
    if benchmark.has_notice(notices.SLEEPS.code) and not raw.sides[side].threaded:
        for stored, each in zip(benchmark.samples, costs, strict=True):
            stored.cpu_ns = each.cpu_ns
    return benchmark


def too_few(raw: RawSamples) -> Notice:
    needed = VERDICT_REPLICATES if len(raw.sides) > 1 else FEWEST_REPLICATES
    # A quarter more, since the next run will not go exactly as this one did.
    return notices.few_replicates(raw.replicate_s and 1.25 * needed * raw.replicate_s, raw.more_replicates)


def _select_all(raw: RawSamples, costs: Sequence[Costs], alone: select.Selection | None) -> select.Selection:
    """For percentiles, in which the slow samples are the point, and for a comparison, whose verdict uses them all."""
    judged = select.is_judged_by_canary(costs)
    if alone is None:
        shared = (
            judged
            and median(canary for each in costs for canary in each.canary) > raw.calibration.clean_limit
        )
        return select.Selection([range(len(each.ns)) for each in costs], shared)
    return alone._replace(kept=list(map(select.steady_samples, costs)), shared=judged, unexplained=0.0)


def _stored(
    costs: Costs,
    kept: Sequence[int],
    source: str | None,
    benchmark: Benchmark,
    scopes: Mapping[str, str | None],
) -> Samples:
    """A file holds a few dozen values for each worker: a fair share of its samples, or for a mean, blocks of them."""
    counts = set(kept)
    left_out = [at for at in range(len(costs.ns)) if at not in counts]
    if benchmark.estimator == "mean":
        # A command's launches are kept singly, for the tools that plot them.
        size = 1 if any(costs.readings.peak_bytes) else math.ceil(len(kept) / STORED_BLOCKS) or 1
        stored = [kept[at : at + size] for at in range(0, len(kept) - size + 1, size)] or [
            [at] for at in left_out[:STORED_EXCLUDED]
        ]
    else:
        size, step = 1, 1 if benchmark.mode == "latency" else max(len(kept) / STORED_SAMPLES, 1)
        thinned = (kept[int(number * step)] for number in range(round(len(kept) / step)))
        stored = [[at] for at in sorted([*thinned, *left_out[:STORED_EXCLUDED]])]

    def values(series: Sequence[float], digits: int) -> list[float]:
        return (
            [float(f"{sum(map(series.__getitem__, block)) / size:.{digits}g}") for block in stored]
            if series
            else []
        )

    readings = costs.readings
    return Samples(
        calls=readings.calls * size,
        cpu=readings.cpu,
        ns=values(costs.ns, 7),
        cycles=values(costs.counted, 10)
        if source == "counted"
        else values(costs.estimated if source else [], 7),
        canary=values(costs.canary if source != "counted" or benchmark.mode != "latency" else [], 3),
        excluded=[position for position, block in enumerate(stored) if block[0] not in counts],
        overhead_ns=costs.overhead_ns,
        empty_ns=costs.empty_ns,
        resolution_ns=costs.resolution_ns,
        step_ns=costs.step_ns,
        counters={
            name: _blocks(net_counts(each, readings.calls), readings.calls, scopes[name])
            for name, each in readings.events.items()
        },
    )


def _blocks(counts: Sequence[float], calls: int, scope: str | None) -> list[float]:
    """Their means, or their medians where the mean is higher only by what interrupts add to a count of kernel work."""
    size, typical = math.ceil(len(counts) / STORED_BLOCKS), median(counts)
    is_even = (
        scope != "user"
        and typical * calls >= FREQUENT_EVENT
        and 0 <= mean(counts) / typical - 1 <= tuning.INTERRUPT_COUNT_SHARE
    )
    size = max(size, min(len(counts), 3)) if is_even else size
    blocks = (counts[at : at + size] for at in range(0, len(counts) - size + 1, size))
    return [float(f"{(median if is_even else mean)(block):.12g}") for block in blocks]


def _allow_for_host(benchmark: Benchmark, chosen: select.Selection) -> None:
    """A mean holds the host's interruptions, as does the typical sample if it is long, which also misses rare costs."""
    assert benchmark.ns
    if benchmark.estimator == "mean":
        reach(benchmark, 1 - chosen.host_share)
    elif benchmark.estimator == "midmean":
        exposure = min(benchmark.ns.value * benchmark.samples[0].calls / tuning.INTERRUPTED_SAMPLE_NS, 1.0)
        reach(
            benchmark,
            1 + min(chosen.unexplained, -exposure * chosen.host_share),
            1 + max(chosen.unexplained, 0),
        )


def _allow_for_long_calls(benchmark: Benchmark, costs: Sequence[Costs], is_elsewhere: bool) -> None:
    """Within a long call, the clock may have been at any rate that the probes saw, and the host may have taken time.

    So it may in a call of any length that runs on cores where there were no probes.
    """
    assert benchmark.ns
    exposure = 1.0 if is_elsewhere else min(benchmark.ns.value / tuning.LONG_CALL_NS, 1.0)
    if exposure > 0.1:
        rates = sorted(rate for each in costs for rate in each.rates)
        swing = exposure * (1 - quantile(rates, 0.05) / quantile(rates, 0.95)) / 2
        reach(benchmark, 1 - max(swing, exposure * tuning.LONG_CALL_SHARE), 1 + swing, [CYCLES])


def resolution_of(raw: RawSamples, side: int) -> float | None:
    """If a side cannot be told from an empty body, the most nanoseconds that it may cost."""
    costs = costs_of(raw, side)
    if raw.latency and cycles_source(raw, side) == "counted":
        is_empty = median(median(each.counted) for each in costs) <= tuning.COUNTED_RESOLUTION_CYCLES
        return costs[0].step_ns if is_empty else None
    limits = [(each.empty_ns or 0) + each.resolution_ns for each in costs]
    excess = (
        max(_typical_ns(each, raw.latency), mean(each.ns) / 2) - limit
        for each, limit in zip(costs, limits, strict=True)
    )
    return median(limits) if median(excess) <= 0 else None


def _typical_ns(costs: Costs, latency: bool) -> float:
    return stepped_median(costs.ns, costs.step_ns) if latency else median(costs.ns[-STORED_SAMPLES:])


def _check_resolution(benchmark: Benchmark, raw: RawSamples, side: int, source: str | None) -> None:
    """Let the intervals of a body that reads as empty reach from nothing to the most that it may cost."""
    if (limit_ns := resolution_of(raw, side)) is None:
        return
    benchmark.notices.append(notices.below_resolution(raw.sides[side].interpreted, raw.latency))
    for metric in (TIME, CYCLES):
        if (figure := metric.figure(benchmark)) and figure.low is not None and figure.high is not None:
            is_exact = figure.source == "counted" and raw.latency
            limit = (
                tuning.COUNTED_RESOLUTION_CYCLES if is_exact else limit_ns * per_ns(benchmark.samples, metric)
            )
            set_interval(benchmark, metric, min(figure.low, 0.0), max(figure.high, limit))


def _growth(held_bytes: Sequence[float]) -> float:
    """The bytes that a call adds to what is held, if nearly every call does and they are not garbage."""
    steps = [after - before for before, after in itertools.pairwise(held_bytes)]
    if not steps or sum(step > 0 for step in steps[:-1]) < GROWING_SHARE * len(steps[:-1]):
        return 0.0
    return mean(steps) if mean(steps) > median(steps) / 2 else 0.0


def _observations(
    benchmark: Benchmark, raw: RawSamples, side: int, source: str | None, chosen: select.Selection
) -> list[Notice]:
    assert benchmark.ns
    costs, found = costs_of(raw, side), []
    if benchmark.ns.low is None:
        found.append(too_few(raw))
    if any(each.on_other_core for each in costs):
        found.append(notices.OTHER_CORE)
    is_command = raw.sides[side].form == "command"
    if raw.sides[side].threaded:
        found.append(notices.SEVERAL_PROCESSES if is_command else notices.MULTI_THREADED)
    if source is None and raw.calibration.multiply_cycles and (raw.sides[side].threaded or is_command):
        found.append(notices.NO_CPU_TIME)
    elif source is None:
        why_not = why_not_trusted(raw, side) or raw.why_not_counted
        found.append(notices.no_cycles(raw.calibration.why_not_estimated, why_not))
    elif doubt := why_not_trusted(raw, side):
        found.append(notices.not_counted(doubt))
    elif source == "estimated" and benchmark.runner == "kernel":
        found.append(notices.not_counted(raw.why_not_counted))
    elif raw.cycles_scope == "user" and not costs[0].estimated:
        found.append(notices.USER_CYCLES)
    counted = [
        event for event, scope in raw.events.items() if scope and metric_named(event) not in (*MEMORY, *USAGE)
    ]
    if unread := [event for event in counted if not benchmark.counters[event]]:
        found.append(
            notices.cannot_count(unread, notices.RUNS_ELSEWHERE)
            if is_command
            else notices.never_scheduled(unread)
        )
    if 0 < (calls := max(len(each.held_bytes) for each in raw.of_side(side)) - 1) < FEW_COUNTED_CALLS:
        found.append(notices.few_counted_calls(calls))
    if (growth := median(_growth(each.held_bytes) for each in raw.of_side(side))) > 0:
        found.append(notices.growing(growth))
    # Handing a launch from one process to the next is no sleep of the command's.
    if select.asleep_share(costs) > OFF_CPU_SHARE + is_command * tuning.LAUNCH_NS / max(
        benchmark.ns.value * costs[0].readings.calls, 1
    ):
        found.append(notices.WAITS_UNPINNED if raw.sides[side].threaded else notices.SLEEPS)
    typical_ns = median(each.ns[at] for each, kept in zip(costs, chosen.kept, strict=True) for at in kept)
    if (
        chosen.uneven
        and abs(benchmark.ns.value - typical_ns) > NOTICED_UNEVEN_SHARE * abs(typical_ns)
        and not benchmark.has_notice("below-resolution")
    ):
        found.append(notices.uneven(benchmark.ns.value, typical_ns))
    return found + about_earlier_calls(raw, side, benchmark.ns.value)
