import json
import re

import pytest
from helpers import codes, only

from cyclebench.model import Benchmark, Figure, Machine, Result


@pytest.fixture
def save(tmp_path):
    def put(name, costs, cpu="one", **fields):
        def benchmark(identifier, ns):
            figure = Figure(ns, ns * 0.999, ns * 1.001, "timer")
            return Benchmark(id=identifier, name=identifier, ns=figure, **fields)

        Result(machine=Machine(cpu=cpu), benchmarks=[benchmark(*each) for each in costs.items()]).save(
            tmp_path / name
        )
        return name

    return put


def test_intervals_cover_drift_between_runs(document, save):
    files = (
        save("old.json", {"a": 100, "b": 100, "gone": 1}),
        save("new.json", {"b": 300, "a": 103, "added": 1}),
    )
    result = document("compare", *files)
    assert {each["candidate"]: each["verdict"] for each in result["comparisons"]} == {
        "a": "unresolved",
        "b": "slower",
    }
    drifted = result["comparisons"][1]["ratio"]
    assert (
        drifted["value"] == pytest.approx(1.03) and drifted["low"] < 0.95 and drifted["source"] == "unpaired"
    )
    assert {each["id"] for each in result["benchmarks"] if "one-side-only" in codes(each)} == {
        "gone",
        "added",
    }
    assert not codes(result)


def test_saved_files_gate_too(cli, save):
    old, new = save("old.json", {"a": 100}), save("new.json", {"a": 300})
    cli("compare", old, new, "--fail-above", "10%", status=1)
    cli("compare", new, old, "--fail-above", "10%")


def test_different_cpus_get_a_notice(document, save):
    result = document("compare", save("old.json", {"a": 1}), save("new.json", {"a": 1}, cpu="two"))
    assert "one against two" in only(result["notices"])["message"]


def test_what_cannot_be_compared_is_no_silent_pass(cli, save, write):
    old = save("old.json", {"a": 100})
    write("other.json", '{"benchmarks": []}')
    for arguments, message in [
        ((old, save("b.json", {"b": 100})), "no benchmark in common"),
        ((old, save("latency.json", {"a": 100}, mode="latency")), "different mode"),
        ((old, old, "--metric", "cycles"), "cycles"),
        (("", old), "empty"),
        ((old, "absent.json"), "absent.json"),
        ((old, "other.json"), "other.json"),
        ((old, "-c", "pass"), "saved result"),
    ]:
        assert message in cli("compare", *arguments, "--fail-above", "2%", status=2).stderr


def test_files_with_no_interval_leave_the_gate_undecided(cli, tmp_path):
    for name, ns in (("old.json", 100), ("new.json", 1000)):
        Result(benchmarks=[Benchmark(id="a", name="a", ns=Figure(ns, None, None, "timer"))]).save(
            tmp_path / name
        )
    assert (
        "gate is undecided" in cli("compare", "old.json", "new.json", "--fail-above", "2%", status=3).stdout
    )


def test_an_undecided_gate_on_files_names_the_least_change_that_could_trip_it(cli, save):
    old = save("old.json", {"a": 100})
    report = cli("compare", old, save("new.json", {"a": 125}), "--fail-above", "5%", status=3).stdout
    assert "gate is undecided" in report and "passed" not in report
    least = float(re.search(r"a change of \+([\d.]+)%", report)[1])
    cli("compare", old, save("under.json", {"a": 99 + least}), "--fail-above", "5%", status=3)
    cli("compare", old, save("over.json", {"a": 101 + least}), "--fail-above", "5%", status=1)


@pytest.mark.parametrize("is_old", [False, True])
def test_a_file_that_was_measured_beside_other_work_gives_no_verdict(document, save, tmp_path, is_old):
    busy = tmp_path / save("new.json", {"a": 598}, waits=True, shared_core=True)
    if is_old:
        saved = json.loads(busy.read_text())
        benchmark = only(saved["benchmarks"])
        del benchmark["waits"], benchmark["shared_core"]
        benchmark["notices"] = [{"code": "off-cpu", "message": "Other work took its CPU in most samples."}]
        busy.write_text(json.dumps(saved))
    result = document("compare", save("old.json", {"a": 100}), busy.name)
    assert only(result["comparisons"])["verdict"] == "unresolved"
