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


def values(document):
    return {
        each["id"]: each["error"] or each["counters"]["value"]["value"] for each in document["benchmarks"]
    }


CACHING = """
import os, time, lib

def log(text):
    with open(os.environ["LOG"], "a") as file:
        print(text, file=file)

def setup_cache():
    time.sleep(lib.DELAY_S)
    log(f"made {lib.SIDE} {os.getcwd()}")
    return os.getcwd()

def track_a(folder):
    log(f"used {lib.SIDE} {sum(map(os.path.exists, made()))}")
    return folder == os.getcwd()

def made():
    lines = [line.split(maxsplit=2) for line in open(os.environ["LOG"]).read().splitlines()]
    return {line[2] for line in lines if line[:2] == ["made", lib.SIDE]}
"""


@pytest.mark.parametrize("delay_s", [0, 1.1])
@pytest.mark.slow
def test_a_cache_is_new_in_each_replicate_unless_it_is_slow_on_a_side(repo, tmp_path, delay_s):
    repo.commit({"lib.py": "SIDE, DELAY_S = 'old', 0", "b/__init__.py": CACHING})
    repo.write({"lib.py": f"SIDE, DELAY_S = 'new', {delay_s}"})
    repo.compare("--asv", "b", env={"LOG": str(tmp_path / "log")})
    lines = [line.split(maxsplit=2) for line in (tmp_path / "log").read_text().splitlines()]
    for side in ("old", "new"):
        made = [line for line in lines if line[:2] == ["made", side]]
        on_disk = [int(line[2]) for line in lines if line[:2] == ["used", side]]
        assert len(on_disk) > 2 and max(on_disk) <= 2
        assert len(made) == (1 if delay_s else len(on_disk))


PEAKS = """
import threading

helper = threading.Thread(target=threading.Event().wait, daemon=True)
helper.start()
kept = []

def peakmem_a_large():
    kept.append(b"x" * (200 << 20))

class Cached:
    def setup_cache(self):
        return len(b"x" * (200 << 20))
    def peakmem_small(self, cache):
        assert helper.is_alive()
        b"x" * (10 << 20)

def peakmem_b_small():
    b"x" * (10 << 20)
"""


@pytest.mark.unsanitized
@pytest.mark.slow
def test_each_peak_is_its_own_when_the_import_starts_a_thread(document, write):
    write("b/__init__.py", PEAKS)
    peaks = values(document("run", "--asv", "b"))
    assert peaks["peakmem_a_large"] > 200 << 20
    assert 10 << 20 < peaks["peakmem_b_small"] < 100 << 20
    assert 10 << 20 < peaks["Cached.peakmem_small"] < 100 << 20


AS_UNDER_ASV = """
import functools, os

def scaled(factor, n):
    return factor * n

def track_partial(function):
    return function(1)
track_partial.params = [functools.partial(scaled, 2), functools.partial(lambda n: 3), functools.partial(lambda n: 4)]

def track_varying(pid):
    return pid == PID
PID = os.getpid()
track_varying.params = [PID]

def track_vanishing(n):
    return 1
track_vanishing.params = [1] if os.path.exists("listed") else [2, 3]
open("listed", "w").close()

def track_samples():
    return {"samples": [9, 1, float("nan"), 2], "number": 1}

def track_configuration():
    assert (os.environ["ASV"], os.environ["ASV_PROJECT"]) == ("true", "mine")
    return int(open(os.path.join(os.environ["ASV_CONF_DIR"], "data")).read())
"""


def test_parameters_samples_and_variables_are_as_under_asv(document, write):
    write("speed/asv.conf.json", '{"project": "mine", "benchmark_dir": "in/here"}')
    write("speed/data", "7")
    write("speed/in/here/__init__.py", AS_UNDER_ASV)
    found = values(document("run", "--asv", "speed", status=3))
    assert [value for name, value in found.items() if "varying" in name] == [1]
    assert "did not find it" in found["track_vanishing(2)"]
    assert (found["track_samples"], found["track_configuration"]) == (2, 7)
    assert {name: value for name, value in found.items() if "partial" in name} == {
        "track_partial(functools.partial(<function scaled>, 2))": 2,
        "track_partial(functools.partial(<function <lambda>>) (0))": 3,
        "track_partial(functools.partial(<function <lambda>>) (1))": 4,
    }


TIMEOUTS = """
import time

def track_hangs():
    time.sleep(999)
track_hangs.timeout = 1

class Hanging:
    def setup_cache(self):
        time.sleep(999)
    setup_cache.timeout = 0.2
    def track_it(self): ...

class Patient:
    timeout = 2
    def setup_cache(self):
        time.sleep(3)
    setup_cache.timeout = 100
    def track_it(self):
        return 1
"""


@pytest.mark.slow
def test_a_benchmark_and_its_cache_each_have_their_own_timeout(document, write):
    write("b/__init__.py", TIMEOUTS)
    found = values(document("run", "--asv", "b", status=3))
    assert "within 1 s" in found["track_hangs"]
    assert "setup_cache.timeout" in found["Hanging.track_it"]
    assert found["Patient.track_it"] == 1
    found = values(document("run", "--asv", "b", "-k", "Hanging", "--timeout", 3, status=3))
    assert "within 3 s" in found["Hanging.track_it"]


RANDOM_GRAPH = """
import os, random, time, numpy, lib

class Graph:
    def setup_cache(self):
        time.sleep(lib.DELAY_S)
        return [random.random(), random.Random().random(), numpy.random.rand(), numpy.random.default_rng().random()]

    def track_weight(self, weights):
        with open(os.environ["LOG"], "a") as file:
            print(lib.SIDE, *weights, file=file)
        return sum(weights)
"""


@pytest.mark.parametrize("delay_s", [0, 1.1])
@pytest.mark.slow
def test_a_cache_draws_the_same_random_data_on_both_sides(repo, tmp_path, delay_s):
    repo.commit({"lib.py": "SIDE, DELAY_S = 'old', 0", "b/__init__.py": RANDOM_GRAPH})
    repo.write({"lib.py": f"SIDE, DELAY_S = 'new', {delay_s}"})
    [comparison] = repo.compare("--asv", "b", env={"LOG": str(tmp_path / "log")})["comparisons"]
    assert (comparison["verdict"], comparison["ratio"]["value"]) == ("same", 1)
    lines = [line.split() for line in (tmp_path / "log").read_text().splitlines()]
    old, new = ([line[1:] for line in lines if line[0] == side] for side in ("old", "new"))
    assert old == new and len(old) > 2
    for draws in zip(*old, strict=True):
        assert len(set(draws)) == (1 if delay_s else len(old))
