"""Input policies beside hand-written harnesses and Google Benchmark, and toolchains beside separate runs."""

import json
import statistics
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


def quietest(values):
    """Our figure is that of an idle core. A harness cannot see a busy sibling, so its best run of several stands for it."""
    return min(values)


def beside_harness(harness, how, name, size, *more):
    """Ours and the harness's in ns, and our policies."""
    ours, theirs = [], []
    for seed in range(runs(5)):
        ours.append(run(name, size, "--seed", seed, *more)[0])
        theirs.append(statistics.median(map(float, timed(harness, how, name, size)[0].stdout.split())))
    return quietest(each["ns"]["value"] for each in ours), quietest(theirs), {each["inputs"] for each in ours}


def learnt(harness):
    for name, size in LEARNT:
        ours, theirs, policies = beside_harness(harness, "rotating", name, size)
        output = timed(harness, "google", name, size, "--benchmark_format=json")[0].stdout
        google = json.loads(output)["benchmarks"][0]["real_time"]
        measured = f"{ours / theirs:.2f} of the rotating harness's {theirs:,.0f} ns, as {' and '.join(sorted(policies))}"
        row(
            f"`{name}` of {size}",
            f"{measured}; Google Benchmark {google / theirs:.2f}",
            "within 15%",
            abs(ours / theirs - 1) <= 0.15,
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
        cycles, times_s = (
            [statistics.median(value(*each) for each in found) for found in (auto, same)]
            for value in (lambda each, _: each["cycles"]["value"], lambda _, elapsed_s: elapsed_s)
        )
        measured = f"{quiet} of {len(auto)}; {cycles[0] / cycles[1]:.3f} of the cycles with `--inputs same`"
        row(f"`{name}` stays with `same`", measured, "19 of 20", quiet >= 0.95 * len(auto))
        added = times_s[0] / times_s[1] - 1
        row(
            f"What `auto` adds to a run of `{name}`",
            f"{added:+.0%} of {times_s[1]:.2f} s",
            "15% or less",
            added <= 0.15,
        )


def cold(harness):
    ours, theirs, _ = beside_harness(harness, "flushed", "sum", 512, "--inputs", "cold")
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
            before, after = (
                run("dot", 4096, "--toolchain", each, "--seed", seed)[0]["cycles"]["value"]
                for each in (old, new)
            )
            apart.append(after / before)
        ours, theirs = map(statistics.median, (paired, apart))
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
