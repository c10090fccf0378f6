"""`--profile` on a Python package and a C library, beside the two-run differences of py-spy and cProfile."""

import collections
import pstats
import statistics
import sys
import tempfile
from pathlib import Path

from running import commit, cyclebench, git, host, runs, timed
from scorecard import heading, row

# Every function runs the same loop, so its share of the call is its share of the turns.
SHARES = {
    "big": 0.6,
    "middle": 0.15,
    "small": 0.05,
    "leaf": 0.01,
    **{f"other{at}": 0.19 / 30 for at in range(30)},
}
LEAF_CALLS, PLANTED = 10, 0.05
CHANGES = {"a small leaf": "leaf", "a loop": "middle", "a new function": "added", "an added sleep": "sleep"}
# The shortest sleep takes over 50 us, so that change is made to a longer call.
SLEEP_SCALE = 4

LANGUAGES = {
    "Python": {
        "file": "product/core.py",
        "target": "bench.py",
        "turns": 70_000,
        "head": "import time\nfrom itertools import repeat\n",
        "function": "def {}():\n    x = 0\n    for _ in repeat(None, {}):\n        x ^= 1\n",
        "work": "def work():\n{}",
        "call": "    {}()\n",
        "sleep": "    time.sleep({} / 1e6)\n",
    },
    "C": {
        "file": "core.c",
        "target": "bench.c",
        "turns": 800_000,
        "head": "#include <unistd.h>\nlong x;\n",
        "function": "__attribute__((noinline)) void {}(void) {{\n    for (long i = {}; i; i--) x = x * x + 1;\n}}\n",
        "work": "void work(void) {{\n{}}}\n",
        "call": "    {}();\n",
        "sleep": "    usleep({});\n",
    },
}
FILES = {
    "product/__init__.py": "",
    "bench.py": "from product.core import work\ndef bench_work():\n    work()\n",
    "bench.c": "void work(void);\nvoid bench_work(void) { work(); }\n",
    "loop.py": "import time\nfrom product.core import work\nfor _ in range(3000):\n    work()\n",
}


def write(root, language, scale=1, changed=None, sleep_us=0):
    shares = {
        **SHARES,
        **({changed: SHARES.get(changed, 0) + PLANTED} if changed not in (None, "sleep") else {}),
    }
    calls = {name: LEAF_CALLS if name == "leaf" else 1 for name in shares}
    functions = (
        language["function"].format(name, round(language["turns"] * scale * share / calls[name]))
        for name, share in shares.items()
    )
    body = "".join(language["call"].format(name) * calls[name] for name in shares)
    body += language["sleep"].format(sleep_us) * bool(sleep_us)
    (root / language["file"]).write_text(
        language["head"] + "".join(functions) + language["work"].format(body)
    )


def measure(root, language, *arguments):
    linked = ["--ldflags", language["file"]] if language["file"].endswith(".c") else []
    return cyclebench(*arguments, language["target"], *linked, cwd=root)


def py_spy(root):
    spy = Path(sys.executable).with_name("py-spy")
    options = "--rate", 1000, "--idle", "--function", "--nonblocking", "--format", "raw", "-o", "spy.txt"
    # It may report an error once its child has gone, though it has written the samples.
    timed(spy, "record", *options, "--", sys.executable, "-B", "loop.py", cwd=root, allowed=(0, 1))
    counts = collections.Counter()
    for stack, _, count in (line.rpartition(" ") for line in (root / "spy.txt").read_text().splitlines()):
        counts[stack.rpartition(";")[2].partition(" ")[0]] += int(count)
    return counts


def c_profile(root):
    timed(sys.executable, "-B", "-m", "cProfile", "-o", "c.prof", "loop.py", cwd=root)
    return {key[2]: each[2] for key, each in pstats.Stats(str(root / "c.prof")).stats.items()}


def peers(root, language, what, scale=1, changed=None, sleep_us=0):
    """Each blames the function whose self time differs most between a run of each side."""
    for name, peer in (("py-spy", py_spy), ("cProfile", c_profile)):
        blamed, sizes = [], []
        for _ in range(runs(3)):
            write(root, language, scale)
            old = peer(root)
            write(root, language, scale, changed, sleep_us)
            new = peer(root)
            changes = {key: (new.get(key, 0) - old.get(key, 0)) / sum(old.values()) for key in {*old, *new}}
            blamed.append(max(changes, key=lambda key: abs(changes[key])))
            sizes.append(changes[blamed[-1]])
        row(
            f"{name} blames, for {what}",
            "; ".join(f"`{each}` {size:+.1%}" for each, size in zip(blamed, sizes, strict=True)),
        )


def planted(root, name, language, what, changed):
    scale, sleep_us = SLEEP_SCALE if changed == "sleep" else 1, 0
    write(root, language, scale)
    commit(root)
    if changed == "sleep":
        call_ns = measure(root, language, "run")[0]["benchmarks"][0]["ns"]["value"]
        sleep_us = max(round(PLANTED * call_ns / 1000 - 60), 1)
        slept = cyclebench("run", "--setup", "import time", "-c", f"time.sleep({sleep_us} / 1e6)")[0]
    write(root, language, scale, changed, sleep_us)
    right, errors = 0, []
    for seed in range(runs(10)):
        document = measure(root, language, "compare", "--git", "HEAD", "--profile", "--seed", seed)[0]
        truth_ns = (slept if sleep_us else document)["benchmarks"][0]["ns"]["value"] * (
            1 if sleep_us else PLANTED
        )
        for cause in document["comparisons"][0]["causes"][:1]:
            errors.append(cause["difference"]["value"] / truth_ns - 1)
            right += changed in cause["function"] and abs(errors[-1]) <= 1 / 3
    sizes = f"; its size off by {min(errors):+.0%} to {max(errors):+.0%}" if errors else ""
    row(
        f"{name}, 5% in {what}: the first cause",
        f"{right} of {runs(10)}{sizes}",
        "9 of 10, within a third",
        right >= 0.9 * runs(10),
    )
    if name == "Python":
        peers(root, language, what, scale, changed, sleep_us)


def unchanged(root, name, language):
    write(root, language)
    commit(root)
    found = [
        measure(root, language, "compare", "--git", "HEAD", "--profile", "--seed", seed)
        for seed in range(runs(20))
    ]
    silent = sum(not document["comparisons"][0]["causes"] for document, _ in found)
    row(
        f"{name}, identical code: no cause",
        f"{silent} of {len(found)}",
        "19 of 20",
        silent >= 0.95 * len(found),
    )
    if name == "Python":
        peers(root, language, "identical code")

    for verb in (["run"], ["compare", "--git", "HEAD"]):
        pairs = [
            [measure(root, language, *verb, *flag) for flag in ([], ["--profile"])] for _ in range(runs(5))
        ]
        plain_s, profiled_s = (statistics.median(pair[at][1] for pair in pairs) for at in (0, 1))
        benchmarks = [pair[1][0]["benchmarks"][0] for pair in pairs]
        call_ms = statistics.median(each["ns"]["value"] for each in benchmarks) / 1e6
        measured = f"{profiled_s / plain_s:.1f} times ({profiled_s:.1f} s against {plain_s:.1f} s)"
        row(
            f"{name}, `{verb[0]} --profile` on a {call_ms:.1f} ms call",
            measured,
            "5 or less",
            profiled_s <= 5 * plain_s,
        )
        if verb == ["run"]:
            errors = [
                cost["self_ns"]["value"] / (SHARES[cost["function"]] * each["ns"]["value"]) - 1
                for each in benchmarks
                for cost in each["profile"]
                if SHARES.get(cost["function"], 0) >= 0.05
            ]
            is_met = len(errors) == 3 * len(benchmarks) and max(map(abs, errors)) <= 0.15
            measured = f"off by {min(errors):+.1%} to {max(errors):+.1%} in {len(benchmarks)} runs"
            row(f"{name}, functions that are 5%, 15% and 60% of a call", measured, "within 15%", is_met)


def main(root):
    heading(f"Profiles and causes, on {host()}")
    (root / "product").mkdir()
    for name, text in FILES.items():
        (root / name).write_text(text)
    git(root, "init")
    for name, language in LANGUAGES.items():
        unchanged(root, name, language)
        for what, changed in CHANGES.items():
            planted(root, name, language, what, changed)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
