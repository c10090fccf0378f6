import io

import pytest

from cyclebench.model import Figure
from cyclebench.report.blocks import Column, Table
from cyclebench.report.figures import format_figure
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


def test_a_table_too_wide_for_the_terminal_loses_no_column(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setenv("COLUMNS", "40")
    monkeypatch.setenv("TERM", "xterm")
    numbers = [f"{number},000,000,000" for number in range(1, 7)]
    stream = Terminal()
    show([Table([Column("name", numeric=False), *map(Column, "abcdef")], [["parse", *numbers]])], stream)
    assert stream.getvalue().splitlines()[1].split() == ["parse", *numbers]
