"""A path or an argument that is not UTF-8 stays as it is until it is printed or saved, and is then spelt out."""

import json
import subprocess
import sys

import pytest

import cyclebench as cb
from cyclebench.cli.report import FORMATS

ODD, SPELT = "caf\udce9", "caf\\udce9"

pytestmark = pytest.mark.skipif(sys.platform == "darwin", reason="its file names must be UTF-8")


@pytest.mark.parametrize(
    ("file", "source", "arguments"),
    [
        ("it.py", "def bench_it(): sum(range(99))", [f"{ODD}/it.py", "--profile"]),
        ("it.c", "int bench_it(int n) { return n * n; }", [f"{ODD}/it.c", "--arg", "n=3"]),
        ("it.txt", "", ["--command", f"cat {ODD}/it.txt"]),
    ],
    ids=["python", "c", "command"],
)
@pytest.mark.slow
def test_every_way_out_spells_them_out(cli, write, tmp_path, file, source, arguments):
    write(f"{ODD}/{file}", source)
    options = "--budget", 0.3, "--label", ODD, "-o", f"{ODD}.json"
    cli("run", *arguments, *options, env={"CYCLEBENCH_RAW_SAMPLES": str(tmp_path / "raw")})
    result = cb.load(tmp_path / f"{ODD}.json")
    assert result.label == SPELT and SPELT in result.benchmarks[0].id
    for form in FORMATS if result.benchmarks[0].profile else ():
        assert cli("report", f"{ODD}.json", "--format", form).stdout


def test_a_result_in_python_prints_and_saves(tmp_path):
    result = cb.Result(benchmarks=[cb.Benchmark(id=ODD, name=ODD, status="failed", error=ODD, info={ODD: 1})])
    assert SPELT in repr(result) and SPELT in result._repr_html_()
    result.save(tmp_path / "r.json")
    assert cb.load(tmp_path / "r.json").benchmarks[0].info == {SPELT: 1}


def test_the_pytest_plugin_saves_them(write, tmp_path):
    write(
        "test_it.py", f"def test_it(benchmark):\n    benchmark.group = {ODD!r}\n    benchmark.pedantic(int)"
    )
    command = [sys.executable, "-m", "pytest", "--cyclebench-json=r.json"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert json.loads((tmp_path / "r.json").read_text())["benchmarks"][0]["group"] == SPELT
