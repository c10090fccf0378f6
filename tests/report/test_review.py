"""The report of the same benchmarks before and after, as it is posted on a pull request."""

import pytest
from report.made import NAMES, benchmark, figure, rendered

from cyclebench.model import Comparison, Gate, Notice, Result, SideDescription

ROWS = {
    "steady": (1.0, "same"),
    "better": (0.8, "faster"),
    "worse": (1.03, "slower"),
    "worst": (1.5, "slower"),
}


def across(rows=ROWS, new="working tree"):
    noted = [Notice("note", "Said once.", "informs")]
    return Result(
        sides=[
            SideDescription(name="main", commit="a" * 40),
            SideDescription(name=new, commit="b" * 40, uncommitted=True),
        ],
        benchmarks=[
            benchmark(name, 100 * scale, side=side, notices=noted)
            for name, (ratio, _) in rows.items()
            for side, scale in (("main", 1), (new, ratio))
        ],
        comparisons=[
            Comparison(
                baseline=name,
                candidate=name,
                baseline_name="main",
                candidate_name=name,
                candidate_side=new,
                ratio=figure(ratio, "paired", 0.001),
                verdict=verdict,
                notices=noted,
            )
            for name, (ratio, verdict) in rows.items()
        ],
        gate=Gate(limit=0.1, passed=False, outcome="failed", compared=len(rows), tripped=[len(rows) - 1]),
    )


def test_markdown_has_the_outcome_the_commits_and_the_worst_first():
    text = rendered("markdown", across())
    outcome, sides, table, *_ = text.split("\n\n")
    assert "gate failed" in outcome and "a" * 10 in sides and "b" * 10 in sides
    rows = [[cell.strip() for cell in line.split("|")[1:5]] for line in table.splitlines()[2:]]
    assert [row[0] for row in rows] == ["worst", "worse", "better"]
    assert rows[0][1:] == ["100.0 ns", "150.0 ns", "+50.0%"]
    shown, _, folded = text.partition("<details>")
    assert "steady" not in shown and "steady" in folded
    assert "Said once" not in shown and folded.count("Said once") == 1


@pytest.mark.parametrize("form", ["text", "html"])
def test_the_other_forms_follow_suit(form):
    text = rendered(form, across())
    text = text[text.index("gate failed") :]
    assert (
        text.index("a" * 10)
        < text.index("worst")
        < text.index("worse")
        < text.index("better")
        < text.index("steady")
    )
    assert text.count("Said once") == 1


@pytest.mark.parametrize("name", NAMES)
def test_names_and_sides_stay_text(name):
    from markdown_it import MarkdownIt

    result = across({name: (2.0, "slower")}, name)
    for page in (
        rendered("html", result),
        MarkdownIt("gfm-like", {"linkify": False}).render(rendered("markdown", result)),
    ):
        assert "<b>bold" not in page and "<img" not in page and "<script>console" not in page
