"""How the scripts in benchmarks/ write their tables into the page of figures."""

import importlib
import re
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FIGURES = (ROOT / "docs" / "figures.md").read_text()
(TOPICS,) = re.findall(r"^BENCH \?= (.*)", (ROOT / "Makefile").read_text(), re.MULTILINE)


@pytest.fixture
def scorecard(tmp_path, monkeypatch):
    """A fresh import of the module, which writes to a copy of the page."""
    (tmp_path / "figures.md").write_text(FIGURES)
    monkeypatch.setenv("BENCH_PAGE", str(tmp_path / "figures.md"))
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    yield importlib.import_module("scorecard")
    del sys.modules["scorecard"], sys.modules["running"]


@pytest.mark.parametrize("topic", TOPICS.split())
def test_a_script_replaces_its_own_table_and_nothing_else(scorecard, topic):
    with scorecard.table(f"{topic}.py", host="a test's host"):
        scorecard.row("A figure", r"1\2", 3)
    paragraphs = zip(FIGURES.split("\n\n"), scorecard.PAGE.read_text().split("\n\n"), strict=True)
    source, table = (new for old, new in paragraphs if new != old)
    assert source.startswith(f"From `benchmarks/{topic}.py`, on a test's host. The script took ")
    assert table.splitlines()[2:] == [r"| A figure | 1\2 | 3 |  |"]


def test_a_script_that_is_cut_short_leaves_the_page_as_it_was(scorecard):
    @scorecard.part("A part")
    def interrupted():
        scorecard.row("A figure", "1", 1)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), scorecard.table("gate.py", host="a test's host"):
        interrupted()
    assert scorecard.PAGE.read_text() == FIGURES


def test_a_part_that_fails_is_named_in_the_table_and_fails_the_script(scorecard, tmp_path):
    @scorecard.part("Beside a peer")
    def beside_peer():
        sys.modules["running"].timed(tmp_path / "absent")

    with pytest.raises(SystemExit, match="Beside a peer"), scorecard.table("gate.py", host="a test's host"):
        beside_peer()
        scorecard.row("A later figure", "1", 1)
    assert "| Beside a peer | not measured: needs `absent` | 0 |  |\n| A later" in scorecard.PAGE.read_text()


@pytest.mark.parametrize(
    ("right", "wrong", "target"),
    [(9, 0, ""), (9, 1, "9 of 10: met"), (8, 2, "9 of 10: **missed**"), (10, 2, "9 of 10: **missed**")],
)
def test_a_count_has_a_target_only_if_its_runs_can_show_it(scorecard, capsys, right, wrong, target):
    scorecard.count_row("Found", [True] * right + [False] * wrong, (9, 10))
    assert capsys.readouterr().out == f"| Found | {right} of {right + wrong} | {right + wrong} | {target} |\n"
