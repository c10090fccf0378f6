"""Fits each benchmark that was measured at several sizes."""

from collections.abc import Iterable

from cyclebench.model import Benchmark, Figure, Fit, notices
from cyclebench.stats.fit import MIN_SIZES, fit_line


def fits_of(benchmarks: Iterable[Benchmark]) -> list[Fit]:
    sweeps: dict[tuple[str, str | None], list[Benchmark]] = {}
    for each in benchmarks:
        if each.size is not None and each.info.get("unit") and each.ns:
            sweeps.setdefault((each.id, each.side), []).append(each)
    return [_fit(sweep) for sweep in sweeps.values() if len(sweep) > 1]


def _fit(sweep: list[Benchmark]) -> Fit:
    sizes = [each.size or 0 for each in sweep]
    fit = Fit(
        id=sweep[0].id, side=sweep[0].side, sizes=[min(sizes), max(sizes)], unit=str(sweep[0].info["unit"])
    )

    def line(costs: list[Figure | None]) -> tuple[Figure, Figure] | tuple[None, None]:
        known = [cost for cost in costs if cost]
        if len(known) < len(costs):
            return None, None
        if len({cost.source for cost in known}) > 1:
            known = [Figure(cost.value, cost.low, cost.high, "estimated") for cost in known]
        return fit_line(sizes, known) or (None, None)

    fit.cycles_per_unit, fit.cycles_fixed = line([each.cycles for each in sweep])
    has_cycles = all(each.cycles and not each.waits for each in sweep)
    if fit.cycles_per_unit or not has_cycles:
        fit.ns_per_unit, fit.ns_fixed = line([each.ns for each in sweep])
    if len(sizes) < MIN_SIZES:
        fit.notices.append(notices.too_few_sizes(MIN_SIZES))
    elif not fit.cycles_per_unit and not fit.ns_per_unit:
        fit.notices.append(notices.NONLINEAR)
    fit.notices += [notice for each in sweep for notice in each.notices if notice.effect == "widens"][:1]
    return fit
