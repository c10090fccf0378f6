from array import array
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

def trace_call(
    state: tuple[dict[int, object], Callable[[FrameType, CodeType], object]],
    frame: FrameType,
    event: str,
    argument: object,
    /,
) -> Any:
    """Return the answer that is kept under the `id` of the frame's code, or else what the function gives for it."""

def trace_line(state: tuple[array[int], int], frame: FrameType, event: str, argument: object, /) -> None:
    """Count a return in the array's first item, or a line in a later one. The second item is for the given line."""
