import io
import re

import pytest

from cyclebench.model import Comparison, Figure
from cyclebench.report.blocks import Column, Table
from cyclebench.report.figures import format_figure
from cyclebench.report.sections.comparisons import sentence
from cyclebench.report.terminal import show


@pytest.mark.parametrize(
    ("low", "high", "text"),
    [
        (2999.0, 3003.0, "3,000 ±0.10%"),
        (3000.0, 3000.0, "3,000"),
        (None, None, "3,000 ±?"),
        (1400.0, 3070.0, "3,000 -54%/+3%"),
        (2900.0, 13000.0, "3,000 -4%/+334%"),
        (2900.0, 93000.0, "3,000 (2,900 to 93,000)"),
        (-100.0, 6100.0, "3,000 ±3,100"),
    ],
)
def test_a_figure_shows_its_interval(low, high, text):
    assert format_figure(Figure(3000.0, low, high, "estimated")) == text


@pytest.mark.parametrize(
    ("metric", "ratio", "words"),
    [
        ("ns", 0.533, "takes 46.7% less time"),
        ("ns", 0.388, "takes 61.2% less time"),
        ("ns", 5.0, "takes 400% more time"),
        ("instructions", 0.874, "takes 12.6% fewer instructions"),
    ],
)
def test_a_change_is_said_in_one_way_and_names_its_metric(metric, ratio, words):
    comparison = Comparison(
        baseline="old",
        candidate="new",
        metric=metric,
        threshold=0.01,
        ratio=Figure(ratio, ratio, ratio, "paired"),
        verdict="slower" if ratio > 1 else "faster",
    )
    assert sentence(comparison).startswith(f"new {words} than old (")


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_a_table_too_wide_for_the_terminal_loses_no_column(monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    monkeypatch.setenv("TERM", "xterm")
    numbers = [f"{number},000,000,000" for number in range(1, 7)]
    stream = Terminal()
    show([Table([Column("name", numeric=False), *map(Column, "abcdef")], [["parse", *numbers]])], stream)
    assert stream.getvalue().splitlines()[1].split() == ["parse", *numbers]


def test_wide_intervals_go_under_their_values_before_a_name_is_folded(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("TERM", "xterm")
    columns = [Column("transport", False), *map(Column, ["latency", "peak", "at size", "half of it at"])]
    row = ["ring unpinned", "346 µs -100%/+7%", "890 MB/s (562 MB/s to 1.9 GB/s)", "64", "29 B"]
    stream = Terminal()
    show([Table(columns, [row])], stream)
    assert [re.split("  +", line.strip()) for line in stream.getvalue().splitlines()[1:]] == [
        ["ring unpinned", "346 µs -100%/+7%", "890 MB/s", "64", "29 B"],
        ["(562 MB/s to 1.9 GB/s)"],
    ]
