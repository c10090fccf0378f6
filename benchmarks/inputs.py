"""Input policies beside hand-written harnesses and Google Benchmark, and toolchains beside separate runs."""

import json
import statistics
import sys
import tempfile
from pathlib import Path

from running import PEERS, cyclebench, host, runs, timed
from scorecard import heading, row

SOURCE = PEERS / "inputs.cpp"
LEARNT = [("branchy", 256), ("branchy", 1024), ("branchy", 4096)]
LEARNT += [(name, size) for name in ("by_qsort", "by_std_sort") for size in (256, 1024)]
TOOLCHAINS = [("g++ -O2", "g++ -O3 -march=native"), ("g++ -O3", "clang++ -O3")]


def run(name, size, *more):
    document, elapsed_s = cyclebench("run", f"{SOURCE}:{name}", "--size", size, *more)
    return document["benchmarks"][0], elapsed_s


def median_cycles(benchmarks):
    """A run has none if a busy sibling spoils its reference chains throughout."""
    found = list(benchmarks)
    for each in (each for each in found if not each["cycles"]):
        print(f"{each['name']}: {each['error'] or each['notices']}", file=sys.stderr)
    return statistics.median(each["cycles"]["value"] for each in found if each["cycles"])


def beside_harness(harness, how, name, size, *more):
    """Our figures in ns, the passes of each of the harness's runs, and our policies."""
    ours, theirs = [], []
    for seed in range(runs(5)):
        ours.append(run(name, size, "--seed", seed, *more)[0])
        theirs.append(list(map(float, timed(harness, how, name, size)[0].stdout.split())))
    return [each["ns"]["value"] for each in ours], theirs, {each["inputs"] for each in ours}


def learnt(harness):
    """Our figure is that of an idle core. A harness cannot see a busy sibling, so its fastest pass stands for one."""
    for name, size in LEARNT:
        figures, passes, policies = beside_harness(harness, "rotating", name, size)
        ours, fastest, typical = min(figures), min(map(min, passes)), min(map(statistics.median, passes))
        output = timed(harness, "google", name, size, "--benchmark_format=json")[0].stdout
        google = json.loads(output)["benchmarks"][0]["real_time"]
        row(
            f"`{name}` of {size}, as {' and '.join(sorted(policies))}",
            f"{ours / fastest:.2f} of the rotating harness's {fastest:,.0f} ns ({ours / typical:.2f} of its median); "
            f"Google Benchmark {google / fastest:.2f}",
            "within 15%",
            abs(ours / fastest - 1) <= 0.15,
        )


def unaffected():
    for name in ("fnv1a", "copy", "chain"):
        auto, same = zip(
            *(
                (run(name, 1024, "--seed", seed), run(name, 1024, "--seed", seed, "--inputs", "same"))
                for seed in range(runs(20))
            ),
            strict=True,
        )
        quiet = sum(
            each["inputs"] == "same" and not any("input" in notice["code"] for notice in each["notices"])
            for each, _ in auto
        )
        ratio = median_cycles(each for each, _ in auto) / median_cycles(each for each, _ in same)
        measured = f"{quiet} of {len(auto)}; {ratio:.3f} of the cycles with `--inputs same`"
        row(f"`{name}` stays with `same`", measured, "19 of 20", quiet >= 0.95 * len(auto))
        # The slower runs are those that waited for a free core.
        with_s, without_s = (statistics.quantiles(each for _, each in found)[0] for found in (auto, same))
        added = with_s / without_s - 1
        row(
            f"What `auto` adds to a run of `{name}`, lower quartile",
            f"{added:+.0%} of {without_s:.2f} s",
            "15% or less",
            added <= 0.15,
        )


def cold(harness):
    """The wait for memory differs from run to run, with the pages that it gets, so this takes the median run."""
    figures, calls, _ = beside_harness(harness, "flushed", "sum", 512, "--inputs", "cold")
    ours, theirs = statistics.median(figures), statistics.median(map(statistics.median, calls))
    warm = run("sum", 512)[0]["ns"]["value"]
    measured = f"{ours / theirs:.2f} of the flushing harness's {theirs:,.0f} ns; {warm:,.0f} ns when warm"
    row("`--inputs cold`, summing 4 KiB", measured, "within 25%", abs(ours / theirs - 1) <= 0.25)


def toolchains():
    for old, new in TOOLCHAINS:
        paired, apart = [], []
        for seed in range(runs(5)):
            sides = "--toolchain", old, "--toolchain", new, "--seed", seed
            paired.append(
                cyclebench("compare", f"{SOURCE}:dot", "--size", 4096, *sides)[0]["comparisons"][0]["ratio"][
                    "value"
                ]
            )
            apart.append([run("dot", 4096, "--toolchain", each, "--seed", seed)[0] for each in (old, new)])
        before, after = map(median_cycles, zip(*apart, strict=True))
        ours, theirs = statistics.median(paired), after / before
        row(
            f"`{new}` over `{old}`",
            f"{ours:.3f} paired, {theirs:.3f} from separate runs",
            "within 5%",
            abs(ours / theirs - 1) <= 0.05,
        )


if __name__ == "__main__":
    heading(f"Inputs and builds, on {host()}")
    with tempfile.TemporaryDirectory() as scratch:
        program = Path(scratch, "harness")
        timed(
            "c++",
            "-O2",
            "-falign-functions=64",
            PEERS / "inputs_harness.cpp",
            "-o",
            program,
            "-lbenchmark",
            "-lpthread",
        )
        learnt(program)
        cold(program)
    unaffected()
    toolchains()
