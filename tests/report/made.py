"""Results made up for tests, with known figures, and the real ones kept as fixtures."""

import itertools
import random
from pathlib import Path

from cyclebench.api.reports import render
from cyclebench.model import (
    Benchmark,
    Build,
    Cache,
    Comparison,
    Count,
    Figure,
    Fit,
    Gate,
    Link,
    Machine,
    Notice,
    Region,
    Result,
    Samples,
    Topology,
)
from cyclebench.model.links import LinkSummary
from cyclebench.model.regions import Recording
from cyclebench.report.files import Saved

V1 = Path(__file__).resolve().parents[1] / "fixtures" / "v1"
FIXTURES = sorted(V1.parent.glob("v*/*.json"))

NAMES = [
    "n" * 299 + "1",
    "n" * 299 + "2",
    "a/b",
    "\"double\" 'single'",
    "計算\u3000する é",
    "[red]x[/red]",
    "<b>bold</b>",
    "</title></svg></pre><script>console.log(1)</script>",
    '"><img src="x.png">',
    "=1+1",
    "{{ 7*7 }} {0} %s",
    "a|b `c` *d* _e_ ~~f~~ [g](h) &amp; $i$ \\",
    "@nobody #12 :smile:",
]


def figure(value, source="timer", share=0.01):
    return Figure(value, value * (1 - share), value * (1 + share), source)


def benchmark(name="f", ns=100.0, **fields):
    """Five workers, whose values are `ns` and 1% and 2% either side. A nanosecond is three cycles."""
    scatter = random.Random(1)
    samples = []
    for offset in (-0.02, -0.01, 0, 0.01, 0.02):
        spread = [abs(scatter.gauss(0, 0.02)) for _ in range(10)]
        times = [ns * (1 + offset + side * each) for each in spread for side in (-1, 1)]
        samples.append(Samples(calls=10, ns=times, cycles=[3 * each for each in times]))
    known = {"id": name, "ns": figure(ns), "cycles": figure(3 * ns, "estimated"), "samples": samples}
    return Benchmark(name=name, **(known | fields))


def sweep(name, per_byte_ns, fixed_ns=0, sizes=(64, 256, 1024, 4096)):
    return [
        benchmark(name, fixed_ns + per_byte_ns * size, size=size, info={"unit": "byte"}) for size in sizes
    ]


def ladder():
    levels = [(32 << 10, "L1", 1.3), (512 << 10, "L2", 4), (16 << 20, "L3", 15), (1 << 40, "memory", 100)]
    steps = []
    for size in (1 << power for power in range(12, 29)):
        level, ns = next((name, ns) for most, name, ns in levels if size <= most)
        steps.append(
            benchmark("load", ns, id="memory:load", size=size, info={"suite": "memory", "level": level})
        )
    caches = [
        Cache(1, "data", 32 << 10),
        Cache(1, "instruction", 64 << 10),
        Cache(2, "unified", 512 << 10),
        Cache(3, "unified", 32 << 20),
    ]
    return Result(benchmarks=steps, machine=Machine(topology=Topology(caches=caches)))


def cores(count):
    """Two groups of CPUs: 20 ns within, 120 ns between."""
    links = [
        Link(
            transport="line",
            cpus=[a, b],
            one_way_ns=figure(20.0 if (2 * a < count) == (2 * b < count) else 120.0),
        )
        for a, b in itertools.combinations(range(count), 2)
    ]
    return Result(links=links, link_summary=LinkSummary(groupings=[]))


def night(day, *benchmarks, cpu="One CPU"):
    return Result(
        created=f"2026-03-{day:02}T02:00:00Z", machine=Machine(cpu=cpu), benchmarks=list(benchmarks)
    )


def named_everywhere(name):
    """A result with `name` in every field that holds a user's text."""
    notices = [Notice("note", name, "informs")]
    texts = {
        "group": name,
        "call": name,
        "returned": name,
        "disassembly": [name],
        "build": Build(name, [name]),
    }
    counters = {name: Count(5, 4, 6, "counted", "user")}
    return Result(
        label=name,
        machine=Machine(cpu=name, kernel=name, git_commit=name),
        benchmarks=[
            *(
                benchmark(name, size=size, info={"unit": "byte"}, counters=counters, notices=notices, **texts)
                for size in (1, 2)
            ),
            Benchmark(id="broken", name="broken", status="failed", error=f"{name}\n{name}"),
        ],
        fits=[Fit(id=name, sizes=[1, 2], cycles_per_unit=figure(1), cycles_fixed=figure(1))],
        comparisons=[
            Comparison(baseline="broken", candidate=name, size=1, ratio=figure(1.5), verdict="slower")
        ],
        gate=Gate(limit=0.05, passed=False, tripped=[0]),
        regions=[Region(name=name, count=1, mean_ns=5, min_ns=5, p50_ns=5, max_ns=5)],
        recording=Recording(command=[name], exit_status=0),
        links=[Link(transport=name, size=size, one_way_ns=figure(50)) for size in (8, 64)],
        notices=notices,
    )


def rendered(form, *results):
    return render([Saved(f"r{at}.json", result) for at, result in enumerate(results)], form).text
