"""The revisions or environments that were compared, and the search for a commit among them."""

from typing import Literal

from msgspec import Struct

from cyclebench.model.figure import Figure

Finding = Literal["found", "no-step", "several-steps", "not-placed", "not-judged"]


class SideDescription(Struct, kw_only=True):
    """What a benchmark's `side` stands for."""

    name: str
    commit: str | None = None
    uncommitted: bool = False
    """Whether it has edits beyond that commit."""
    python: str | None = None
    compiler: str | None = None
    flags: list[str] = []
    """The compiler's."""
    packages: dict[str, str] = {}
    """The version of each installed distribution that it imported."""


class Bisection(Struct, kw_only=True):
    """The outcome of `bisect`. The document's comparisons are the last that it made."""

    outcome: Finding
    commit: str | None = None
    """Null unless the outcome is `found`."""
    subject: str | None = None
    """The first line of its message."""
    candidates: list[str] = []
    """The commits that could not be told apart."""
    skipped: list[str] = []
    """The commits at which the benchmark did not build or run."""
    good: str
    bad: str
    benchmark: str | None = None
    """The id of the one that was followed, which is the one that changed most."""
    timed_out: Literal["good", "bad"] | None = None
    """The end at which it timed out, if one did. There is then no `total`."""
    total: Figure | None = None
    """Its ratio of `bad` to `good`."""
    confidence: float | None = None
    """Of the interval of `total`. Null in older files, where it is 95% or more."""
