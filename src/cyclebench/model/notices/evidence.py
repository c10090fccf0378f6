"""Notices about whether the benchmarks can show a change."""

from cyclebench.model.figure import Figure, Notice
from cyclebench.units import format_percent


def reach_unknown(reason: str) -> Notice:
    return Notice(
        "reach-unknown",
        f"Every benchmark was measured, since what each runs cannot be seen: {reason}.",
        "informs",
    )


def not_generated(header: str, origin: str) -> Notice:
    return Notice(
        "not-built",
        f"Both sides include your build's {header}, though {origin} has changed, from which it may be made. Give a "
        "--build that makes it on each side.",
        "voids",
    )


def one_build(binary: str, source: str) -> Notice:
    return Notice(
        "not-built",
        f"Both sides run one build of {binary}, though {source} differs. Give --build 'COMMAND', which builds each "
        "side in place.",
        "voids",
    )


def not_compiled(source: str) -> Notice:
    return Notice(
        "not-built",
        f"{source} differs, but neither side's build made an extension, so both run without it. To see why, run "
        "pip install -v . in the checkout.",
        "voids",
    )


def one_version(package: str, version: str, file: str, command: str) -> Notice:
    return Notice(
        "pin-not-installed",
        f"The pin of {package} differs in {file}, but both sides use the installed version {version}. To judge that, "
        f"give --build {command}.",
        "voids",
    )


def first_call_differs(function: str | None, only_repeats_gain: bool, ratio: Figure | None) -> Notice:
    """`only_repeats_gain` says that the baseline's later calls still ran the changed function."""
    change = "could not be compared"
    if ratio and ratio.low is not None and ratio.high is not None:
        value, low, high = (
            format_percent(each - 1, signed=True) for each in (ratio.value, ratio.low, ratio.high)
        )
        change = f"changed by {value} ({low} to {high}), in the median pair of processes"
    if only_repeats_gain:
        start = f"Only repeated calls gain, because they no longer run {function}."
    elif function is None:
        start = "Only the first call does all the work, so the change may lie there."
    else:
        start = f"The change in {function} runs only in the first call, as behind a cache."
    is_slower = ratio is not None and ratio.low is not None and ratio.low > 1
    remedy = (
        " If that work only moved there from an import, which is not timed, use --accept."
        if is_slower
        else ""
    )
    return Notice("first-call", f"{start} The first call's time {change}.{remedy}", "informs")
