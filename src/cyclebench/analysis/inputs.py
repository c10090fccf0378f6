"""Whether what a function's buffers hold changes its cost, and whether the cost depends on the calls before."""

from collections.abc import Sequence

from cyclebench import tuning
from cyclebench.analysis.raw_samples import RawSamples
from cyclebench.model import Notice, notices
from cyclebench.stats.location import median

FEWEST_ROUNDS, AGREEING_SHARE = 5, 0.8
MIN_DRIFT_REPLICATES = 3


def differ(repeated_ns: Sequence[float], other_ns: Sequence[float]) -> bool:
    """Whether the costs under two input policies, which took turns, differ."""
    least = tuning.INPUTS_DIFFER if len(repeated_ns) >= FEWEST_ROUNDS else tuning.INPUTS_DIFFER_AT_A_GLANCE
    for low, high in ((repeated_ns, other_ns), (other_ns, repeated_ns)):
        ratios = [(b - tuning.NATIVE_RESOLUTION_NS) / max(a, 0.1) for a, b in zip(low, high, strict=True)]
        agreeing = sum(ratio > 1 + least / 2 for ratio in ratios) / len(ratios)
        if median(ratios) > 1 + least and agreeing >= AGREEING_SHARE:
            return True
    return False


def about_earlier_calls(raw: RawSamples, side: int, steady_ns: float) -> list[Notice]:
    found = []
    if (first_ns := _telling_first_call(raw, side, steady_ns)) is not None:
        found.append(notices.slow_first_call(first_ns, raw.sides[side].form))
    changes = [each.drift for each in raw.summaries_of(side) if each.drift is not None]
    for drifts in (
        [each > tuning.DRIFT_UP for each in changes],
        [each < tuning.DRIFT_DOWN for each in changes],
    ):
        if len(drifts) >= MIN_DRIFT_REPLICATES and sum(drifts) > AGREEING_SHARE * len(drifts):
            found.append(notices.drifting(median(changes) > 1, raw.sides[side].form))
    return found


def _telling_first_call(raw: RawSamples, side: int, steady_ns: float) -> float | None:
    """The first call's time, if later calls seem to have less to do. Cold caches and page faults slow any first call."""
    firsts = [each.first_call for each in raw.summaries_of(side) if each.first_call]
    if not firsts:
        return None
    times_ns = [each.ns for each in firsts]
    seen = {each.trait for each in firsts}
    if seen == {"spent"}:
        return median(times_ns)
    factor, floor_ns = tuning.CHANGED_FIRST_CALL if seen <= {"spent", "changed"} else tuning.CACHED_FIRST_CALL
    # Faults excuse it only for as many pages as a later call has time to touch.
    most_faults = tuning.CODE_FAULTS + steady_ns / tuning.PAGE_TOUCH_NS
    faults = (min(each.faults, most_faults) for each in firsts)
    work_ns = min(ns - tuning.FAULT_NS * count for ns, count in zip(times_ns, faults, strict=True))
    # With nothing seen to change and no second replicate, it may only have met a pause of the host's.
    if len(firsts) == 1 and seen == {""}:
        floor_ns += tuning.PAUSE_NS
    return median(times_ns) if "imported" not in seen and work_ns > factor * steady_ns + floor_ns else None
