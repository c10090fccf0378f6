"""`--asv`, by asv-runner's own rules."""

import pytest
from compare.repos import WORK, codes

SUITE = """
import os, time, lib

class Sorting:
    params, param_names = ([10, 20], ["a"]), ["n", "letter"]
    def setup(self, n, letter):
        if n == 20:
            raise NotImplementedError
        self.items = [1]
    def time_pop(self, n, letter):
        self.items.pop()
        lib.work()

class Cached:
    def setup_cache(self):
        with open("made", "a") as file:
            file.write("x")
        return 7
    def track_cache(self, cache):
        return cache * len(open("made").read()) * lib.SIZE
    track_cache.unit = "things"

def time_plain():
    lib.work()

def timeraw_import():
    return "import lib; time.sleep(lib.SIZE / 100)", "import time"

def peakmem_buffer():
    b"x" * (lib.SIZE << 25)

def mem_list():
    return [0.5] * (1000 * lib.SIZE)
"""


def library(size):
    return {"lib.py": WORK.format(3000 * size) + f"SIZE = {size}\n"}


@pytest.mark.slow
def test_every_kind_of_benchmark_across_revisions(repo):
    repo.commit({**library(1), "benchmarks/__init__.py": "", "benchmarks/suite.py": SUITE})
    repo.write(library(8))
    document = repo.compare("--asv", "benchmarks")
    ratios = {each["candidate"]: each["ratio"]["value"] for each in document["comparisons"]}
    names = [
        "Cached.track_cache",
        "Sorting.time_pop(10, 'a')",
        "mem_list",
        "peakmem_buffer",
        "time_plain",
        "timeraw_import",
    ]
    assert sorted(ratios) == [f"suite.{name}" for name in names]
    assert min(ratios.values()) > 2 and ratios["suite.Cached.track_cache"] == pytest.approx(8)
    found = {each["id"]: each for each in document["benchmarks"]}
    tracked = found["suite.Cached.track_cache"]
    assert (tracked["ns"], tracked["counters"]["value"]["value"], tracked["info"]["value_unit"]) == (
        None,
        56,
        "things",
    )
    assert 8 << 25 < found["suite.peakmem_buffer"]["counters"]["value"]["value"] < 12 << 25
    skipped = found["suite.Sorting.time_pop(20, 'a')"]
    assert skipped["ns"] is None and "unavailable" in codes(skipped)


@pytest.mark.slow
def test_a_tracked_number_trips_the_gate(repo):
    repo.commit({**library(100), "b/__init__.py": "import lib\ndef track_size(): return lib.SIZE\n"})
    assert repo.compare("--asv", "b", limit="2%")["gate"]["outcome"] == "passed"
    repo.write(library(103))
    assert repo.compare("--asv", "b", limit="2%", status=1)["gate"]["outcome"] == "failed"


@pytest.mark.parametrize("fault", ["raise ImportError", "import os; os.abort()"])
@pytest.mark.slow
def test_a_broken_module_costs_only_its_own_benchmarks(repo, fault):
    files = {
        "b/__init__.py": "",
        "b/a.py": "import lib\ndef time_a(): lib.work()\n",
        "b/z.py": "def track_z(): return 1\n",
    }
    repo.commit({**library(1), **files})
    repo.write({"lib.py": fault})
    document = repo.compare("--asv", "b", status=3)
    assert [each["candidate"] for each in document["comparisons"]] == ["z.track_z"]
    assert [each["id"] for each in document["benchmarks"] if each["error"]] == ["a.time_a"]


@pytest.mark.slow
def test_the_configuration_names_the_folder(document, cli, write):
    write(
        "asv.conf.json",
        '\ufeff{\r\n // "benchmark_dir": "no",\r\n "url": "a://b", "benchmark_dir": "my speed",}',
    )
    write("my speed/__init__.py", "")
    write(
        "my speed/it.py",
        "def track_it(): return 3\ndef track_text(): return 'a'\ndef track_nan(): return float('nan')",
    )
    found = {each["id"]: each for each in document("run", "--asv", "asv.conf.json", status=3)["benchmarks"]}
    assert found["it.track_it"]["counters"]["value"]["value"] == 3
    assert "return a number" in found["it.track_text"]["error"]
    assert "unavailable" in codes(found["it.track_nan"])
    for target in ("asv.conf.json", "my speed", "my speed/it.py"):
        assert "--asv" in cli("run", target, status=2).stderr
    assert "does not exist" in cli("run", "--asv", "absent", status=2).stderr


@pytest.mark.slow
def test_a_suite_that_imports_another_package(repo):
    repo.commit({**library(1), "b/__init__.py": "import lib, jinja2\ndef track_size(): return lib.SIZE\n"})
    assert repo.compare("--asv", "b")["gate"]["compared"] == 1


@pytest.mark.slow
def test_a_benchmark_that_the_product_stops_offering_cannot_pass(repo):
    suite = "import lib\ndef track_a(): return 1\nif lib.SIZE == 1:\n    def track_b(): return 1\n"
    repo.commit({**library(1), "b/__init__.py": "", "b/it.py": suite})
    repo.write(library(2))
    assert repo.compare("--asv", "b", status=3)["gate"]["not_compared"] == ["it.track_b"]
