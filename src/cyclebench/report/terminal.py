"""Draws blocks in a terminal, or as plain text for a pipe or a file."""

import io
from typing import IO

from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from cyclebench.report.blocks import Block, Cell, Folded, Heatmap, Line, Table, Verbatim, printable

_STYLES = {"plain": "", "dim": "dim", "good": "green", "bad": "red", "warn": "yellow"}

# Nothing wraps in a pipe or a file, so that a name or a sentence stays on one line for grep.
_UNLIMITED_WIDTH = 100_000
_LEAST_NAME_WIDTH = 8


def show(blocks: list[Block], stream: IO[str]) -> None:
    """Write `blocks` to `stream`, in colour if it is a terminal and NO_COLOR is not set."""
    width = None if stream.isatty() else _UNLIMITED_WIDTH
    stream.write(_render(blocks, _console(stream, width)))
    stream.flush()


def to_text(blocks: list[Block]) -> str:
    """With no escape codes, even under FORCE_COLOR, which notebooks and many CI jobs set."""
    return _render(blocks, _console(io.StringIO(), _UNLIMITED_WIDTH, terminal=False))


def _console(stream: IO[str], width: int | None, terminal: bool | None = None) -> Console:
    # In a notebook, rich would display an output of its own.
    return Console(
        file=stream,
        width=width,
        force_terminal=terminal,
        force_jupyter=False,
        markup=False,
        emoji=False,
        highlight=False,
    )


def _render(blocks: list[Block], console: Console) -> str:
    blocks = [each for block in blocks for each in _unfolded(block)]
    with console.capture() as captured:
        for index, block in enumerate(blocks):
            if index and any(isinstance(each, Table | Heatmap) for each in (block, blocks[index - 1])):
                console.line()
            _draw(console, block)
    return "".join(f"{line.rstrip()}\n" for line in captured.get().splitlines())


def _unfolded(block: Block) -> list[Block]:
    if not isinstance(block, Folded):
        return [block]
    title: list[Block] = [Line(block.title, "dim")]
    if block.is_optional:
        return title
    return [*title, *block.blocks] if isinstance(block.blocks[0], Table) else block.blocks


def _draw(console: Console, block: Block) -> None:
    if isinstance(block, Line):
        console.print(Text(printable(block.text), _STYLES[block.tone]))
    elif isinstance(block, Verbatim):
        for line in printable(block.text, keep="\n\t").splitlines():
            console.print(Text(f"    {line}"), soft_wrap=True)
    elif isinstance(block, Heatmap):
        from cyclebench.report.heatmap import draw_heatmap

        draw_heatmap(console, block)
    elif isinstance(block, Table):
        if block.title:
            console.print(Text(printable(block.title), "bold"))
        table = _table(block)
        # Better that the terminal wraps a row than that a column is dropped.
        if (least := _least_width(block)) > console.width:
            table.width = least
        console.print(table, crop=False)


def _least_width(block: Table) -> int:
    total = 0
    for at, column in enumerate(block.columns):
        cells = (cell.text if isinstance(cell, Cell) else cell for cell in (row[at] for row in block.rows))
        widest = max(cell_len(printable(text)) for text in (column.title, *cells))
        total += 2 + (widest if column.numeric else min(widest, _LEAST_NAME_WIDTH))
    return total - 2


def _table(block: Table) -> RichTable:
    table = RichTable(box=None, pad_edge=False, header_style="bold")
    for column in block.columns:
        # Names fold rather than being cut: two long ones may differ only at the end.
        table.add_column(
            Text(printable(column.title)),
            justify="right" if column.numeric else "left",
            no_wrap=column.numeric,
            overflow="fold",
        )
    for row in block.rows:
        cells = [cell if isinstance(cell, Cell) else Cell(cell) for cell in row]
        table.add_row(*(Text(printable(cell.text), _STYLES[cell.tone]) for cell in cells))
    return table
