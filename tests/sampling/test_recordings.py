"""A recording decides its figures, and nothing else does."""

import gzip
import json
import os
import time
from pathlib import Path

import msgspec
import pytest
from helpers import allowed_cpus, codes, only

from cyclebench import _core
from cyclebench.analysis.raw_samples import COLUMNS, RawSamples
from cyclebench.analysis.results import add_recordings
from cyclebench.model import Result
from cyclebench.sampling.host import Remembered
from cyclebench.sampling.pool import LocalHost

RAW = Path(__file__).parents[1] / "fixtures" / "raw"


def replay(data):
    result = Result()
    add_recordings(result, msgspec.json.decode(data, type=list[RawSamples]))
    return result


@pytest.mark.parametrize(
    "words",
    [
        ("run", "--size", "99,999", "--events", "page-faults"),
        ("run", "--size", 99, "--trials", 99),
        ("compare", "--size", 99, "-c", "size"),
    ],
)
def test_a_saved_recording_gives_the_commands_own_figures(document, tmp_path, monkeypatch, words):
    (tmp_path / "raw").mkdir()
    live = document(*words, "-c", "sum(range(size))", env={"CYCLEBENCH_RAW_SAMPLES": "raw"})
    monkeypatch.setenv("CYCLEBENCH_CACHE", str(tmp_path / "empty"))
    again = json.loads(msgspec.json.encode(replay(only((tmp_path / "raw").iterdir()).read_bytes())))
    assert [again[part] == live[part] for part in ("benchmarks", "fits", "comparisons")] == [True] * 3


@pytest.mark.parametrize("name", sorted(path.name for path in RAW.glob("*.json.gz")))
def test_each_hosts_recordings_give_what_they_are_known_to_cost(name):
    """A chain of 1,000 multiplies or of 3,200 mixed cycles, and a Python loop against one with 1% more turns."""
    result = replay(gzip.decompress((RAW / name).read_bytes()))
    if "chain" in name:
        benchmark = only(result.benchmarks)
        assert benchmark.cycles.value == pytest.approx(3200 if "reads" in name else 3000, rel=0.005)
        assert "uneven" not in codes(benchmark)
    else:
        ratio = only(result.comparisons).ratio
        assert ratio.low < 1.01 < ratio.high and ratio.value == pytest.approx(1.01, abs=0.01)


def test_the_columns_are_the_cores():
    assert 8 * len(COLUMNS) == _core.SAMPLE_BYTES


def test_what_is_remembered_expires_and_a_damaged_file_is_ignored(monkeypatch, tmp_path):
    monkeypatch.setenv("CYCLEBENCH_CACHE", str(tmp_path))
    host, now = LocalHost(allowed_cpus()), time.time()
    for days, level in ((40, 0.1), (20, 0.2)):
        with monkeypatch.context() as patch:
            patch.setattr(time, "time", lambda days=days: now - days * 86_400)
            host.remember(Remembered([level], ["jump"]))
    assert host.recall() == Remembered([0.2], ["jump"])
    only((tmp_path / "canary").iterdir()).write_text("[0.1, 0.2]")
    assert host.recall() == Remembered()


def test_a_fixed_hash_seed_is_kept_and_said(document):
    check = "-c", "assert os.environ['PYTHONHASHSEED'] == '7'", "--setup", "import os"
    assert "fixed-hash-seed" in codes(
        only(document("run", *check, env={"PYTHONHASHSEED": "7"})["benchmarks"])
    )


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the loops are weighed on x86 alone")
@pytest.mark.parametrize("weights", [(1e9, 0.0), (0.0, 1e9)], ids=["branch", "jump"])
def test_a_slow_loop_alone_keeps_a_core_from_being_free(weights):
    def is_free(weights):
        return _core.await_free_core(2000, weights, 1e3, 100_000)

    assert sum(is_free((0.0, 0.0)) for _ in range(9)) > 4 > sum(is_free(weights) for _ in range(9))
