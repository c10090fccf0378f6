"""Notices about the command as a whole."""

from collections.abc import Sequence

from cyclebench.model.figure import Notice
from cyclebench.units import format_percent

INTERRUPTED = Notice("interrupted", "The run was stopped; only finished results are here.", "voids")
SIZE_UNUSED = Notice(
    "size-unused",
    "--size had no effect, because no target takes a size. Give a function a `size` parameter, or put {size} in a "
    "command.",
    "informs",
)
BUDGET_UNUSED = Notice(
    "budget-unused",
    "--budget had no effect, because --simulate makes the same calls on every run.",
    "informs",
)


def time_is_up(limit_s: float) -> Notice:
    return Notice(
        INTERRUPTED.code,
        f"The time limit of {limit_s:g} s ended the run; only finished results are here. Raise --time-limit, split the "
        "run with --shard, or go on from its file with --resume.",
        "voids",
    )


def missing_shards(numbers: str, count: int) -> Notice:
    return Notice(
        "missing-shard",
        f"There is no result for shard {numbers} of {count}. Run what is lacking, and merge all the files.",
        "voids",
    )


def timebase_fallback(what_happened: str) -> Notice:
    return Notice("timebase-fallback", what_happened, "informs")


def unavailable(reason: str) -> Notice:
    return Notice("unavailable", reason, "informs")


def failed_check(subject: str, text: str, is_noise: bool) -> Notice:
    """One of `doctor`'s."""
    return Notice("noise" if is_noise else "unavailable", f"{subject}: {text}.", "informs")


SETTINGS_CHANGED, UNMATCHED_PATTERN = "settings-changed", "unmatched-pattern"


def limit_raised(pattern: str | None, old: float, new: float) -> Notice:
    which = "the gate's limit" if pattern is None else f"the limit of {pattern}"
    return Notice(
        SETTINGS_CHANGED,
        f"This change itself loosens {which} from {format_percent(old)} to {format_percent(new)}.",
        "informs",
    )


def unmatched(what: str, pattern: str) -> Notice:
    return Notice(
        UNMATCHED_PATTERN,
        f"The {what} {pattern!r} matches no benchmark, so it has no effect. --list shows their ids.",
        "informs",
    )


def settings_edited(keys: Sequence[str]) -> Notice:
    return Notice(
        SETTINGS_CHANGED, f"This change itself edits the gate's settings: {', '.join(keys)}.", "informs"
    )
