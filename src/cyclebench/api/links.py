"""Message latency between cores, processes and nodes."""

from collections.abc import Callable, Iterable

from cyclebench.api.document import new_result
from cyclebench.links.cores import measure_cores
from cyclebench.links.placement import two_or_more
from cyclebench.links.pong import measure_pong
from cyclebench.links.request import DEFAULT_RING_BYTES, DEFAULT_SIZE, PongRequest, make_request
from cyclebench.model import Result

Cpus = str | Iterable[int] | None


def cores(*, cpus: Cpus = None, label: str | None = None) -> Result:
    """The one-way latency of a cache line between each pair of CPUs.

    The result's `links` has a link for each pair, and `link_summary.groupings` the groups that they form.
    `cpus` is a list, or text such as `"0-3,8"`; by default, every allowed CPU.
    """
    result, measure = prepare_cores(cpus, label)
    measure()
    return result


def pong(
    transport: str | Iterable[str] = "ring",
    *,
    sizes: int | str | Iterable[int] = DEFAULT_SIZE,
    count: int | None = None,
    ring_size: int | str = DEFAULT_RING_BYTES,
    unpinned: bool = False,
    cpus: Cpus = None,
    label: str | None = None,
) -> Result:
    """The latency and the streaming cost of a message between two pinned processes.

    The result's `links` has a link for each transport and size. `transport` is one or more of `ring`,
    `line`, `pipe`, `unix` and `tcp`; or `mpi`, for which every rank of the job makes the same call. `sizes`
    is in bytes, or text such as `"1..1M"`. `count` streams exactly that many timed messages over each link.
    `unpinned` adds a second set of links, whose ends the system places.
    """
    result, measure = prepare_pong(make_request(transport, sizes, count, ring_size, unpinned), cpus, label)
    measure()
    return result


def prepare_cores(cpus: Cpus, label: str | None) -> tuple[Result, Callable[[], None]]:
    """An empty result and the call that fills it, so that a front end can keep an interrupted run."""
    chosen = sorted(two_or_more(cpus))
    result = new_result(label, cpus=chosen)
    return result, lambda: measure_cores(result, chosen)


def prepare_pong(request: PongRequest, cpus: Cpus, label: str | None) -> tuple[Result, Callable[[], None]]:
    if request.transports == ["mpi"]:
        from cyclebench.links.mpi import measure_mpi

        result = new_result(label)
        return result, lambda: measure_mpi(result, request, cpus)
    chosen = two_or_more(cpus)
    result = new_result(label, cpus=chosen)
    return result, lambda: measure_pong(result, request, chosen)
