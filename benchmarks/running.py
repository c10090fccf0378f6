"""Runs cyclebench and its peers as a user does: each as a whole process."""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

PEERS = Path(__file__).parent / "peers"
CYCLEBENCH = Path(sys.executable).with_name("cyclebench")

# Fewer runs make a quick look; the targets are stated for the full number.
SCALE = float(os.environ.get("BENCH_SCALE", "1"))

SPIN_AND_SLEEP = """
import random, time
while True:
    end = time.perf_counter() + random.uniform(0.002, 0.04)
    while time.perf_counter() < end:
        sorted(random.sample(range(9999), 99))
    time.sleep(random.uniform(0.002, 0.04))
"""


def runs(count):
    return max(2, round(count * SCALE))


def timed(*command, allowed=(0,), **options):
    """The finished process, and its wall time in seconds."""
    start = time.perf_counter()
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, **options)
    elapsed_s = time.perf_counter() - start
    if done.returncode not in allowed:
        raise SystemExit(f"{command} exited with {done.returncode}:\n{done.stdout[-2000:]}\n{done.stderr}")
    return done, elapsed_s


def cyclebench(*arguments, **options):
    """The result document, and the command's wall time."""
    done, elapsed_s = timed(CYCLEBENCH, *arguments, "--json", **options)
    return json.loads(done.stdout), elapsed_s


def git(root, *arguments):
    identity = "-c", "user.name=cyclebench", "-c", "user.email=cyclebench@example.invalid"
    return timed("git", *identity, *arguments, cwd=root)[0].stdout.strip()


def commit(root):
    git(root, "add", ".")
    git(root, "commit", "--allow-empty", "-m", "Change")
    return git(root, "rev-parse", "HEAD")


def is_flagged(entry):
    return any(notice["code"] == "shared-core" for notice in entry["notices"])


def cv(values):
    return statistics.stdev(values) / statistics.mean(values)


def spread(values):
    """From the lowest to the highest, as a share of the median."""
    return (max(values) - min(values)) / statistics.median(values)


@contextlib.contextmanager
def loaded():
    """Four processes that spin and sleep, on the CPUs that the benchmarks use."""
    processes = [subprocess.Popen([sys.executable, "-c", SPIN_AND_SLEEP]) for _ in range(4)]
    try:
        yield
    finally:
        for each in processes:
            each.kill()
            each.wait()


def host():
    machine = cyclebench("run", "-c", "pass", "--budget", 0.1)[0]["machine"]
    return f"{machine['cpu']} ({machine['core']}), {len(machine['topology']['allowed'])} CPUs"
