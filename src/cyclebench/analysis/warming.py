"""Counts a rare cost that fell in the calls which only warm the core or the caches for a sample.

Those calls run cold, so their usual cost says nothing. But a rare cost falls in one of them as readily as in any other.
So the spikes in both kinds of call are added up, and divided among all the calls. On average that leaves a mean as it
was, but it no longer depends on which call a spike fell in.
"""

from collections.abc import Sequence

from cyclebench.analysis.per_call import Costs
from cyclebench.stats.location import median

# A spike adds this many usual samples. A smaller cost matters only if it is frequent, and then the samples meet it.
SPIKE_SAMPLES = 4


def series_with_warming(costs: Costs, ns_per_tick: float) -> dict[str, list[float]]:
    """Each measured series of time and of cycles, for taking its mean. The time leaves out other processes."""
    readings, series = costs.readings, costs.timed | {"ns": costs.own_ns}
    if not any(readings.warming_batches):
        return series
    scale = ns_per_tick / readings.calls
    ns = [each * scale for each in readings.warming_ticks]
    cycles = [
        each * scale * rate for each, rate in zip(readings.warming_cpu_ticks, costs.rates, strict=False)
    ]
    for name, values in series.items():
        if warming := ns if name == "ns" else cycles:
            series[name] = _with_spikes_shared(values, warming, readings.warming_batches)
    return series


def _with_spikes_shared(
    values: Sequence[float], warming: Sequence[float], batches: Sequence[float]
) -> list[float]:
    """`warming` is what the warming calls before each sample cost, in the unit of `values`."""
    usual = median(values)
    usual_warming = median(cost / share for cost, share in zip(warming, batches, strict=True) if share)
    # A warming call has the loop's own cost in it, so this is above nothing even for an empty body.
    least = SPIKE_SAMPLES * max(usual, usual_warming)
    sampled_share = len(values) / (len(values) + sum(batches))
    shared = []
    for value, cost, share in zip(values, warming, batches, strict=True):
        own, other = (each if each > least else 0.0 for each in (value - usual, cost - usual_warming * share))
        shared.append(value - own + sampled_share * (own + other))
    return shared
