"""Whether a side's cycles come from the counter or from the estimate. No counter is trusted unchecked."""

from cyclebench.analysis.per_call import costs_of
from cyclebench.analysis.raw_samples import RawSamples

# Interrupts are kernel work too, so a counter of user mode always falls a little short of the estimate.
USER_CYCLES_SHARE = 0.97
# The estimate includes whatever a hypervisor took unseen, so a counter of both modes is doubted only below this.
ALL_CYCLES_SHARE = 0.5


def cycles_source(raw: RawSamples, side: int) -> str | None:
    """`counted`, `estimated` or None."""
    if not (costs := costs_of(raw, side)):
        return None
    if _is_counted(raw, side) and not why_not_trusted(raw, side):
        return "counted"
    return "estimated" if all(each.estimated for each in costs) else None


def why_not_trusted(raw: RawSamples, side: int) -> str | None:
    """Why the cycles that were counted are not used, if so."""
    costs = costs_of(raw, side)
    if not _is_counted(raw, side):
        return None
    if any(each.readings.cycles and not any(each.readings.cycles.body) for each in costs):
        return "the cycle counter reads 0, as in some virtual machines"
    if not all(each.estimated for each in costs):
        return None
    is_user = raw.cycles_scope == "user"
    share = USER_CYCLES_SHARE if is_user else ALL_CYCLES_SHARE
    # Over all the samples, since a rare system call is in few replicates.
    short = sum(
        share * sum(each.estimated) - sum(each.counted) - len(each.ns) * each.resolution_ns * each.rates[0]
        for each in costs
    )
    if short <= 0:
        return None
    if is_user:
        return "the counter may not count the kernel here, and some of this work is done there"
    return "the cycle counter reads less than half of what the reference chain shows"


def _is_counted(raw: RawSamples, side: int) -> bool:
    # A counter follows a command's whole tree, but otherwise only the calling thread.
    is_partial = raw.sides[side].threaded and raw.sides[side].form != "command"
    return not is_partial and all(len(each.counted) == len(each.ns) for each in costs_of(raw, side))
