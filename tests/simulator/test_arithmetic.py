import pytest
from hypothesis import given
from hypothesis import strategies as st

from cyclebench.analysis.exact import compare_exact
from cyclebench.analysis.raw_samples import Criteria
from cyclebench.model import Benchmark, Cache, Count, Samples
from cyclebench.model.metrics import metric_named
from cyclebench.runners.simulator.batches import loops_for
from cyclebench.runners.simulator.events import parse_dump, values_of
from cyclebench.runners.simulator.geometry import geometry_of, nearest_shape


@given(st.integers(4, 1 << 16), st.integers(1, 32), st.sampled_from([16, 32, 64, 128]))
def test_any_cache_gets_a_shape_that_callgrind_takes(size_kib, ways, line_bytes):
    shape = nearest_shape(size_kib << 10, ways, line_bytes)
    sets, rest = divmod(shape.size_bytes, shape.ways * shape.line_bytes)
    assert rest == 0 and sets.bit_count() == 1 and shape.line_bytes >= 32
    assert abs(shape.size_bytes / (size_kib << 10) - 1) <= 0.5 / ways


def test_the_declared_caches_are_copied_and_the_rest_is_marked():
    geometry = geometry_of(
        [
            Cache(1, "data", 48 << 10, 64, 12),
            Cache(2, "unified", 1280 << 10, 64, 16),
            Cache(3, "unified", 1 << 25),
        ]
    )
    assert geometry.flags() == ["--I1=32768,8,64", "--D1=49152,12,64", "--LL=1310720,20,64"]
    assert geometry.inexact == ["L1i", "L2"]


def test_a_dump_is_read_by_its_summary():
    counts = parse_dump(
        "events: Ir Bc Bcm Bi Bim\nsummary: 35 2 1\nfn=(1) f\ntotals: 177 2 1 145 51\n"
    ).counts
    events = ["instructions:u", "branch-instructions", "branch-misses", "page-faults"]
    assert values_of(counts, events) == {"instructions:u": 35, "branch-instructions": 2, "branch-misses": 1}


@pytest.mark.parametrize(
    ("instructions", "max_loops", "loops"),
    [(0, 1 << 32, 10_000), (50, 1024, 1000), (6000, 1024, 100), (10**9, 9, 1)],
)
def test_batches_are_powers_of_ten(instructions, max_loops, loops):
    assert loops_for(instructions, max_loops) == loops


@pytest.mark.parametrize(
    ("metric", "old", "new", "verdict", "ratio"),
    [
        ("instructions", (1000,) * 3, (1001,) * 3, "same", 1.001),
        ("instructions", (1000,) * 3, (900,) * 3, "faster", 0.9),
        ("instructions", (0,) * 3, (1,) * 3, "slower", None),
        ("instructions", (1000, 900, 1100), (1050,) * 3, "unresolved", 1.05),
        ("l2-misses", (0.001, 0, 0.021), (0.004, 0, 0.024), "same", None),
    ],
)
def test_verdicts(metric, old, new, verdict, ratio):
    sides = (
        Benchmark(
            id="",
            name="",
            counters={metric: Count(*count, "simulated", "user")},
            samples=[Samples(calls=1000)],
        )
        for count in (old, new)
    )
    comparison = compare_exact(*sides, None, Criteria(metric_named(metric)))
    assert (comparison.verdict, comparison.ratio and comparison.ratio.value) == (verdict, ratio)
