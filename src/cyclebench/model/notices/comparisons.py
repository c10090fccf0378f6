"""Notices about a comparison of two targets or two saved files."""

from cyclebench.model.figure import Notice
from cyclebench.model.notices.command import unavailable
from cyclebench.units import format_number, format_percent


def shared_unequally(ratio: float) -> Notice:
    return Notice(
        "shared-core",
        "Work on the core's other hyperthread slowed one side more than the other. On an idle core the change was "
        f"{ratio - 1:+.1%}, and the interval covers that too.",
        "widens",
    )


NO_RATIO = Notice(
    "below-resolution",
    "One side is too fast to tell apart from empty code, so the verdict uses the difference instead of a ratio.",
    "informs",
)
CONTENDED = Notice(
    "off-cpu",
    "Other work was using the CPU when one of the files was measured, so that figure is unreliable. Measure it again.",
    "widens",
)
NO_SAVED_INTERVAL = Notice(
    "few-replicates", "One of the files has no interval for it. Measure it again without --budget.", "informs"
)
DIFFERENT_RESULT = Notice(
    "different-result", "The results differ, and --require-same-result asks that they be the same.", "voids"
)


def different_statuses(old: str | None, new: str | None) -> Notice:
    return Notice(
        "different-status",
        f"The exit status went from {old} to {new}, so the sides may not have done the same work.",
        "voids",
    )


def unlike_inputs(old: str, new: str) -> Notice:
    return Notice(
        "different-inputs",
        f"One file was measured with --inputs {old} and the other with --inputs {new}. Measure both the same way.",
        "voids",
    )


def no_metric(label: str) -> Notice:
    return unavailable(f"One side has no {label}; that benchmark's notice says why. Compare by time instead.")


def no_saved_metric(label: str) -> Notice:
    return unavailable(
        f"One of the files has no {label} for it. Measure it again (an event needs --events), or use another --metric."
    )


def one_after_the_other(cause: str) -> Notice:
    return Notice(
        "separate-processes",
        f"The sides cannot run at the same time ({cause.rstrip('.')}), so they ran one after the other. That makes "
        "the interval wider.",
        "widens",
    )


def least_change(fraction: float) -> Notice:
    change = (
        format_percent(fraction, signed=True) if fraction < 9 else f"{format_number(1 + fraction, 2)} times"
    )
    return Notice(
        "least-change",
        f"Between these files, only a change of {change} or more could fail the gate. To detect smaller ones, use "
        "compare --git.",
        "informs",
    )


def only_in_file(name: str) -> Notice:
    return Notice("one-side-only", f"It is only in {name}, so it is not compared.", "informs")


def different_machines(unlike: str) -> Notice:
    return Notice(
        "different-machines",
        f"The files come from different CPUs or interpreters ({unlike}), which alone may explain any change. Use "
        "compare --git on one machine.",
        "voids",
    )
