"""Where a call's cost lies, and where a change in it does."""

from typing import Literal

from msgspec import Struct

from cyclebench.model.figure import Figure


class Function(Struct, kw_only=True):
    function: str
    file: str | None = None
    """Relative to the project or to the packages' folder; a library's name; or null for a built-in."""
    line: int | None = None


class FunctionCost(Function, kw_only=True):
    """Per call of the benchmark, without what the function calls."""

    self_ns: Figure | None = None
    self_instructions: Figure | None = None
    """In place of the time, under the simulator."""


class CallStacks(Struct, kw_only=True):
    """For flame graphs."""

    functions: list[Function]
    stacks: list[list[int]]
    """Indices into `functions`, outermost first."""
    costs: list[float]
    """Of each stack, per call and in the unit of the profile."""


class ChangedLine(Struct, kw_only=True):
    """A line of source, or for a function with none, the line that calls it."""

    file: str
    line: int
    text: str
    difference: Figure
    confidence: float | None = None
    """Of the interval. Null in older files, where it is 95% or more."""
    only_in_baseline: bool = False


class Cause(Function, kw_only=True):
    changed: bool = False
    """Whether the function is in the diff between two revisions."""
    difference: Figure
    """Self time per call, candidate minus baseline; under the simulator, instructions. With `changed`, it includes
    the function's callees."""
    confidence: float | None = None
    """Of the interval. Null in older files, where it is 95% or more."""
    verdict: Literal["slower", "faster"]
    lines: list[ChangedLine] = []
