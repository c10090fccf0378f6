"""Opening and saving results: damaged files, files saved again by other programs, and failed writes."""

import copy
import json
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from report import made

from cyclebench import load
from cyclebench.cli.report import FORMATS
from cyclebench.errors import UsageError
from cyclebench.model import Benchmark, Figure, Result, file
from cyclebench.model.file import check_writable, decode, encode

GOOD = encode(made.named_everywhere("計算 é"))


def changed(**fields):
    return json.dumps(json.loads(GOOD) | fields).encode()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"\xef\xbb\xbf\r\n", "not valid JSON"),
        (GOOD[:300], "cut short"),
        (GOOD[: GOOD.index("計".encode()) + 1], "cut short"),
        (GOOD.decode().encode("utf-16")[:301], "cut short"),
        (GOOD + GOOD, "not valid JSON"),
        (b"name,cycles\nf,3\n", "not valid JSON"),
        (b"[" * 100_000, "not (valid JSON|a cyclebench result)"),
        (b"\x1f\x8b\x08\x08\xff\xfe\x80", "not valid JSON"),
        (b"[1, 2]", "not a cyclebench result"),
        (made.rendered("pyperf", Result(benchmarks=[made.benchmark()])).encode(), "not a cyclebench result"),
        (made.rendered("gbench", made.cores(2)).encode(), "not a cyclebench result"),
        (changed(version=2, benchmarks="of another shape"), "version 2 is newer.*upgrade"),
        (changed(version="1"), "`version` is not an integer"),
        (changed(benchmarks=[{"id": "f", "name": "f", "ns": {"value": "3"}}]), r"benchmarks\[0\].ns.value"),
        (changed(gate={"limit": float("nan"), "passed": True}), "damaged.*gate.limit"),
        (changed(label="\ud800"), "damaged"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_damaged_file_gets_one_line_with_its_name_and_the_cause(tmp_path, data, cause):
    path = tmp_path / "my result.json"
    path.write_bytes(data)
    with pytest.raises(UsageError, match=rf"my result\.json: .*{cause}") as raised:
        load(path)
    assert "\n" not in str(raised.value)


def test_a_folder_an_absent_file_and_a_huge_one_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(file, "MAX_FILE_BYTES", 10)
    for path, cause in ((tmp_path, "directory"), (tmp_path / "no", "No such"), (made.FIXTURES[0], "limit")):
        with pytest.raises(UsageError, match=cause):
            load(path)


@given(
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"]),
    style=st.fixed_dictionaries(
        {
            "sort_keys": st.booleans(),
            "ensure_ascii": st.booleans(),
            "indent": st.sampled_from([None, 2, "\t"]),
        }
    ),
    newline=st.sampled_from(["\n", "\r\n"]),
)
def test_a_file_saved_again_by_another_program_is_the_same(encoding, style, newline):
    text = json.dumps(json.loads(GOOD), **style).replace("\n", newline) + newline
    assert decode(text.encode(encoding), "r") == decode(GOOD, "r")


def test_fields_of_a_later_release_are_ignored():
    assert decode(changed(added_later={"a": 1}), "r") == decode(GOOD, "r")


@given(st.text(), st.floats(allow_nan=False, allow_infinity=False))
def test_any_name_and_number_come_back_exactly(name, value):
    result = Result(
        label=name, benchmarks=[Benchmark(id=name, name=name, ns=Figure(value, None, value, name))]
    )
    assert decode(encode(result), "r") == result


def test_a_file_cut_anywhere_is_refused():
    for length in range(1, len(GOOD) - 1):
        with pytest.raises(UsageError, match=r"^r: cut short"):
            decode(GOOD[:length], "r")


@given(st.integers(0, len(GOOD)), st.integers(0, 20), st.binary(max_size=8))
def test_changed_bytes_give_a_result_or_one_line(at, removed, added):
    try:
        assert isinstance(decode(GOOD[:at] + added + GOOD[at + removed :], "r"), Result)
    except UsageError as error:
        assert str(error).startswith("r: ") and "\n" not in str(error)


def places(value, path=()):
    """The path to every value, with only the first two of each list."""
    children = (
        value.items() if isinstance(value, dict) else enumerate(value[:2]) if isinstance(value, list) else ()
    )
    return [each for key, child in children for each in ((*path, key), *places(child, (*path, key)))]


DOCUMENTS = [json.loads(path.read_bytes()) for path in made.FIXTURES]
ODD_VALUES = [0, -1, 1e-320, 1e308, -1e308, 2**63, 10**400, None, "", "\n", [], {}]


def with_value(document, path, value):
    document = copy.deepcopy(document)
    parent = document
    for key in path[:-1]:
        parent = parent[key]
    parent[path[-1]] = value
    return json.dumps(document).encode()


@settings(max_examples=150)
@given(st.randoms(use_true_random=False))
def test_whatever_opens_also_renders(random):
    document = random.choice(DOCUMENTS)
    data = with_value(document, random.choice(places(document)), random.choice(ODD_VALUES))
    for form in FORMATS:
        try:
            assert made.rendered(form, decode(data, "r"), decode(data, "r"))
        except UsageError as error:
            assert "\n" not in str(error)


def test_a_failed_save_leaves_the_old_file_and_no_other(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "r.json").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(UsageError, match="No space"):
        Result().save(tmp_path / "r.json")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("r.json", "old")]


def test_saving_keeps_a_link_and_the_permissions(tmp_path):
    real, link = tmp_path / "real é.json", tmp_path / "link.json"
    real.touch(0o600)
    link.symlink_to(real)
    Result(label="new").save(link)
    assert link.is_symlink() and load(real).label == "new" and real.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("name", [".", "absent/r.json", "new/", "x" * 300])
def test_a_path_that_cannot_be_written_is_known_beforehand(tmp_path, name):
    with pytest.raises(UsageError, match="cannot write"):
        check_writable(f"{tmp_path}/{name}")
    assert not list(tmp_path.iterdir())
