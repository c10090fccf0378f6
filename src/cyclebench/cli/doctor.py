"""`cyclebench doctor`."""

import sys

import click

from cyclebench.cli.output import cpus_option, deliver, json_option


@click.command("doctor", short_help="What this machine can measure, and how to get the rest.")
@json_option
@cpus_option
def command(as_json: bool, cpus: str | None) -> int:
    """Show the timers, counters, topology and sources of noise, with a remedy for each thing missing.

    It changes nothing. With --json, it prints the machine's description and a notice for each problem.
    """
    from cyclebench.api.doctor import examine
    from cyclebench.api.document import new_result
    from cyclebench.machine.affinity import choose_cpus
    from cyclebench.model import notices
    from cyclebench.report.blocks import Block, Cell, Column, Table
    from cyclebench.report.terminal import show

    chosen = choose_cpus(cpus)
    result = new_result(cpus=chosen)
    tables: list[Block] = []
    for heading, checks in examine(result.machine, chosen).items():
        mark = "noisy" if heading == "Noise" else "no"
        rows: list[list[str | Cell]] = []
        for check in checks:
            text = "; ".join(filter(None, (check.detail, check.remedy)))
            rows.append([check.subject, Cell("ok", "good") if check.works else Cell(mark, "warn"), text])
            result.notices += (
                [] if check.works else [notices.failed_check(check.subject, text, heading == "Noise")]
            )
        if rows:
            tables.append(
                Table([Column(title, numeric=False) for title in (f"{heading:<21}", "     ", "")], rows)
            )
    if as_json:
        deliver(result, as_json, None)
    else:
        show(tables, sys.stdout)
    return 0
