"""A provider for each kind of target, and the body that it loads. Workers import this, so it loads nothing heavy."""

from __future__ import annotations

from cyclebench.plain_data import PlainData

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any, Literal

    SizeUse = Literal["none", "optional", "required", "fixed"]
    Prepare = Callable[[int], Iterable[object]]
    Runner = tuple[int | Callable[[Any], object], Prepare | None]


class Context(PlainData):
    """What one load of a target depends on."""

    size: int | None
    seed: int
    """For input data: the same in every replicate."""
    layout: int
    """For addresses: the same on every side, and different in each replicate. 0 in the caller's own process."""
    latency: bool


class Found(PlainData):
    """A function in a source, and how it uses the size."""

    name: str
    size_use: SizeUse
    own_sizes: list[int]


class Outcome(PlainData):
    """What a body says of its own calls."""

    returned: str | None = None
    tally: tuple[str, float] | None = None
    """A suite's own count, with its name."""
    is_lazy: bool = False


class Provider(PlainData):
    """One target of some kind, as it travels to a worker. Only there is it loaded."""

    interpreted = True
    """Native code needs no `site`, and may lose little to a busy sibling."""

    @property
    def is_live(self) -> bool:
        """Whether it holds objects of the caller's, which only a fork or the caller itself can use."""
        return False

    @property
    def source(self) -> str | None:
        """What a worker has imported once it has inspected this, if that is worth keeping."""
        return None

    def load(self, context: Context) -> Body:
        raise NotImplementedError

    def inspect(self) -> list[Found]:
        """Describe its source without measuring it."""
        return []


class Body:
    """A loaded target. Each role has a runner: a native `void (uint64_t loops)`, or a Python loop over inputs.

    - `first`: one call, whose result is checked.
    - `body`: the target.
    - `overhead`: the same loop with no target, which is subtracted.
    - `empty`: an empty target of the same form, where that costs more than the overhead.
    """

    calls_per_loop = 1
    max_loops = 1 << 32
    warm_up_s = 0.005
    """After a pause, Zen 3 runs an interpreted loop at half speed, and climbs back in steps over 4 ms."""
    fresh = False
    """Whether each call gets an input of its own."""
    counts_over_empty = False
    """Whether events are counted against the empty target rather than the bare loop."""

    def __init__(self, runners: dict[str, Runner]) -> None:
        self.runners = runners

    def settle(self) -> None:
        """Called once the first call has been made."""

    def outcome(self) -> Outcome:
        """Raises BenchmarkError if the target went wrong."""
        return Outcome()

    def close(self) -> None:
        """Called when the worker moves on to another target or size."""
