"""Opening saved results, and rendering them."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from cyclebench.api.kernel import is_loader_file, load_loader_file
from cyclebench.errors import UsageError
from cyclebench.model import Result, load
from cyclebench.report.blocks import Block, Line
from cyclebench.report.files import Saved, named


class Rendered(NamedTuple):
    text: str
    left_out: Sequence[str] = ()
    """A sentence for each measurement that the format cannot hold."""


def open_files(paths: Sequence[str]) -> list[Saved]:
    return named(paths, [open_result(path) for path in paths])


def open_result(path: str) -> Result:
    return load_loader_file(path) if is_loader_file(path) else load(path)


def check_not_an_input(output: str, paths: Sequence[str]) -> None:
    if os.path.isfile(output) and any(
        os.path.isfile(each) and os.path.samefile(each, output) for each in paths
    ):
        raise UsageError(f"-o {output} would replace a result with its report", "choose another name")


def text_blocks(files: Sequence[Saved]) -> list[Block]:
    from cyclebench.report.sections import all_blocks

    blocks: list[Block] = []
    for name, result in files:
        if len(files) > 1:
            blocks += [Line("")] if blocks else []
            blocks.append(Line(f"== {name}" + (f" ({result.created})" if result.created else "")))
        blocks += all_blocks(result) or [Line("The file holds no measurement.", "dim")]
    return blocks


def render(files: Sequence[Saved], form: str) -> Rendered:
    """Each renderer is imported only when it is used."""
    if form == "text":
        from cyclebench.report.terminal import to_text

        return Rendered(to_text(text_blocks(files)))
    if form == "markdown":
        from cyclebench.report.markdown import to_markdown

        return Rendered(to_markdown(files))
    if form == "html":
        from cyclebench.analysis.estimate import worker_values
        from cyclebench.report.html.page import to_html

        return Rendered(to_html(files, worker_values))
    if form == "csv":
        from cyclebench.report.spreadsheet import to_csv

        return Rendered(to_csv(files))
    if form in ("folded", "speedscope"):
        from cyclebench.report.flame_graphs import to_folded, to_speedscope

        return Rendered(to_folded(files) if form == "folded" else to_speedscope(files))
    return _for_another_tool(files, form)


def _for_another_tool(files: Sequence[Saved], form: str) -> Rendered:
    from cyclebench.analysis.estimate import worker_values
    from cyclebench.report.gbench import to_gbench
    from cyclebench.report.hyperfine import to_hyperfine
    from cyclebench.report.pyperf import to_pyperf
    from cyclebench.report.timings import timings

    found = timings(files, worker_values)
    usable = [each for each in found if each.why_not is None]
    if not usable:
        names = ", ".join(file.name for file in files)
        raise UsageError(f"{names}: no time above zero, which is all that {form} holds", "use --format csv")
    left_out = [f"left out {each.name}: {each.why_not}" for each in found if each.why_not]
    return Rendered(
        {"pyperf": to_pyperf, "gbench": to_gbench, "hyperfine": to_hyperfine}[form](usable), left_out
    )
