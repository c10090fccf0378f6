"""Runs cyclebench and its peers as a user does: each as a whole process."""

import contextlib
import functools
import json
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

PEERS = Path(__file__).parent / "peers"
CYCLEBENCH = Path(sys.executable).with_name("cyclebench")

# Every count of runs is multiplied by this.
SCALE = float(os.environ.get("BENCH_SCALE", "1"))

SPIN_AND_SLEEP = """
import random, time
while True:
    end = time.perf_counter() + random.uniform(0.002, 0.04)
    while time.perf_counter() < end:
        sorted(random.sample(range(9999), 99))
    time.sleep(random.uniform(0.002, 0.04))
"""


class MissingProgram(Exception):
    """A peer or a compiler is not installed."""


def runs(count, least=1):
    """Return the number of runs to make, where `count` is the default."""
    return max(least, round(count * SCALE))


def for_seeds(count, function, *arguments, **options):
    """Return the function's result for each seed, which it takes last. They share the CPUs, so none may time anything."""
    with ProcessPoolExecutor() as pool:
        return list(pool.map(functools.partial(function, *arguments, **options), range(runs(count))))


@contextlib.contextmanager
def scratch():
    """Give a temporary folder."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        yield Path(folder)


def timed(*command, allowed=(0,), **options):
    """Run a command, and return the finished process and its wall time in seconds."""
    words = [str(word) for word in command]
    start = time.perf_counter()
    try:
        done = subprocess.run(words, capture_output=True, text=True, **options)
    except FileNotFoundError as error:
        raise MissingProgram(f"needs `{Path(words[0]).name}`") from error
    elapsed_s = time.perf_counter() - start
    if done.returncode not in allowed:
        raise RuntimeError(f"{words} exited with {done.returncode}:\n{done.stdout[-2000:]}\n{done.stderr}")
    return done, elapsed_s


def cyclebench(*arguments, **options):
    """Run cyclebench, and return its result document and its wall time in seconds."""
    done, elapsed_s = timed(CYCLEBENCH, *arguments, "--json", **options)
    return json.loads(done.stdout), elapsed_s


def git(root, *arguments):
    identity = "-c", "user.name=cyclebench", "-c", "user.email=cyclebench@example.invalid"
    return timed("git", *identity, *arguments, cwd=root)[0].stdout.strip()


def write(root, files):
    """Write files under `root`, given their text by their relative paths."""
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def commit(root):
    git(root, "add", ".")
    git(root, "commit", "--allow-empty", "-m", "Change")
    return git(root, "rev-parse", "HEAD")


def has_notice(entry, code):
    return any(notice["code"] == code for notice in entry["notices"])


def cycles_of(benchmarks):
    """Return the cycles of the benchmarks that have any. A busy hyperthread can leave a whole run with none."""
    return [each["cycles"]["value"] for each in benchmarks if each["cycles"]]


def error_range(errors):
    """Describe the lowest and the highest of some relative errors or changes."""
    if not errors:
        return "nothing"
    if len(errors) == 1:
        return f"{errors[0]:+.2%}"
    return f"{min(errors):+.2%} to {max(errors):+.2%}"


def cv(values):
    return statistics.stdev(values) / statistics.mean(values)


def spread(values):
    """Return the range of the values, as a share of their median."""
    return (max(values) - min(values)) / statistics.median(values)


@contextlib.contextmanager
def loaded():
    """Run four processes that spin and sleep, on the CPUs that the benchmarks use."""
    processes = [subprocess.Popen([sys.executable, "-c", SPIN_AND_SLEEP]) for _ in range(4)]
    try:
        yield
    finally:
        for each in processes:
            each.kill()
            each.wait()


@functools.cache
def machine():
    return cyclebench("run", "-c", "pass", "--budget", 0.1)[0]["machine"]


def describe_host():
    found = machine()
    core = found["core"] or found["cpu"]
    kind = "virtual CPUs" if found["virtual"] else "CPUs"
    return f"{core} ({len(found['topology']['allowed'])} {kind}, Python {platform.python_version()})"
