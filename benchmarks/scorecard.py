"""Collects a script's figures beside their targets, and replaces that script's table in docs/figures.md."""

import contextlib
import functools
import os
import re
import statistics
import sys
import time
import traceback
from pathlib import Path

from running import MissingProgram, describe_host

PAGE = Path(os.environ.get("BENCH_PAGE") or Path(__file__).parents[1] / "docs" / "figures.md")
HEADER = "| What | Measured | Runs | Target |\n|---|---|---|---|"

_rows: list[str] = []
_failed_parts: list[str] = []


def row(what: str, measured: str, runs: int | str, target: str = "", met: bool = False) -> None:
    """Add a row to the table, and print it. `runs` says how many runs the figure rests on."""
    if target:
        target += ": met" if met else ": **missed**"
    _rows.append(f"| {what} | {measured} | {runs} | {target} |")
    print(_rows[-1], flush=True)


def count_row(what: str, outcomes: list[bool], target: tuple[int, int], detail: str = "") -> None:
    """Add a row that counts the true outcomes, against a target such as (9, 10) for "9 of 10".

    The row has no target when there are fewer runs than the target names, since they could not show it.
    """
    right, (needed, out_of) = sum(outcomes), target
    measured = f"{right} of {len(outcomes)}"
    if detail:
        measured += f"; {detail}"
    if len(outcomes) < out_of:
        row(what, measured, len(outcomes))
    else:
        row(what, measured, len(outcomes), f"{needed} of {out_of}", right * out_of >= needed * len(outcomes))


def time_row(what: str, ours_s: list[float], theirs_s: list[float], peer: str, limit: float) -> None:
    """Add a row for our median time over the peer's. The target is that this ratio is `limit` or less."""
    ours, theirs = statistics.median(ours_s), statistics.median(theirs_s)
    measured = f"{ours / theirs:.3g} of {peer} ({ours:.3g} s against {theirs:.3g} s)"
    row(what, measured, both_counts(ours_s, theirs_s), f"{limit:g} or less", ours <= limit * theirs)


def both_counts(ours: list, theirs: list) -> str:
    """Return the number of our runs, and that of the peer's if it differs."""
    return str(len(ours)) if len(ours) == len(theirs) else f"{len(ours)}, peer {len(theirs)}"


def not_measured(what: str, reason: str) -> None:
    row(what, f"not measured: {reason}", 0)


def part(title: str):
    """Decorate a function that adds rows, so that its failure costs only the rows that it had yet to add.

    The table then says what is missing under `title`, and the script fails once the table is written.
    """

    def decorate(function):
        @functools.wraps(function)
        def guarded(*arguments):
            try:
                function(*arguments)
            except Exception as error:
                traceback.print_exc()
                _failed_parts.append(title)
                not_measured(title, str(error) if isinstance(error, MissingProgram) else "the script failed")

        return guarded

    return decorate


def _split_page(script: str) -> tuple[str, str]:
    """Return the page's text before and after the script's table, with the line that names its host."""
    text = PAGE.read_text(encoding="utf-8")
    found = re.search(rf"^From `{re.escape(script)}`.*\n\n(\|.*\n)+", text, re.MULTILINE)
    if not found:
        sys.exit(f'{PAGE} needs a line that starts with "From `{script}`", an empty line and a table.')
    return text[: found.start()], text[found.end() :]


@contextlib.contextmanager
def table(script_path: str, host: str | None = None):
    """Write the rows that the block adds as that script's table. A block that is cut short leaves the page as it was."""
    script, start = f"benchmarks/{Path(script_path).name}", time.monotonic()
    _split_page(script)  # Find out now, and not after minutes of measuring, if the table has no place.
    source = f"From `{script}`, on {host or describe_host()}."
    print(f"\n{source}\n\n{HEADER}", flush=True)
    yield
    took = f"The script took {time.monotonic() - start:.0f} s."
    before, after = _split_page(script)
    draft = PAGE.with_suffix(".draft")
    draft.write_text("\n".join([f"{before}{source} {took}\n", HEADER, *_rows, after]), encoding="utf-8")
    draft.replace(PAGE)
    print(f"\n{took}", flush=True)
    if _failed_parts:
        sys.exit(f"{script} could not measure: {'; '.join(_failed_parts)}")
