"""Input policies beside hand-written harnesses and Google Benchmark, and toolchains beside separate runs."""

import json
import statistics

from running import PEERS, cyclebench, cycles_of, runs, scratch, timed
from scorecard import count_row, part, row, table

SOURCE = PEERS / "inputs.cpp"
LEARNT = [("branchy", 256), ("branchy", 4096), ("by_qsort", 1024), ("by_std_sort", 256)]
TOOLCHAINS = [("g++ -O2", "g++ -O3 -march=native"), ("g++ -O3", "clang++ -O3")]


def run(name, size, *more):
    document, elapsed_s = cyclebench("run", f"{SOURCE}:{name}", "--size", size, *more)
    return document["benchmarks"][0], elapsed_s


def cycles_ratio(new, old):
    """Return the ratio of the median cycles of two lists of runs, and how many runs of each had any cycles."""
    new, old = cycles_of(new), cycles_of(old)
    return statistics.median(new) / statistics.median(old), min(len(new), len(old))


def beside_harness(harness, how, name, size, *more):
    """Return our figures in ns, the passes of each of the harness's runs, and the input policies that we used."""
    ours, theirs = [], []
    for seed in range(runs(3)):
        ours.append(run(name, size, "--seed", seed, *more)[0])
        theirs.append(list(map(float, timed(harness, how, name, size)[0].stdout.split())))
    return [each["ns"]["value"] for each in ours], theirs, {each["inputs"] for each in ours}


@part("Inputs that the branch predictor learns")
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
            len(figures),
            "within 15%",
            abs(ours / fastest - 1) <= 0.15,
        )


@part("Functions that do not depend on their input")
def unaffected():
    stayed, ratios = [], []
    for name in ("fnv1a", "copy", "chain"):
        auto, same = [], []
        for seed in range(runs(7, least=2)):
            auto.append(run(name, 1024, "--seed", seed))
            same.append(run(name, 1024, "--seed", seed, "--inputs", "same"))
        stayed += [
            each["inputs"] == "same" and not any("input" in notice["code"] for notice in each["notices"])
            for each, _ in auto
        ]
        ratios.append(cycles_ratio([each for each, _ in auto], [each for each, _ in same])[0])
        # The slower runs are those that waited for a free core.
        with_s, without_s = (statistics.quantiles(each for _, each in found)[0] for found in (auto, same))
        added = with_s / without_s - 1
        row(
            f"What `auto` adds to a run of `{name}`, lower quartile",
            f"{added:+.0%} of {without_s:.2f} s",
            len(auto),
            "15% or less",
            added <= 0.15,
        )
    detail = f"{min(ratios):.3f} to {max(ratios):.3f} of the cycles with `--inputs same`"
    count_row("Those three functions stay with `same`", stayed, (19, 20), detail)


@part("Cold inputs")
def cold(harness):
    """The wait for memory differs from run to run, with the pages that it gets, so this takes the median run."""
    figures, calls, _ = beside_harness(harness, "flushed", "sum", 512, "--inputs", "cold")
    ours, theirs = statistics.median(figures), statistics.median(map(statistics.median, calls))
    warm = run("sum", 512)[0]["ns"]["value"]
    measured = f"{ours / theirs:.2f} of the flushing harness's {theirs:,.0f} ns; {warm:,.0f} ns when warm"
    row(
        "`--inputs cold`, summing 4 KiB", measured, len(figures), "within 25%", abs(ours / theirs - 1) <= 0.25
    )


@part("Toolchains")
def toolchains():
    for old, new in TOOLCHAINS:
        paired, apart = [], []
        for seed in range(runs(3)):
            sides = "--toolchain", old, "--toolchain", new, "--seed", seed
            paired.append(
                cyclebench("compare", f"{SOURCE}:dot", "--size", 4096, *sides)[0]["comparisons"][0]["ratio"][
                    "value"
                ]
            )
            apart.append([run("dot", 4096, "--toolchain", each, "--seed", seed)[0] for each in (old, new)])
        before, after = zip(*apart, strict=True)
        ours, (theirs, count) = statistics.median(paired), cycles_ratio(after, before)
        row(
            f"`{new}` over `{old}`",
            f"{ours:.3f} paired, {theirs:.3f} from separate runs",
            count,
            "within 5%",
            abs(ours / theirs - 1) <= 0.05,
        )


if __name__ == "__main__":
    with table(__file__), scratch() as folder:
        flags = "-O2", "-falign-functions=64", "-lbenchmark", "-lpthread"
        timed("c++", PEERS / "inputs_harness.cpp", "-o", folder / "harness", *flags)
        learnt(folder / "harness")
        cold(folder / "harness")
        unaffected()
        toolchains()
