"""Files that earlier releases saved, the schema, and the page that describes the format."""

import json
import re
from importlib.resources import files
from pathlib import Path

import jsonschema
import pytest
from report import made

from cyclebench import load
from cyclebench.api.reports import open_result
from cyclebench.cli.report import FORMATS
from cyclebench.errors import UsageError
from cyclebench.model import Result
from cyclebench.model.file import decode, encode, schema

SHIPPED = json.loads((files("cyclebench") / "result.schema.json").read_text("utf-8"))
every_fixture = pytest.mark.parametrize("path", made.FIXTURES, ids=lambda path: path.stem)


def leaves(value, path=()):
    if not isinstance(value, dict | list):
        return {path: value}
    children = value.items() if isinstance(value, dict) else enumerate(value)
    return {at: leaf for key, child in children for at, leaf in leaves(child, (*path, key)).items()}


def test_every_command_has_a_fixture():
    assert {"run", "compare", "compare-git", "record", "cores", "pong"} <= {
        path.stem for path in made.FIXTURES
    }


@every_fixture
def test_a_fixture_opens_with_nothing_lost(path):
    saved, kept = leaves(json.loads(path.read_bytes())), leaves(json.loads(encode(load(path))))
    assert {at: kept.get(at, "lost") for at in saved} == saved


@every_fixture
@pytest.mark.parametrize("form", FORMATS)
def test_a_fixture_renders(path, form):
    result = load(path)
    if form in ("folded", "speedscope") and not any(each.profile for each in result.benchmarks):
        with pytest.raises(UsageError, match="no profile"):
            made.rendered(form, result)
        return
    if form in ("pyperf", "gbench", "hyperfine") and any(
        each.runner == "simulator" for each in result.benchmarks
    ):
        with pytest.raises(UsageError, match="no time"):
            made.rendered(form, result)
        return
    first = (result.benchmarks or result.regions or result.links)[0]
    word = re.findall("[a-z]+", getattr(first, "name", None) or first.transport)[-1]
    assert word in made.rendered(form, result)


@every_fixture
def test_a_fixture_is_small_and_names_no_folder_of_its_machine(path):
    assert path.stat().st_size < 100_000
    assert not re.search(r"(?<![\w.])/(tmp|home|root|work|usr|opt|var|Users)/", path.read_text("utf-8"))


def test_what_a_boards_loader_saved_opens():
    x86, arm64 = (open_result(str(made.V1 / f"loader-{name}.txt")) for name in ("x86-64", "arm64"))
    assert [each.name for each in x86.benchmarks] == ["rdrand", "rdseed", "get_random_bytes"]
    assert [sum(len(own.ns) for own in each.samples) for each in x86.benchmarks] == [300] * 3
    assert (x86.label, x86.notices, arm64.notices) == ("a board", [], [])
    assert {each.status for each in arm64.benchmarks} == {"ok"}
    assert (arm64.benchmarks[-1].cycles.value, arm64.benchmarks[-1].cycles.source) == (6, "counted")


def test_the_shipped_schema_is_current():
    jsonschema.Draft202012Validator.check_schema(SHIPPED)
    assert schema() == SHIPPED, "run `make schema`"


@every_fixture
def test_a_fixture_is_valid(path):
    jsonschema.Draft202012Validator(SHIPPED).validate(json.loads(path.read_bytes()))


def test_a_new_result_is_valid_and_strict_even_with_a_ratio_of_nothing_to_nothing(cli):
    text = cli(
        "compare", "-c", "pass", "-c", "0", "--budget", "0.3", "--json", env={"LC_ALL": "de_DE.UTF-8"}
    ).stdout
    document = json.loads(text, parse_constant=pytest.fail)
    jsonschema.Draft202012Validator(SHIPPED).validate(document)
    assert document["comparisons"][0]["ratio"] is None


@pytest.mark.parametrize(
    "change",
    [{"format": "other"}, {"version": 0}, {"version": 99}, {"benchmarks": [{"id": 1}]}, {"links": None}],
)
def test_the_schema_rejects_what_the_loader_rejects(change):
    assert not jsonschema.Draft202012Validator(SHIPPED).is_valid(json.loads(encode(Result())) | change)


def test_the_manual_names_every_field():
    page = (Path(__file__).resolve().parents[2] / "docs" / "format.md").read_text("utf-8")
    fields = {name for each in SHIPPED["$defs"].values() for name in each["properties"]}
    assert sorted(name for name in fields if f"`{name}`" not in page) == []


def test_the_order_of_keys_does_not_change_a_report():
    text = (made.V1 / "run-trials.json").read_text("utf-8")
    backwards = json.dumps(json.loads(text, object_pairs_hook=lambda pairs: dict(reversed(pairs))))
    assert repr(decode(backwards.encode(), "r")) == repr(decode(text.encode(), "r"))


def test_a_default_run_saves_under_100_kb(cli, tmp_path):
    cli("run", "-c", "sum(range(100))", "-o", "r.json")
    assert (tmp_path / "r.json").stat().st_size < 100_000
    jsonschema.Draft202012Validator(SHIPPED).validate(json.loads((tmp_path / "r.json").read_bytes()))
