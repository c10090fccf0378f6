"""What a region costs, beside hand-written timers, codetiming and prometheus_client."""

import os
import statistics
import subprocess
import sys
from pathlib import Path
from time import perf_counter_ns

import codetiming
import prometheus_client
from running import PEERS, runs, scratch
from scorecard import not_measured, part, row, table

import cyclebench as cb

ROUNDS = runs(61)
ENTRIES = 5000
PROCESSES = runs(11)
MANY = 100_000_000


class HandWritten:
    def __init__(self, name):
        self.name = name

    def __enter__(self):
        self.start = perf_counter_ns()
        return self

    def __exit__(self, kind, error, traceback):
        self.elapsed = perf_counter_ns() - self.start


def nothing():
    pass


def loop(statement, **names):
    """Return a function that runs `statement` ENTRIES times, with `names` as its globals."""
    source = f"def run():\n for _ in range({ENTRIES}):\n  {statement}"
    exec(source, names := {"cb": cb, **names})
    return names["run"]


def rounds_ns(loops):
    """Return the time per entry of each loop, in each round. The loops take turns, so that noise falls on all."""
    times = {name: [] for name in loops}
    for _ in range(ROUNDS):
        for name, run in loops.items():
            start = perf_counter_ns()
            run()
            times[name].append((perf_counter_ns() - start) / ENTRIES)
        codetiming.Timer.timers.clear()
    return times


def less(times, base):
    return [each - other for each, other in zip(times, base, strict=True)]


def ratio_row(what, ours, theirs, target=None, unit="ns"):
    ratio = statistics.median(a / b for a, b in zip(ours, theirs, strict=True))
    measured = f"{ratio:.2f} ({statistics.median(ours):.0f} {unit} against {statistics.median(theirs):.0f})"
    turns = f"{len(ours)} turns"
    if target:
        row(what, measured, turns, f"{target:.2f} or less", ratio <= target)
    else:
        row(what, measured, turns)


@part("Regions in Python")
def python_costs():
    summary = prometheus_client.Summary("x", "x", registry=None)
    times = rounds_ns(
        {
            "loop": loop("pass"),
            "with": loop('with cb.region("x"): pass'),
            "class": loop('with HandWritten("x"): pass', HandWritten=HandWritten),
            "codetiming": loop('with Timer("x", logger=None): pass', Timer=codetiming.Timer),
            "prometheus": loop("with summary.time(): pass", summary=summary),
            "reads": loop("start = now(); now() - start", now=perf_counter_ns),
            "call": loop("f()", f=nothing),
            "@region": loop("f()", f=cb.region("f")(nothing)),
            "@codetiming": loop("f()", f=codetiming.Timer("f", logger=None)(nothing)),
            "@prometheus": loop("f()", f=summary.time()(nothing)),
        }
    )
    net = {name: less(each, times["call" if name[0] == "@" else "loop"]) for name, each in times.items()}
    block = '`with cb.region("x"): pass`'
    ratio_row(f"{block} over a hand-written `perf_counter_ns` class", net["with"], net["class"], 0.45)
    ratio_row(f"{block} over codetiming", net["with"], net["codetiming"])
    ratio_row(f"{block} over prometheus_client", net["with"], net["prometheus"])
    added = "What the decorator adds to a call"
    ratio_row(f"{added}, over two `perf_counter_ns()` and a subtraction", net["@region"], net["reads"], 0.40)
    ratio_row(f"{added}, over codetiming", net["@region"], net["@codetiming"])
    ratio_row(f"{added}, over prometheus_client", net["@region"], net["@prometheus"])


EMPTY = """
import cyclebench as cb
@cb.region("function")
def nothing(): pass
def main():
    for _ in range(200_000):
        with cb.region("block"): pass
    for _ in range(200_000): nothing()
main()
print(cb.region_stats()["block"].mean_ns, cb.region_stats()["function"].mean_ns)
"""

MEMORY = f"""
import itertools, cyclebench as cb
def pages(entries):
    for _ in itertools.repeat(None, entries):
        with cb.region("x"): pass
    with open("/proc/self/statm", "rb") as file:
        return int(file.read().split()[1])
pages(0)
print(pages(1000), pages({MANY} - 1000))
"""


def numbers(*command):
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    return [[float(word) for word in line.split()] for line in lines]


def empty_row(what, means_ns):
    """Each process calibrates for itself, so the worst of them is what counts."""
    measured = f"{statistics.median(means_ns):+.1f} ns ({min(means_ns):+.1f} to {max(means_ns):+.1f})"
    met = max(map(abs, means_ns)) <= 10
    row(f"An empty {what}'s mean after overhead", measured, len(means_ns), "within 10 ns", met)


@part("Memory")
def memory_row(language, command):
    what = f"Resident memory after {MANY:,} entries, less that after 1,000 ({language})"
    if not os.path.exists("/proc/self/statm"):
        return not_measured(what, "needs /proc")
    [[before, after]] = numbers(*command)
    grown_bytes = int(after - before) * os.sysconf("SC_PAGESIZE")
    return row(what, f"{grown_bytes} bytes", 1, "the same", grown_bytes <= 0)


def compile_c(folder):
    program = Path(folder, "regions")
    include, source = Path(cb.__file__).parent / "include", PEERS / "regions.c"
    subprocess.run([os.environ.get("CC", "cc"), "-O2", f"-I{include}", source, "-o", program], check=True)
    return program


@part("Regions in C")
def c_costs(program):
    outputs = [numbers(program) for _ in range(PROCESSES)]
    bare, pair, scope = zip(*(line for run in outputs for line in run[:-1]), strict=True)
    ratio_row("A C region (begin and end) over two bare timer reads", pair, bare, 1.5, "ticks")
    ratio_row("A C region (scope guard) over two bare timer reads", scope, bare, 1.5, "ticks")
    empty_row("C region", [run[-1][0] for run in outputs])


@part("Empty regions in Python")
def python_empty():
    blocks, functions = zip(*(numbers(sys.executable, "-c", EMPTY)[0] for _ in range(PROCESSES)), strict=True)
    empty_row("`with` block", blocks)
    empty_row("decorated function", functions)


def main():
    python_costs()
    python_empty()
    with scratch() as folder:
        program = compile_c(folder)
        c_costs(program)
        memory_row("C", [program, str(MANY)])
    memory_row("Python", [sys.executable, "-c", MEMORY])


if __name__ == "__main__":
    with table(__file__):
        main()
