"""`cyclebench pong`."""

import os
import time

import click

from cyclebench.cli.completion import complete_list
from cyclebench.cli.output import (
    OUTPUT,
    SAMPLING,
    TARGETS,
    GroupedCommand,
    cpus_option,
    delivering,
    json_option,
    label_option,
    option,
)
from cyclebench.errors import BenchmarkError, CyclebenchError
from cyclebench.links.launcher import launched_rank
from cyclebench.links.request import DEFAULT_RING_BYTES, DEFAULT_SIZE, TRANSPORTS, make_request
from cyclebench.units import format_size, parse_size

# The launcher ends a job when its first rank fails, which must be rank 0 if that has something to say.
RANK_0_FIRST_S = 5


@click.command("pong", cls=GroupedCommand, short_help="Message latency and rate over a transport, by size.")
@option(
    TARGETS,
    "--transport",
    metavar="LIST",
    multiple=True,
    default=["ring"],
    shell_complete=lambda ctx, param, typed: complete_list(typed, TRANSPORTS),
    show_default=True,
    help=f"One or more of {', '.join(TRANSPORTS)}.",
)
@option(
    TARGETS,
    "--size",
    metavar="LIST",
    default=str(DEFAULT_SIZE),
    show_default=True,
    help="Bytes in a message, such as 8,64K or 1..1M.",
)
@option(SAMPLING, "--count", metavar="N", help="Time a stream of exactly N messages for each row.")
@option(
    TARGETS,
    "--ring-size",
    metavar="SIZE",
    default=format_size(DEFAULT_RING_BYTES),
    show_default=True,
    help="Bytes in the ring transport's buffer.",
)
@option(SAMPLING, "--unpinned", is_flag=True, help="Also measure with the processes not pinned to CPUs.")
@json_option
# Not the usual option, which would check the path on every node.
@option(
    OUTPUT,
    "-o",
    "--output",
    type=click.Path(readable=False),
    metavar="FILE",
    help="Also save the result to FILE, as JSON.",
)
@label_option
@cpus_option
def command(
    transport: tuple[str, ...],
    size: str,
    count: str | None,
    ring_size: str,
    unpinned: bool,
    as_json: bool,
    output: str | None,
    label: str | None,
    cpus: str | None,
) -> int:
    """Measure the latency and the streaming cost of a message between two pinned processes.

    \b
    Examples:
      cyclebench pong --transport ring,pipe,unix,tcp
      cyclebench pong --transport tcp --size 1..1M
      mpirun -n 2 cyclebench pong --transport mpi
    """
    from cyclebench.api.links import prepare_pong
    from cyclebench.model.file import check_writable

    transports = ",".join(transport)
    rank = launched_rank() if "mpi" in transports.lower() else None
    silent = bool(rank)
    if rank is not None:
        # mpirun gives each rank a terminal even when its own output goes to a file.
        os.environ["TERM"] = "dumb"
    try:
        request = make_request(transports, size, _parse_count(count), ring_size, unpinned)
        if output is not None and not silent:
            check_writable(output)
        result, measure = prepare_pong(request, cpus, label)
        if silent:
            measure()
        else:
            with delivering(result, as_json, output):
                measure()
    except (CyclebenchError, KeyboardInterrupt) as error:
        # Only the rank that met a failed link knows of it.
        if silent and not isinstance(error, BenchmarkError):
            time.sleep(RANK_0_FIRST_S)
        raise
    return 0


def _parse_count(text: str | None) -> int | None:
    try:
        return None if text is None else parse_size(text)
    except CyclebenchError:
        raise click.BadParameter(
            f"{text!r} is not a whole number from 1 to 16G.", param_hint="--count"
        ) from None
