"""`cyclebench report`."""

import os
import sys

import click

from cyclebench.cli.output import check_output, printing

FORMATS = ("text", "markdown", "html", "csv", "pyperf", "gbench", "hyperfine", "folded", "speedscope")
_SUFFIXES = {".md": "markdown", ".html": "html", ".htm": "html", ".csv": "csv"}


@click.command("report", short_help="Show saved results, or export them.")
@click.argument("files", nargs=-1, required=True, type=click.Path(readable=False), metavar="FILE...")
@click.option(
    "--format",
    "form",
    type=click.Choice(FORMATS, case_sensitive=False),
    help="The default is text, unless -o ends in .html, .md or .csv.",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(readable=False),
    metavar="FILE",
    callback=check_output,
    help="Write the report to FILE instead of stdout.",
)
def command(files: tuple[str, ...], form: str | None, output: str | None) -> int:
    """Show results that were saved with -o, or export them in another format.

    \b
    Examples:
      cyclebench report result.json
      cyclebench report result.json --format markdown
      cyclebench report nightly/*.json --format html -o history.html
    """
    from cyclebench.api.reports import check_not_an_input, open_files, render, text_blocks
    from cyclebench.model.file import write_atomically

    form = form or _SUFFIXES.get(os.path.splitext(output or "")[1].lower(), "text")
    if output is not None:
        check_not_an_input(output, files)
    saved = open_files(files)
    with printing():
        if form == "text" and output is None:
            from cyclebench.report.terminal import show

            show(text_blocks(saved), sys.stdout)
            return 0
        rendered = render(saved, form)
        for sentence in rendered.left_out:
            click.echo(f"cyclebench: {sentence}", err=True)
        if output is not None:
            write_atomically(output, rendered.text.encode())
        else:
            # UTF-8 whatever the locale, as the page and the readers of exports expect.
            sys.stdout.buffer.write(rendered.text.encode())
            sys.stdout.buffer.flush()
    return 0
