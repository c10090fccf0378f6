"""Whether what a function's buffers hold changes its cost, and whether the cost depends on the calls before."""

from collections.abc import Sequence

from cyclebench import tuning
from cyclebench.analysis.per_call import Costs, costs_of
from cyclebench.analysis.raw_samples import RawSamples
from cyclebench.model import Notice, notices
from cyclebench.stats.location import median

FEWEST_ROUNDS, AGREEING_SHARE = 5, 0.8
MIN_DRIFT_SAMPLES, MIN_DRIFT_REPLICATES = 6, 3


def differ(repeated_ns: Sequence[float], other_ns: Sequence[float]) -> bool:
    """Two policies, which took turns."""
    least = tuning.INPUTS_DIFFER if len(repeated_ns) >= FEWEST_ROUNDS else tuning.INPUTS_DIFFER_AT_A_GLANCE
    for low, high in ((repeated_ns, other_ns), (other_ns, repeated_ns)):
        ratios = [(b - tuning.NATIVE_RESOLUTION_NS) / max(a, 0.1) for a, b in zip(low, high, strict=True)]
        agreeing = sum(ratio > 1 + least / 2 for ratio in ratios) / len(ratios)
        if median(ratios) > 1 + least and agreeing >= AGREEING_SHARE:
            return True
    return False


def about_earlier_calls(raw: RawSamples, side: int, steady_ns: float) -> list[Notice]:
    costs, found = costs_of(raw, side), []
    if (first_ns := _telling_first_call(raw, side, steady_ns)) is not None:
        found.append(notices.slow_first_call(first_ns, raw.sides[side].form))
    changes = [_drift(each) for each in costs if len(each.ns) - each.start >= MIN_DRIFT_SAMPLES]
    for drifts in (
        [each > tuning.DRIFT_UP for each in changes],
        [each < tuning.DRIFT_DOWN for each in changes],
    ):
        if len(drifts) >= MIN_DRIFT_REPLICATES and sum(drifts) > AGREEING_SHARE * len(drifts):
            found.append(notices.drifting(median(changes) > 1, raw.sides[side].form))
    return found


def _telling_first_call(raw: RawSamples, side: int, steady_ns: float) -> float | None:
    """Its time, if the later calls seem to have had less to do. Any first call is slow for cold caches and page faults."""
    firsts = [each for each in raw.of_side(side) if each.first_ticks]
    if not firsts:
        return None
    times_ns = [(each.first_ticks or 0) * raw.calibration.ns_per_tick for each in firsts]
    seen = {each.first_call for each in firsts}
    if seen == {"spent"}:
        return median(times_ns)
    factor, floor_ns = tuning.CHANGED_FIRST_CALL if seen <= {"spent", "changed"} else tuning.CACHED_FIRST_CALL
    # Faults excuse it only for as many pages as a later call has time to touch.
    most_faults = tuning.CODE_FAULTS + steady_ns / tuning.PAGE_TOUCH_NS
    faults = (min(each.first_faults, most_faults) for each in firsts)
    work_ns = min(ns - tuning.FAULT_NS * count for ns, count in zip(times_ns, faults, strict=True))
    # With nothing seen to change and no second replicate, it may only have met a pause of the host's.
    floor_ns += tuning.PAUSE_NS * (len(firsts) == 1 and seen == {""})
    return median(times_ns) if "imported" not in seen and work_ns > factor * steady_ns + floor_ns else None


def _drift(costs: Costs) -> float:
    """A worker's last samples over its first."""
    ns = costs.ns[costs.start :]
    values = [each * rate for each, rate in zip(ns, costs.rates[costs.start :], strict=False)] or ns
    quarter, slack = max(len(values) // 4, 2), costs.overhead_ns + costs.step_ns
    return (max(median(values[-quarter:]), 0) + slack) / (max(median(values[:quarter]), 0) + slack or 1)
