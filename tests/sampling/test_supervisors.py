"""Benchmarks of one command share the interpreters that fork their workers. Replicates of one benchmark never do."""

import json
import sys

import pytest
from helpers import is_running

BENCHMARKS = """
import builtins, json, os, signal

def describe(name):
    if not hasattr(builtins, "described"):
        builtins.described = name
        seen = [name, os.getppid(), hash("text"), len(os.listdir("/dev/fd"))]
        with open("seen", "a") as file:
            print(json.dumps(seen), file=file)
    assert builtins.described == name

def bench_a(): describe("a")
def bench_b(): describe("b")
def bench_c(): describe("c")
"""


@pytest.fixture
def seen(document, write, tmp_path):
    def run(more=""):
        write("three.py", BENCHMARKS + more)
        found = document("run", "three.py", "--trials", 600, budget=None)["benchmarks"]
        assert {each["status"] for each in found} == {"ok"}
        return [json.loads(line) for line in (tmp_path / "seen").read_text().splitlines()]

    return run


def test_each_replicate_has_its_own_hash_seed_and_nothing_is_left_over(seen):
    names, parents, _, descriptors = zip(*(rows := seen()), strict=True)
    for name in "abc":
        hashes = [each[2] for each in rows if each[0] == name]
        assert len(set(hashes)) == len(hashes) > 1
    assert len(set(parents)) < len(names) and len(set(descriptors)) == 1
    assert not any(map(is_running, parents))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_an_idle_one_that_was_killed_is_replaced(seen):
    kill = """
def bench_d():
    if not hasattr(builtins, "described"):
        for pid in {json.loads(line)[1] for line in open("seen")} - {os.getppid()}:
            if os.path.exists(f"/proc/{pid}") and not open(f"/proc/{pid}/task/{pid}/children").read():
                os.kill(pid, signal.SIGKILL)
    describe("d")

def bench_e(): describe("e")
"""
    assert {each[0] for each in seen(kill)} == set("abcde")
