"""Whether a side's cycles come from the counter or from the estimate. No counter is trusted unchecked."""

from cyclebench.analysis.raw_samples import RawSamples
from cyclebench.stats.location import median

# Interrupts are kernel work too, so a counter of user mode always falls a little short of the estimate.
USER_CYCLES_SHARE = 0.97
# The estimate includes whatever a hypervisor took unseen, so a counter of both modes is doubted only below this.
ALL_CYCLES_SHARE = 0.5


def cycles_source(raw: RawSamples, side: int) -> str | None:
    """`counted`, `estimated` or None."""
    if not raw.summaries_of(side):
        return None
    if _is_counted(raw, side) and not why_not_trusted(raw, side):
        return "counted"
    return "estimated" if has_series(raw, side, "estimated") else None


def has_series(raw: RawSamples, side: int, series: str) -> bool:
    return all(series in each.whole.levels for each in raw.summaries_of(side))


def why_not_trusted(raw: RawSamples, side: int) -> str | None:
    """Why the cycles that were counted are not used, if so."""
    summaries = raw.summaries_of(side)
    if not _is_counted(raw, side):
        return None
    if any(each.counter_is_dead for each in summaries):
        return "the cycle counter reads 0, as in some virtual machines"
    if not has_series(raw, side, "estimated"):
        return None
    is_user = raw.cycles_scope == "user"
    share, short = USER_CYCLES_SHARE if is_user else ALL_CYCLES_SHARE, 0.0
    # Over all the samples, since a rare system call is in few replicates.
    for each in summaries:
        levels, resolution = each.whole.levels, (each.stored.resolution_ns or 0) * median(each.rates)
        short += each.whole.samples * (share * levels["estimated"].mean - levels["counted"].mean - resolution)
    if short <= 0:
        return None
    if is_user:
        return "the counter may not count the kernel here, and some of this work is done there"
    return "the cycle counter reads less than half of what the reference chain shows"


def _is_counted(raw: RawSamples, side: int) -> bool:
    # A counter follows all of a process that is launched, but otherwise only the calling thread.
    is_partial = raw.sides[side].threaded and not raw.sides[side].is_whole_process
    return not is_partial and has_series(raw, side, "counted")
