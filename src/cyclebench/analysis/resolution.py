"""Whether a side can be told from an empty body."""

from cyclebench import tuning
from cyclebench.analysis.cycle_source import cycles_source
from cyclebench.analysis.raw_samples import RawSamples
from cyclebench.stats.location import median


def resolution_of(raw: RawSamples, side: int) -> float | None:
    """The most nanoseconds that a side may cost if it cannot be told from an empty body, and otherwise None."""
    summaries = raw.summaries_of(side)
    if raw.latency and cycles_source(raw, side) == "counted":
        cycles = median(each.whole.levels["counted"].typical for each in summaries)
        return summaries[0].stored.step_ns if cycles <= tuning.COUNTED_RESOLUTION_CYCLES else None
    limits = [(each.stored.empty_ns or 0) + (each.stored.resolution_ns or 0) for each in summaries]
    levels = (each.whole.levels["ns"] for each in summaries)
    # Half of the mean counts too, so that a body which is empty but for a rare cost is not called empty.
    excess = (max(level.typical, level.mean / 2) - limit for level, limit in zip(levels, limits, strict=True))
    return median(limits) if median(excess) <= 0 else None
