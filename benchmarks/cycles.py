"""Whether cycles are right and repeatable, beside published latencies, Google Benchmark and timeit."""

import json
import platform
import re
import statistics
import sys
import time

from running import (
    CYCLEBENCH,
    PEERS,
    cv,
    cyclebench,
    cycles_of,
    error_range,
    has_notice,
    loaded,
    machine,
    runs,
    scratch,
    spread,
    timed,
)
from scorecard import both_counts, count_row, not_measured, part, row, table, time_row

from cyclebench.machine.published import published_latency

CHAINS, PROGRAM = PEERS / "chains.c", PEERS / "chain_program.c"
FNV = PEERS.parents[1] / "examples" / "hash.c"
MULTIPLY = "imul rax, rax" if platform.machine() == "x86_64" else "mul x0, x0, x0"
ADD = "add rax, rbx" if platform.machine() == "x86_64" else "add x0, x0, x1"
LOOP = "t = 0\nfor i in range(1000): t += i"
PROGRAM_MULTIPLIES = 20_000_000


def run(*arguments, **options):
    """Return the benchmark that one `cyclebench run` measures."""
    return cyclebench("run", *arguments, **options)[0]["benchmarks"][0]


def is_within(figure, truth, share):
    return bool(figure) and abs(figure["value"] / truth - 1) <= share


def off_by(figures, truth):
    return f"off by {error_range([each['value'] / truth - 1 for each in figures if each])}"


@part("Uniform chains")
def uniform_chains(multiply):
    for what, name, truth in (
        ("multiplies", "multiplies", 1000 * multiply),
        ("additions", "additions", 10_000),
        ("multiply, rotate and xor", "multiply_rotate_xor", 700 * (multiply + 2)),
        ("add, rotate and xor", "add_rotate_xor", 30_000),
        ("multiply and add", "multiply_add", 100_000 * (multiply + 1)),
    ):
        found = [run(f"{CHAINS}:{name}") for _ in range(runs(20))]
        right = [is_within(each["cycles"], truth, 0.005) and not has_notice(each, "uneven") for each in found]
        detail = off_by([each["cycles"] for each in found], truth)
        for code in ("uneven", "shared-core"):
            if count := sum(has_notice(each, code) for each in found):
                detail += f"; {count} `{code}`"
        count_row(f"{truth:,} cycles of {what}: within 0.5%, and not `uneven`", right, (19, 20), detail)


@part("Costs in a minority of calls")
def rare_costs(multiply):
    truth = 1200 * multiply
    for what, name in (("10th", "every_10th"), ("2,000th", "every_2000th")):
        figures = [run(f"{CHAINS}:{name}")["cycles"] for _ in range(runs(10))]
        count_row(
            f"Every {what} call adds 20% to a chain's mean: within 2% of that mean",
            [is_within(each, truth, 0.02) for each in figures],
            (9, 10),
            off_by(figures, truth),
        )


@part("Single instructions and FNV-1a")
def small_costs(multiply):
    for what, arguments, truth in (
        ("A multiply as `--asm`", ["--asm", MULTIPLY], multiply),
        ("An addition as `--asm`", ["--asm", ADD], 1),
        ("A byte of FNV-1a, from 64 B to 64 KiB", [FNV, "--size", "64..64K"], 1 + multiply),
    ):
        figures = []
        for _ in range(runs(10)):
            document = cyclebench("run", *arguments)[0]
            fits = document["fits"]
            figures.append(fits[0]["cycles_per_unit"] if fits else document["benchmarks"][0]["cycles"])
        right = [is_within(each, truth, 0.01) for each in figures]
        count_row(f"{what}: within 1% of {truth}", right, (9, 10), off_by(figures, truth))


@part("Long chains")
def long_chains(multiply, state, count):
    """Each figure is the median run's, less the median run of an empty program where the chain is a program."""
    truth = multiply * PROGRAM_MULTIPLIES
    function = f"{PROGRAM}:two_threads", "--arg", f"multiplies={PROGRAM_MULTIPLIES}", "--cflags", "-pthread"
    with scratch() as folder:
        timed("cc", "-O2", "-pthread", PROGRAM, "-o", folder / "chain")

        def read(*target):
            return cycles_of([run(*target, "--seed", seed, cwd=folder) for seed in range(runs(count))])

        empty = statistics.median(read("--command", "./chain 0"))
        one, two = (
            ("--command", f"./chain {PROGRAM_MULTIPLIES}"),
            ("--command", f"./chain {PROGRAM_MULTIPLIES} 2"),
        )
        for what, target, overhead, expected, within in (
            ("A program that is one chain, less an empty one", one, empty, truth, 0.015),
            ("Two threads in a program, less an empty one", two, empty, 2 * truth, 0.05),
            ("Two threads in a function", function, 0, 2 * truth, 0.05),
        ):
            errors = [(each - overhead) / expected - 1 for each in read(*target)]
            error = statistics.median(errors)
            measured = f"{error:+.2%} from {expected / 1e6:.0f} million cycles ({error_range(errors)})"
            row(f"{what}, {state}", measured, len(errors), f"within {within * 100:g}%", abs(error) <= within)


def build_peer(source, program):
    """Compile the source's `multiplies` under Google Benchmark, and return the seconds that it took."""
    flags = ["-O2", f'-DSOURCE="{source}"', "-lbenchmark", "-lpthread"]
    return timed("c++", PEERS / "google_benchmark.cpp", "-o", program, *flags)[1]


@part("Beside Google Benchmark")
def edit_to_answer():
    benchmarks, reported, ours_s, theirs_s = [], [], [], []
    with scratch() as folder:
        source, peer = folder / "edited.c", folder / "peer"
        function = f"{(PEERS / 'chain.h').read_text()}\nCHAIN(multiplies, MULTIPLY, 10)\n"
        for _ in range(runs(10)):
            # The time makes each edit one that no build cache has seen, even in an earlier run of this script.
            source.write_text(f"{function}long long edit = {time.time_ns()};\n")
            ours_s.append(timed(CYCLEBENCH, "run", f"{source}:multiplies")[1])
            build_s = build_peer(source, peer)
            done, run_s = timed(peer, "--benchmark_format=json")
            theirs_s.append(build_s + run_s)
            reported.append(json.loads(done.stdout)["benchmarks"][0]["real_time"])
            benchmarks.append(run(f"{source}:multiplies"))
    time_row("Edit to answer for one C function", ours_s, theirs_s, "Google Benchmark's", 0.35)
    ours = cycles_of(benchmarks)
    measured = f"{spread(ours):.2%} (Google Benchmark {spread(reported):.1%})"
    row(
        "Range of that function's cost",
        measured,
        both_counts(ours, reported),
        "0.5% or less",
        spread(ours) <= 0.005,
    )


@part("Beside timeit")
def python_loop():
    benchmarks, bests, ours_s, theirs_s = [], [], [], []
    for _ in range(runs(20, least=2)):
        document, elapsed_s = cyclebench("run", "-c", LOOP)
        benchmarks.append(document["benchmarks"][0])
        ours_s.append(elapsed_s)
        done, elapsed_s = timed(sys.executable, "-m", "timeit", "-u", "usec", LOOP)
        bests.append(float(re.search(r"best of 5: (\S+)", done.stdout)[1]))
        theirs_s.append(elapsed_s)
    time_row("A Python loop, whole process", ours_s, theirs_s, "timeit's", 0.5)
    values = cycles_of(benchmarks)
    row(
        "Its coefficient of variation",
        f"{cv(values):.1%} against timeit's {cv(bests):.1%}",
        both_counts(values, bests),
        "half or less",
        cv(values) <= cv(bests) / 2,
    )
    unflagged = cycles_of([each for each in benchmarks if not has_notice(each, "shared-core")])
    if 1 < len(unflagged) < len(values):
        row("The same, in the runs not flagged `shared-core`", f"{cv(unflagged):.1%}", len(unflagged))
    figures = [each["cycles"] for each in benchmarks]
    bounded = [each for each in figures if each and each["low"] is not None]
    held = [each in bounded and each["low"] <= statistics.median(values) <= each["high"] for each in figures]
    count_row("Its interval holds the median of all runs", held, (17, 20))
    width = statistics.median((each["high"] - each["low"]) / 2 for each in bounded) / statistics.stdev(values)
    row(
        "Its half-width",
        f"{width:.1f} between-run standard deviations",
        len(bounded),
        "3 or less",
        width <= 3,
    )


def known_costs():
    multiply = published_latency(machine()["core"], "mul")
    if multiply is None:
        not_measured("Chains of known cost", "this core has no published latencies")
        return
    uniform_chains(multiply)
    rare_costs(multiply)
    long_chains(multiply, "idle", 5)
    with loaded():
        long_chains(multiply, "loaded", 3)
    small_costs(multiply)


if __name__ == "__main__":
    with table(__file__):
        known_costs()
        edit_to_answer()
        python_loop()
