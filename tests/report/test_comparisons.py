"""What every renderer says about a comparison: its interval's confidence, and a change that follows from its columns."""

import csv
import html
import io
import re

import pytest
from msgspec.structs import replace
from report.made import figure, rendered
from report.test_review import across
from simulated.host import Body
from simulated.jobs import compare

from cyclebench.model import Bisection, Figure
from cyclebench.model.profile import Cause, ChangedLine
from cyclebench.report.figures import format_confidence

every_form = pytest.mark.parametrize("form", ["text", "markdown", "html"])


def words(form, result):
    """The report without its markup, and with each table's row on one line."""
    text = rendered(form, result)
    if form == "html":
        text = re.sub(r"<style.*?</style>", "", text, flags=re.S).replace("\n", " ").replace("</tr>", "\n")
        text = html.unescape(re.sub("<[^>]*>", " ", text))
    return re.sub(r"[^\S\n]+", " ", re.sub(r"[|*\\]", "", text))


def stated_levels(form, result):
    """The confidences that are given to intervals, apart from those of each side's own costs."""
    own_costs = r"± is a 95% interval|the figure and its 95% interval"
    return set(re.findall(r"([\d.]+%\+?) interval", re.sub(own_costs, "", words(form, result))))


@pytest.mark.parametrize(
    ("levels", "text"),
    [
        ([0.95], "95%"),
        ([0.97], "97%"),
        ([0.9875], "98.7%"),
        ([1 - 0.05 * 0.07], "99.65%"),
        ([1 - 0.05 / 3000], "99.9983%"),
        ([0.999, 0.9965], "99.65%+"),
    ],
)
def test_a_confidence_is_never_rounded_up(levels, text):
    assert format_confidence(levels) == text


@every_form
@pytest.mark.parametrize("count", [1, 3, 5])
@pytest.mark.parametrize("has_sides", [False, True])
@pytest.mark.parametrize("has_gate", [False, True])
def test_an_interval_is_labelled_with_its_own_confidence(form, count, has_sides, has_gate):
    result = across({f"row{at}": (1.5, "slower") for at in range(count)})
    result.comparisons = [replace(each, confidence=0.9965) for each in result.comparisons]
    if not has_sides:
        result.sides, result.benchmarks = [], []
    if not has_gate:
        result.gate = None
    assert stated_levels(form, result) == {"99.65%"}


@every_form
def test_a_table_of_several_confidences_gives_the_least(form):
    result = across({"first": (1.5, "slower"), "second": (1.4, "slower")})
    result.comparisons[0].confidence, result.comparisons[1].confidence = 0.999, 0.98
    assert stated_levels(form, result) == {"98%+"}


@every_form
def test_causes_and_a_bisection_state_their_confidence(form):
    result = across({"only": (1.5, "slower")})
    change = Figure(50.0, 40.0, 60.0, "paired")
    line = ChangedLine(file="f.py", line=1, text="work()", difference=change, confidence=0.975)
    cause = Cause(function="f", difference=change, confidence=0.998, verdict="slower", lines=[line])
    result.comparisons[0].causes, result.gate = [cause], None
    result.bisection = Bisection(outcome="no-step", good="a", bad="b", total=figure(2.0), confidence=0.99)
    text = words(form, result)
    assert re.findall(r"to \+60.0 ns (\S+)", text) == ["99.8%", "97.5%"]
    assert "(99% interval +98.0% to +102%)" in text


@every_form
def test_a_measured_comparison_is_not_said_to_have_95_percent(form):
    result, _ = compare(Body(100_000), Body(110_000))
    (level,) = stated_levels(form, result)
    assert (
        95 < float(level.removesuffix("%")) == pytest.approx(100 * result.comparisons[0].confidence, abs=0.1)
    )


def test_the_csv_has_the_confidence():
    result = across({"only": (1.5, "slower")})
    result.comparisons[0].confidence = 0.9965
    assert [row["confidence"] for row in csv.DictReader(io.StringIO(rendered("csv", result)))] == [
        "",
        "0.9965",
    ]
