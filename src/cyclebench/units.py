"""Quantities as people type them, and as we print them."""

import math
import re
from collections.abc import Iterable

from cyclebench.errors import UsageError

MAX_SIZE = 1 << 34
MAX_SIZES = 256
MAX_CPU = 65535

_SIZE = re.compile(r"([0-9][0-9_]{0,30}(?:\.[0-9]{1,9})?)\s*(?:([kmg])i?)?b?", re.IGNORECASE | re.ASCII)
_CPU_RANGE = re.compile(r"([0-9]{1,9})(?:\s*-\s*([0-9]{1,9}))?")
_SECONDS = re.compile(r"(.*?)\s*(ms|s|min)?", re.DOTALL)


def parse_size(text: str) -> int:
    """`64`, `1k`, `1KiB`, `1.5M` or `1_024`. K is 1024."""
    match = _SIZE.fullmatch(" ".join(text.split()))
    if not match:
        raise UsageError(f"{text.strip()!r} is not a size", "write a whole number, such as 64, 1K or 16M")
    size = float(match[1].replace("_", "")) * 1024 ** " kmg".index((match[2] or " ").lower())
    if size != int(size):
        raise UsageError(f"the size {text.strip()!r} is not a whole number", "write it as 1536 or 1.5K")
    return check_sizes([int(size)])[0]


def parse_sizes(text: str) -> list[int]:
    """A list such as `64,1K`, in which `64..1K` doubles from one end to the other."""
    sizes: list[int] = []
    for part in text.split(","):
        if re.fullmatch(r"0[0-9]{2}", part) and sizes:
            raise UsageError(f"the comma in {text!r} separates sizes", "write thousands as 1000 or 1_000")
        first, dots, last = part.partition("..")
        size = parse_size(first)
        if dots:
            end = parse_size(last)
            if end < size:
                raise UsageError(f"the range {part.strip()!r} runs backwards", "put the smaller size first")
            while size < end:
                sizes.append(size)
                size = max(size * 2, 1)
            size = end
        sizes.append(size)
    return check_sizes(sizes)


def check_sizes(sizes: Iterable[int]) -> list[int]:
    """The sizes without repeats, once they are known to be within the limits."""
    unique: dict[int, None] = {}
    for size in sizes:
        if isinstance(size, bool) or not hasattr(size, "__index__"):
            raise UsageError(f"{size!r} is not a size", "give whole numbers")
        if not 0 <= size <= MAX_SIZE:
            raise UsageError(f"the size {size} is out of range", f"use 0 to {format_size(MAX_SIZE)}")
        unique[int(size)] = None
        if len(unique) > MAX_SIZES:
            raise UsageError(f"more than {MAX_SIZES} sizes", "give fewer, or a doubling range such as 64..1M")
    return list(unique)


def to_sizes(sizes: Iterable[int] | int | str) -> list[int]:
    """Sizes as the Python interface takes them: numbers, one number, or the command line's text."""
    if isinstance(sizes, str):
        return parse_sizes(sizes)
    return check_sizes(sizes if isinstance(sizes, Iterable) else [sizes])


def parse_cpus(text: str) -> list[int]:
    """A list in the kernel's form, such as `0-3,8`. The order is kept."""
    cpus: dict[int, None] = {}
    for part in text.split(","):
        match = _CPU_RANGE.fullmatch(part.strip())
        if not match or not int(match[1]) <= int(match[2] or match[1]) <= MAX_CPU:
            raise UsageError(f"{text!r} is not a list of CPUs", "write it as 2 or 0-3,8")
        cpus.update(dict.fromkeys(range(int(match[1]), int(match[2] or match[1]) + 1)))
    return list(cpus)


def _parse_amount(number: str, text: str, example: str, scale: float = 1) -> float:
    if "," in number:
        raise UsageError(f"{text!r} has a comma", f"write decimals with a point, as in {example}")
    try:
        amount = float(number) * scale
    except ValueError:
        amount = math.nan
    if not 0 <= amount < math.inf:
        raise UsageError(f"{text!r} is not a number from 0 up", f"write it as {example}")
    return amount


def parse_percent(text: str) -> float:
    """`2%`, `2 %` or `2`, as the fraction 0.02."""
    return _parse_amount(text.strip().removesuffix("%"), text, "0.5%") / 100


def parse_seconds(text: str) -> float:
    """`2`, `0.5s`, `200ms` or `1min`."""
    match = _SECONDS.fullmatch(text.strip())
    assert match
    return _parse_amount(match[1], text, "0.5 or 200ms", {"ms": 1e-3, "min": 60}.get(match[2], 1))


def format_size(size: int) -> str:
    """The shortest exact form that `parse_size` reads back."""
    for suffix, unit in (("G", 1 << 30), ("M", 1 << 20), ("K", 1 << 10)):
        if size and size % unit == 0:
            return f"{size // unit}{suffix}"
    return str(size)


def format_cpus(cpus: Iterable[int]) -> str:
    """The kernel's list form."""
    runs: list[list[int]] = []
    for cpu in sorted(cpus):
        if runs and runs[-1][1] == cpu - 1:
            runs[-1][1] = cpu
        else:
            runs.append([cpu, cpu])
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in runs)


def format_number(value: float, digits: int = 4) -> str:
    """`digits` significant digits, or all of the whole part, whatever the locale."""
    if value == 0:
        return "0"
    if not abs(value) < 1e21:
        return f"{value:.1e}"
    decimals = digits - 1 - math.floor(math.log10(abs(value)))
    return f"{value:,.{max(decimals, 0)}f}" if decimals <= 7 else f"{value:.1e}"


def unit_of_ns(ns: float) -> tuple[str, float]:
    """The largest unit that leaves a whole part, and its nanoseconds."""
    return next((each for each in (("s", 1e9), ("ms", 1e6), ("µs", 1e3)) if abs(ns) >= each[1]), ("ns", 1.0))


def format_ns(ns: float, digits: int = 4) -> str:
    unit, scale = unit_of_ns(ns)
    return f"{format_number(ns / scale, digits)} {unit}"


def format_percent(fraction: float, signed: bool = False) -> str:
    """A fraction as a percentage, with more decimals the smaller it is."""
    percent = fraction * 100
    if not percent:
        return "0%"
    decimals = 0 if abs(percent) >= 100 else 1 if abs(percent) >= 3 else 2 if abs(percent) >= 0.01 else 3
    return f"{percent:{'+' if signed else ''},.{decimals}f}%"
