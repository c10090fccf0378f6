"""Runs one replicate between two processes or threads of this machine."""

import contextlib
import os
import signal

from cyclebench import _core
from cyclebench.errors import BenchmarkError, MachineError
from cyclebench.links.session import DEADLINE_S, LoopReport, Plan, Replicate, check_statuses, read_report

Descriptors = tuple[int, int, int, int]


def run_replicate(
    transport: str, plan: Plan, cpus: tuple[int, int] | None, threads: bool = False
) -> Replicate:
    """With no `cpus`, the ends may run wherever the calling thread may."""
    report = LoopReport()
    with contextlib.ExitStack() as stack:
        try:
            descriptors = _connect(transport, stack)
        except OSError as error:
            raise MachineError(
                f"cannot connect over {transport} ({error.strerror or error})",
                "check that the loopback interface is up" if transport == "tcp" else "check `ulimit -n`",
            ) from None
        try:
            statuses, signals = _core.link_session(plan, report, cpus or (-1, -1), descriptors, threads)
        except OSError as error:
            raise MachineError(
                f"cannot start the two ends ({error.strerror})", "check the limits on memory and processes"
            ) from None
    for number in filter(None, signals):
        raise BenchmarkError(
            f"one end of the {transport} link died of signal {number} ({signal.strsignal(number)})",
            "find what killed it, such as a limit on memory, and run again",
        )
    check_statuses(transport, statuses)
    return read_report(plan, report)


def _connect(transport: str, stack: contextlib.ExitStack) -> Descriptors:
    """The leader's input and output, then the follower's."""
    if transport == "pipe":
        (follower_in, leader_out), (leader_in, follower_out) = _pipe(stack), _pipe(stack)
        return leader_in, leader_out, follower_in, follower_out
    if transport in ("unix", "tcp"):
        leader, follower = _sockets(transport, stack)
        return leader, leader, follower, follower
    return -1, -1, -1, -1


def _pipe(stack: contextlib.ExitStack) -> tuple[int, int]:
    ends = os.pipe()
    for end in ends:
        stack.callback(os.close, end)
    return ends


def _sockets(transport: str, stack: contextlib.ExitStack) -> tuple[int, int]:
    import socket

    if transport == "unix":
        leader, follower = map(stack.enter_context, socket.socketpair())
    else:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            listener.settimeout(DEADLINE_S)
            leader = stack.enter_context(socket.socket())
            leader.settimeout(DEADLINE_S)
            leader.connect(listener.getsockname())
            # Any local program may have reached the port first.
            while (accepted := listener.accept())[1] != leader.getsockname():
                accepted[0].close()
            follower = stack.enter_context(accepted[0])
        for end in (leader, follower):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    for end in (leader, follower):
        end.setblocking(True)
    return leader.fileno(), follower.fileno()
