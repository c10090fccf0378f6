"""`cyclebench cores`."""

import click

from cyclebench.cli.output import delivering, measuring_options


@click.command("cores", short_help="Core-to-core latency matrix.")
@measuring_options
def command(as_json: bool, output: str | None, label: str | None, cpus: str | None) -> int:
    """Measure the one-way latency of a cache line between each pair of CPUs, and group the CPUs by it."""
    from cyclebench.api.links import prepare_cores

    result, measure = prepare_cores(cpus, label)
    with delivering(result, as_json, output):
        measure()
    return 0
