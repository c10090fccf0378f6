"""A measured number, and what must be said about it."""

from typing import Literal

from msgspec import Struct

Effect = Literal["informs", "widens", "voids"]


class Figure(Struct, frozen=True):
    """A value with its interval. `low` and `high` are null when there were too few replicates.

    The interval's confidence is 95%, unless the object that holds the figure has a `confidence`.
    """

    value: float
    low: float | None
    high: float | None
    source: str


class Count(Figure, frozen=True):
    """A figure for an event, with the privilege levels in which it was counted."""

    scope: Literal["user", "kernel", "both"]


class Allowance(Struct, frozen=True):
    """How far an interval was widened at each end for a possible bias, in the unit of its figure."""

    cause: str
    below: float
    above: float


class Notice(Struct, frozen=True):
    """Something that bears on a figure, or explains a null, and what to do about it."""

    code: str
    message: str
    effect: Effect
    """`widens` says that an interval is wider for this reason. `voids` says that a verdict may be about the wrong
    thing, so that no gate can pass. Any other notice `informs`."""
