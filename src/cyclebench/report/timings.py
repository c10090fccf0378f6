"""What other tools' formats can hold of a result: named times, with one value for each replicate."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from cyclebench.model import Benchmark, Notice, Result
from cyclebench.model.metrics import CPU_TIME
from cyclebench.report.blocks import printable
from cyclebench.report.files import Saved, distinct
from cyclebench.report.sections import links

WorkerValues = Callable[[Benchmark, str], list[float]]


class Timing(NamedTuple):
    name: str
    result: Result
    notices: list[Notice]
    values_ns: Sequence[float] = ()
    """One for each worker. Readers test values as if independent, which one worker's samples are not."""
    calls: Sequence[int] = ()
    """How many calls lie behind each value."""
    cpu_ns: Sequence[float] = ()
    """The CPU time that goes with each value, if it was measured."""
    counts: Sequence[tuple[str, list[float]]] = ()
    """Cycles and events, each under a name that gives its source."""
    why_not: str | None = None
    """Why it cannot be exported."""
    benchmark: Benchmark | None = None


def timings(files: Sequence[Saved], worker_values: WorkerValues) -> list[Timing]:
    found = [
        (file.name, timing)
        for file in files
        for timing in (*_benchmarks(file.result, worker_values), *_regions(file.result), *_links(file.result))
    ]
    holders = Counter(name for _, name in {(file, timing.name) for file, timing in found})
    names = [f"{each.name} [{file}]" if holders[each.name] > 1 else each.name for file, each in found]
    names = distinct([printable(name).strip() or "unnamed" for name in names])
    return [_checked(timing._replace(name=name)) for name, (_, timing) in zip(names, found, strict=True)]


def _checked(timing: Timing) -> Timing:
    if timing.why_not is None and not timing.values_ns:
        return timing._replace(why_not="it has no time")
    if timing.why_not is None and min(timing.values_ns) / 1e9 <= 0:
        return timing._replace(why_not="its time cannot be told from zero")
    return timing


def _benchmarks(result: Result, worker_values: WorkerValues) -> Iterator[Timing]:
    uses = Counter((each.id, each.size) for each in result.benchmarks)
    for each in result.benchmarks:
        # Readers match on the name alone, and unlike modes and runners must not match.
        parts = (each.id, each.size, each.mode.replace("throughput", ""), each.runner.replace("process", ""))
        name = "/".join(str(part) for part in parts if part not in (None, ""))
        name += f" @ {each.side}" if each.side and uses[each.id, each.size] > 1 else ""
        timing = Timing(name, result, each.notices, benchmark=each)
        if each.status == "failed":
            yield timing._replace(why_not="it failed")
        elif each.has_notice("below-resolution"):
            yield timing._replace(why_not="it cannot be told from an empty body")
        elif each.ns is None:
            yield timing
        else:
            yield _with_values(timing, each, worker_values)


def _with_values(timing: Timing, benchmark: Benchmark, worker_values: WorkerValues) -> Timing:
    assert benchmark.ns
    figures = {**benchmark.counters, "cycles": benchmark.cycles}
    if values_ns := worker_values(benchmark, "ns"):
        calls = [each.calls * kept for each in benchmark.samples if (kept := len(each.kept(each.ns)))]
        values = {name: worker_values(benchmark, name) for name in figures}
    else:
        values_ns, calls = [benchmark.ns.value], [1]
        values = {name: [figure.value] for name, figure in figures.items() if figure}
    if benchmark.has_notice("off-cpu") or benchmark.has_notice("multi-threaded"):
        cpu_ns = values.get(CPU_TIME.name) or [
            each.cpu_ns for each in benchmark.samples if each.cpu_ns is not None and each.kept(each.ns)
        ]
    else:
        cpu_ns = values_ns
    return timing._replace(
        values_ns=values_ns,
        calls=[max(count, 1) for count in calls],
        cpu_ns=cpu_ns if len(cpu_ns) == len(values_ns) else (),
        counts=[
            (printable(f"{name}_{figure.source}"), values[name])
            for name, figure in figures.items()
            if figure and len(values[name]) == len(values_ns)
        ],
    )


def _regions(result: Result) -> Iterator[Timing]:
    for each in result.regions:
        values_ns = [] if each.mean_ns is None else [each.mean_ns]
        yield Timing(f"region:{each.name}", result, each.notices, values_ns, [max(each.count, 1)])


def _links(result: Result) -> Iterator[Timing]:
    for link in result.links:
        for key in ("one_way_ns", "stream_ns"):
            if (figure := getattr(link, key)) or key == "one_way_ns":
                values_ns = (link.replicates.get(key) or [figure.value]) if figure else []
                name = f"{links.subject(link)} {key.removesuffix('_ns')}"
                yield Timing(name, result, link.notices, values_ns, [1] * len(values_ns))
