"""From sums to the regions of a result, with what must be said about them."""

from typing import Any, Literal

from cyclebench import _core
from cyclebench.clock import timebase
from cyclebench.model import Notice, Region, Result, notices
from cyclebench.model.regions import RegionEvent
from cyclebench.regions.cycles import Rate, add_cycles
from cyclebench.regions.records import add_records, read_records
from cyclebench.regions.sums import EventSums, RegionSums, bucket_top_ns
from cyclebench.regions.watch import Capture, watch

_SCOPES: dict[int, Literal["user", "kernel", "both"]] = {1: "user", 2: "kernel", 3: "both"}


class RegionTable(dict[str, Region]):
    """A dictionary that prints as a table."""

    def as_dict(self) -> dict[str, dict[str, Any]]:
        """Each region as plain data."""
        return {name: region.as_dict() for name, region in self.items()}

    def __repr__(self) -> str:
        return repr(Result(regions=list(self.values()))) if self else "{}"

    def _repr_html_(self) -> str:
        return Result(regions=list(self.values()))._repr_html_()


def snapshot(capture: Capture) -> RegionTable:
    from cyclebench.regions.settings import current

    sums: dict[str, RegionSums] = {}
    for data in capture.records:
        add_records(sums, read_records(data))
    table = RegionTable({name: summarise(name, each) for name, each in sums.items()})
    for probe in list(current.probes.values()):
        if probe.plan and probe.plan.notices:
            for region in table.values():
                if region.counters.keys() >= set(probe.names):
                    region.notices += [each for each in probe.plan.notices if each not in region.notices]
    if table:
        _add_cycles(table, sums, capture)
    return table


def _add_cycles(table: RegionTable, sums: dict[str, RegionSums], capture: Capture) -> None:
    watch.read_clock()
    estimate, base = watch.rates.estimate_ghz(), timebase()
    rate = Rate(*estimate) if estimate else watch.clock.why_not
    step_ns = base.to_ns(base.step_ticks or 1)
    for name, region in table.items():
        add_cycles(region, sums[name].on_cpu_ns, rate, capture.usage(name), step_ns)


def summarise(name: str, sums: RegionSums) -> Region:
    region = Region(name=name, count=sums.count, total_ns=sums.total_ns)
    if name == _core.OTHER_REGIONS:
        region.notices.append(notices.too_many_names(_core.MAX_REGION_NAMES))
    if not sums.count:
        return region
    region.mean_ns, region.overhead_ns = sums.total_ns / sums.count, sums.overhead_ns / sums.count
    region.min_ns, region.max_ns = sums.min_ns, sums.max_ns
    region.p50_ns, region.p90_ns, region.p99_ns = sums.percentiles_ns(50, 90, 99)
    region.buckets = [(bucket_top_ns(bucket), count) for bucket, count in sorted(sums.buckets.items())]
    if region.mean_ns < 0:
        region.notices.append(notices.below_overhead("time"))
    for event, each in sums.events.items():
        region.counters[event] = mean = each.mean()
        if mean is not None:
            region.events[event] = RegionEvent(
                total=(each.total - each.overhead) * each.scale,
                entries=each.entries,
                overhead=each.overhead * each.scale / each.entries,
                source="scaled" if each.scaled else "counted",
                scope=_SCOPES.get(min(each.scopes), "user"),
            )
        region.notices += [new for new in _event_notices(event, each, mean) if new not in region.notices]
    return region


def _event_notices(event: str, sums: EventSums, mean: float | None) -> list[Notice]:
    found = []
    if sums.unread:
        why = sums.reason or "a thread could not open or read its counters; check `ulimit -n`"
        some = " in some entries" if sums.entries else ""
        found.append(notices.cannot_count([event + some], why))
    if sums.suspended:
        found.append(notices.SUSPENDED)
    if sums.entries and mean is None:
        found.append(notices.no_turn(event))
    elif sums.scaled:
        found.append(notices.scaled_in_region(event))
    if len(sums.scopes) > 1:
        found.append(notices.mixed_scopes(event))
    if mean is not None and mean < 0:
        found.append(notices.below_overhead(f"count of {event}"))
    return found
