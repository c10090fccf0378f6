"""A gate that measures only what a change can reach: its time on a large suite, and whether it leaves out too much."""

import statistics
import sys

import mutations
from running import commit, cyclebench, for_seeds, git, runs, scratch, timed, write
from scorecard import both_counts, count_row, part, row, table, time_row

MODULES, FUNCTIONS, CALLERS = 10, 10, 3
TESTS = MODULES * FUNCTIONS * CALLERS
REGRESSED_MODULE, REGRESSED_FUNCTION = 3, 7
# pytest-benchmark spends about a second on each test, so it is timed on one in this many.
PEER_SAMPLE = 30
PYTEST = sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"


def module_source(module, extra=0.0):
    """`extra` is the share of further work in the regressed function."""
    sources = ["from itertools import repeat\n"]
    for function in range(FUNCTIONS):
        turns = 20 * (20 + module * FUNCTIONS + function)
        if function == REGRESSED_FUNCTION:
            turns = round(turns * (1 + extra))
        sources.append(
            f"def work{function}(times):\n    total = 0\n"
            f"    for _ in repeat(None, {turns} * times):\n        total ^= 1\n    return total\n"
        )
    return "\n".join(sources)


def id_of(module, function, times):
    return f"tests/test_part{module}.py::test_work{function}_times{times}"


def make_project(root):
    """Commit a package in which each function has three benchmarks, and return their ids."""
    files, ids = {"README.md": "", "conftest.py": "", "product/__init__.py": ""}, []
    for module in range(MODULES):
        tests = [f"from product import part{module}\n"]
        for function in range(FUNCTIONS):
            for times in range(1, CALLERS + 1):
                ids.append(id_of(module, function, times))
                name = ids[-1].partition("::")[2]
                tests.append(f"def {name}(benchmark):\n    benchmark(part{module}.work{function}, {times})\n")
        files[f"product/part{module}.py"] = module_source(module)
        files[f"tests/test_part{module}.py"] = "\n".join(tests)
    write(root, {**files, ".gitignore": "__pycache__\n"})
    git(root, "init")
    commit(root)
    return ids


def gate(root, seed):
    arguments = "compare", "--git", "HEAD", "--pytest", "tests", "--fail-above", "2%", "--seed", seed
    return cyclebench(*arguments, cwd=root, allowed=(0, 1, 3))


def peer_run_s(root, ids):
    """Estimate one pytest-benchmark run of the suite. Only the time that it spends on measuring is scaled up."""
    sample = ids[PEER_SAMPLE // 2 :: PEER_SAMPLE]
    measuring_s = timed(*PYTEST, *sample, cwd=root)[1] - disabled_run_s(root, *sample)
    return disabled_run_s(root, "tests") + PEER_SAMPLE * measuring_s


def disabled_run_s(root, *tests):
    return timed(*PYTEST, "--benchmark-disable", *tests, cwd=root)[1]


@part("A regression in a large suite")
def regression():
    regressed = {id_of(REGRESSED_MODULE, REGRESSED_FUNCTION, times) for times in range(1, CALLERS + 1)}
    with scratch() as root:
        ids = make_project(root)
        theirs_s = [2 * peer_run_s(root, ids) for _ in range(runs(1))]
        write(root, {f"product/part{REGRESSED_MODULE}.py": module_source(REGRESSED_MODULE, 0.05)})
        documents, ours_s = zip(*(gate(root, seed) for seed in range(runs(2))), strict=True)
    right = [
        each["gate"]["outcome"] == "failed"
        and {each["comparisons"][at]["candidate"] for at in each["gate"]["tripped"]} == regressed
        for each in documents
    ]
    row(
        f"5% more in a function that {CALLERS} of {TESTS} pytest benchmarks run: only those are named",
        f"{sum(right)} of {len(right)}",
        len(right),
        "every run",
        all(right),
    )
    peer = f"two pytest-benchmark runs, scaled up from one test in {PEER_SAMPLE}"
    time_row("That gate's time", ours_s, theirs_s, peer, 1 / 50)


@part("A change that reaches nothing")
def readme():
    with scratch() as root:
        make_project(root)
        write(root, {"README.md": "A product.\n"})
        theirs_s = [disabled_run_s(root, "tests") for _ in range(runs(2))]
        documents, ours_s = zip(*(gate(root, seed) for seed in range(runs(2))), strict=True)
    passed = [each["gate"]["outcome"] == "passed" for each in documents]
    measured = f"{sum(passed)} of {len(passed)}"
    row("A change to that project's README passes", measured, len(passed), "every run", all(passed))
    ours, theirs = statistics.median(ours_s), statistics.median(theirs_s)
    row(
        "That gate's time",
        f"{ours:.3g} s against {theirs:.3g} s for one `--benchmark-disable` run",
        both_counts(ours_s, theirs_s),
        "twice that plus 3 s",
        ours <= 2 * theirs + 3,
    )


@part("Seeded mutations")
def seeded_mutations():
    trials = for_seeds(200, mutations.try_mutation)
    wrong = [each for each in trials if each.left_out]
    for each in wrong:
        print(mutations.describe(each), file=sys.stderr)
    count_row(
        "A mutation's slowed benchmarks are all measured",
        [not each.left_out for each in trials],
        (200, 200),
        f"wrong for {', '.join(sorted({each.kind for each in wrong}))}" if wrong else "",
    )
    shares_row("all mutations", trials)
    for kind in mutations.MUTATIONS:
        if own := [each for each in trials if each.kind == kind]:
            shares_row(kind, own)


def shares_row(what, trials):
    total = mutations.SUITE_SIZE * len(trials)
    reached, slowed = sum(len(each.reached) for each in trials), sum(len(each.slowed) for each in trials)
    measured = f"{reached / total:.0%}, where {slowed / total:.0%} are slowed"
    row(f"Share of the benchmarks that is reached, {what}", measured, len(trials))


if __name__ == "__main__":
    with table(__file__):
        regression()
        readme()
        seeded_mutations()
