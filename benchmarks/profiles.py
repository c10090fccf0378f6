"""`--profile` on a Python package and a C library, beside the two-run differences of py-spy and cProfile."""

import collections
import pstats
import sys
from pathlib import Path

from running import commit, cyclebench, error_range, git, runs, scratch, timed, write
from scorecard import count_row, part, row, table, time_row

# Every function runs the same loop, so its share of the call is its share of the turns.
SHARES = {
    "big": 0.6,
    "middle": 0.15,
    "small": 0.05,
    "leaf": 0.01,
    **{f"other{at}": 0.19 / 30 for at in range(30)},
}
LEAF_CALLS, PLANTED = 10, 0.05
# The 5% is planted in a small leaf, in a loop, in a new function, and as a sleep. Each has the names that it is
# right to blame: the last two also change `work`, which calls them.
CHANGES = {"leaf": ["leaf"], "middle": ["middle"], "added": ["added", "work"], "sleep": ["sleep", "work"]}
# The shortest sleep takes over 50 us, so that change is made to a longer call.
SLEEP_SCALE = 4
PEER_CALLS = 1500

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
    "loop.py": "import sys\nfrom product.core import work\nfor _ in range(int(sys.argv[1])):\n    work()\n",
}


def write_code(root, language, scale=1, changed=None, sleep_us=0):
    shares = dict(SHARES)
    if changed not in (None, "sleep"):
        shares[changed] = shares.get(changed, 0) + PLANTED
    calls = {name: LEAF_CALLS if name == "leaf" else 1 for name in shares}
    functions = (
        language["function"].format(name, round(language["turns"] * scale * share / calls[name]))
        for name, share in shares.items()
    )
    body = "".join(language["call"].format(name) * calls[name] for name in shares)
    if sleep_us:
        body += language["sleep"].format(sleep_us)
    (root / language["file"]).write_text(
        language["head"] + "".join(functions) + language["work"].format(body)
    )


def measure(root, language, *arguments):
    linked = ["--ldflags", language["file"]] if language["file"].endswith(".c") else []
    return cyclebench(*arguments, language["target"], *linked, cwd=root)


def py_spy(root, calls):
    spy = Path(sys.executable).with_name("py-spy")
    options = "--rate", 1000, "--idle", "--function", "--nonblocking", "--format", "raw", "-o", "spy.txt"
    # It may report an error once its child has gone, though it has written the samples.
    timed(spy, "record", *options, "--", sys.executable, "-B", "loop.py", calls, cwd=root, allowed=(0, 1))
    counts = collections.Counter()
    for stack, _, count in (line.rpartition(" ") for line in (root / "spy.txt").read_text().splitlines()):
        counts[stack.rpartition(";")[2].partition(" ")[0]] += int(count)
    return counts


def c_profile(root, calls):
    timed(sys.executable, "-B", "-m", "cProfile", "-o", "c.prof", "loop.py", calls, cwd=root)
    return {key[2]: each[2] for key, each in pstats.Stats(str(root / "c.prof")).stats.items()}


def peer_blames(peer, root, language, scale, changed, sleep_us):
    """Return the function whose self time differs most between the peer's profiles of the two sides."""
    write_code(root, language, scale)
    old = peer(root, PEER_CALLS // scale)
    write_code(root, language, scale, changed, sleep_us)
    new = peer(root, PEER_CALLS // scale)
    return max({*old, *new}, key=lambda function: abs(new.get(function, 0) - old.get(function, 0)))


def is_to_blame(function, changed):
    return any(name in function for name in CHANGES[changed])


def compare_profiles(root, language, seed):
    return measure(root, language, "compare", "--git", "HEAD", "--profile", "--seed", seed)


@part("Planted regressions")
def planted(root, name, language):
    right, errors = {changed: [] for changed in CHANGES}, []
    peers = {"py-spy": py_spy, "cProfile": c_profile} if name == "Python" else {}
    peers_right = {peer: [] for peer in peers}
    for changed in CHANGES:
        scale, sleep_us = SLEEP_SCALE if changed == "sleep" else 1, 0
        write_code(root, language, scale)
        commit(root)
        if changed == "sleep":
            call_ns = measure(root, language, "run")[0]["benchmarks"][0]["ns"]["value"]
            sleep_us = max(round(PLANTED * call_ns / 1000 - 60), 1)
            slept = cyclebench("run", "--setup", "import time", "-c", f"time.sleep({sleep_us} / 1e6)")[0]
        write_code(root, language, scale, changed, sleep_us)
        for seed in range(runs(1)):
            document = compare_profiles(root, language, seed)[0]
            if sleep_us:
                truth_ns = slept["benchmarks"][0]["ns"]["value"]
            else:
                truth_ns = PLANTED * document["benchmarks"][0]["ns"]["value"]
            causes = document["comparisons"][0]["causes"]
            is_named = bool(causes) and is_to_blame(causes[0]["function"], changed)
            if is_named:
                errors.append(causes[0]["difference"]["value"] / truth_ns - 1)
            right[changed].append(is_named and abs(errors[-1]) <= 1 / 3)
        for peer, profile in peers.items():
            for _ in range(runs(1)):
                blamed = peer_blames(profile, root, language, scale, changed, sleep_us)
                peers_right[peer].append(is_to_blame(blamed, changed))
    detail = f"its size off by {error_range(errors)}"
    if wrong := [f"`{changed}`" for changed in CHANGES if not all(right[changed])]:
        detail += f"; wrong for {', '.join(wrong)}"
    outcomes = [each for own in right.values() for each in own]
    count_row(f"{name}: a 5% regression's first cause is right", outcomes, (9, 10), detail)
    for peer, named in peers_right.items():
        row(f"{name}: {peer} blames the right function", f"{sum(named)} of {len(named)}", len(named))


@part("Identical code")
def unchanged(root, name, language):
    write_code(root, language)
    commit(root)
    silent, profiled_s, plain_s = [], [], []
    for seed in range(runs(1)):
        document, elapsed_s = compare_profiles(root, language, seed)
        silent.append(not document["comparisons"][0]["causes"])
        profiled_s.append(elapsed_s)
        plain_s.append(measure(root, language, "compare", "--git", "HEAD", "--seed", seed)[1])
    count_row(f"{name}: identical code has no cause", silent, (19, 20))
    time_row(f"{name}: time of that `compare --profile`", profiled_s, plain_s, "`compare`'s", 5)


@part("Shares of a call")
def shares_of_a_call(root, name, language):
    write_code(root, language)
    errors, profiled_s, plain_s = [], [], []
    for _ in range(runs(2)):
        document, elapsed_s = measure(root, language, "run", "--profile")
        profiled_s.append(elapsed_s)
        plain_s.append(measure(root, language, "run")[1])
        (benchmark,) = document["benchmarks"]
        self_ns = {cost["function"]: cost["self_ns"]["value"] for cost in benchmark["profile"]}
        for function in ("small", "middle", "big"):
            errors.append(self_ns[function] / (SHARES[function] * benchmark["ns"]["value"]) - 1)
    row(
        f"{name}: functions that are 5%, 15% and 60% of a call",
        f"off by {error_range(errors)}",
        len(profiled_s),
        "within 15%",
        max(map(abs, errors)) <= 0.15,
    )
    time_row(f"{name}: time of that `run --profile`", profiled_s, plain_s, "`run`'s", 5)


def main(root):
    write(root, FILES)
    git(root, "init")
    for name, language in LANGUAGES.items():
        shares_of_a_call(root, name, language)
        unchanged(root, name, language)
        planted(root, name, language)


if __name__ == "__main__":
    with table(__file__), scratch() as folder:
        main(folder)
