"""Adds what some recordings show to a result."""

from collections.abc import Sequence

from cyclebench.analysis.benchmarks import benchmark_of
from cyclebench.analysis.exact import compare_exact
from cyclebench.analysis.fits import fits_of
from cyclebench.analysis.paired import compare_paired
from cyclebench.analysis.raw_samples import RawSamples
from cyclebench.model import Benchmark, Comparison, Result

# The sides share a core alike, and a comparison says for itself what it lacks.
_NOT_PASSED_ON = ("shared-core", "few-replicates", "below-resolution", "unavailable", "simulated")


def add_recordings(result: Result, recordings: Sequence[RawSamples]) -> list[Benchmark]:
    """The recordings of one plan. Returns the benchmarks that it added."""
    measured = [[benchmark_of(raw, side) for side in range(len(raw.sides))] for raw in recordings]
    # A side that takes no size is in every recording of a sweep, and is listed once.
    found: dict[tuple[int, str, int | None], Benchmark] = {}
    for side in range(max(map(len, measured), default=0)):
        for benchmark in (sides[side] for sides in measured):
            if (side, benchmark.id, benchmark.size) not in found or benchmark.status == "failed":
                found[side, benchmark.id, benchmark.size] = benchmark
    # The sides of one benchmark stand together.
    places = {identifier: at for at, identifier in enumerate(dict.fromkeys(key[1] for key in found))}
    result.benchmarks += sorted(found.values(), key=lambda each: places[each.id])
    result.fits += fits_of(found.values())
    for raw, sides in zip(recordings, measured, strict=True):
        result.comparisons += [
            _comparison(raw, sides, side)
            for side in range(1, len(sides))
            if sides[0].samples and sides[side].samples
        ]
    return list(found.values())


def _comparison(raw: RawSamples, sides: Sequence[Benchmark], side: int) -> Comparison:
    baseline, candidate = sides[0], sides[side]
    exact = baseline.runner == "simulator"
    comparison = (
        compare_exact(baseline, candidate, raw.size, raw.criteria) if exact else compare_paired(raw, side)
    )
    theirs = (each for each in (*baseline.notices, *candidate.notices) if each.code not in _NOT_PASSED_ON)
    comparison.notices = list(dict.fromkeys([*raw.notices, *comparison.notices, *theirs]))
    # The shortest names that tell the sides apart.
    if baseline.side:
        comparison.baseline_name, comparison.candidate_name = baseline.side, candidate.name
        comparison.candidate_side = candidate.side
    elif len({each.name for each in sides}) == len(sides):
        comparison.baseline_name, comparison.candidate_name = baseline.name, candidate.name
    else:
        comparison.baseline_name, comparison.candidate_name = baseline.id, candidate.id
    return comparison
