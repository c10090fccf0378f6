"""The patterns of -k, --exclude and --accept, and the limit on what they may leave. Workers import this."""

from cyclebench.errors import UsageError

MAX_BENCHMARKS = 30_000


def matches(name: str, identifier: str, pattern: str) -> bool:
    """Whether the pattern is a part of a benchmark's id or name, or matches either with its wildcards.

    Brackets stand for themselves, since they hold a test's parameters.
    """
    from fnmatch import fnmatchcase

    literal = pattern.replace("[", "[[]")
    return any(pattern in text or fnmatchcase(text, literal) for text in (name, identifier))


def matches_all(prefix: str, pattern: str) -> bool:
    """Whether the pattern matches every id that starts with `prefix`."""
    return pattern in prefix or (pattern.endswith("*") and matches(prefix, prefix, pattern))


def without_parameters(identifier: str) -> str:
    import re

    return re.split(r"[\[(](?!.*\.py::)", identifier)[0]


def check_count(count: int) -> None:
    if count > MAX_BENCHMARKS:
        raise UsageError(
            f"there are more benchmarks than the limit of {MAX_BENCHMARKS:,}",
            "name a part of the suite, or leave out whole files with --exclude",
        )
