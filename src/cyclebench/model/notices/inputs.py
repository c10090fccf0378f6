"""Notices about what a native function's buffers hold."""

from cyclebench.model.figure import Notice
from cyclebench.model.notices.command import unavailable
from cyclebench.units import format_ns

_VARIED = "Each call was therefore given new or restored input. To reuse one buffer, use --inputs same."
CHANGES_INPUT = Notice("input-dependent", f"It changes its own input. {_VARIED}", "informs")
REPEATED_INPUT = Notice(
    "repeated-input",
    "A buffer filled by --data or a setup function is the same in every call, so the branch predictor can learn "
    "it. If the code branches on the data, use 256 KiB of it or more.",
    "informs",
)
UNREAD_INPUT = Notice(
    "unread-input",
    "It hardly read its random input, so this probably times an early exit, such as an error. Give it valid input "
    "with --data or a setup function. If that path is the one to time, give its result with --expect.",
    "voids",
)
NO_BUFFERS = unavailable(
    "--inputs had no effect, because the function takes no buffer that cyclebench allocates."
)


def input_dependent(repeated_ns: float, varied_ns: float) -> Notice:
    return Notice(
        "input-dependent",
        f"A call takes about {format_ns(repeated_ns, 2)} on one repeated input, and {format_ns(varied_ns, 2)} on "
        f"new ones. {_VARIED}",
        "informs",
    )


def output_dependent(restored_ns: float, left_ns: float) -> Notice:
    return Notice(
        "input-dependent",
        f"A call takes about {format_ns(restored_ns, 2)} on its original input, but {format_ns(left_ns, 2)} on what "
        f"the previous call left in its buffers. {_VARIED}",
        "informs",
    )


def fails_on_other_input(cause: str) -> Notice:
    return Notice(
        "repeated-input",
        f"It failed when its buffers were refilled ({cause.rstrip('.')}), so each call gets them as the previous "
        "call left them. Make its input valid in a void setup_NAME() function, or use --inputs same.",
        "informs",
    )
