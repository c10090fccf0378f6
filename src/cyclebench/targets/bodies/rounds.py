"""Loads the rounds of pytest's `benchmark.pedantic`, in which every call is one that the test asked for."""

from __future__ import annotations

from cyclebench.targets.bodies import Body, Context, Outcome, Provider
from cyclebench.targets.bodies.first_call import is_lazy
from cyclebench.targets.bodies.live import CallableBody
from cyclebench.targets.bodies.loops import Loops, repeated

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

    Arguments = tuple[tuple[object, ...], dict[str, object]]


class Rounds:
    """A function with its set-up and its teardown, each of which runs once a round."""

    def __init__(
        self,
        function: Callable[..., object],
        args: tuple[object, ...],
        kwargs: dict[str, object],
        setup: Callable[[], Any] | None,
        teardown: Callable[..., object] | None,
        counts: tuple[int, int, int],
    ) -> None:
        """`counts` are those of `Body.rounds`."""
        self.function, self.args, self.kwargs, self.counts = function, args, kwargs, counts
        self.iterations, self._left = counts[0], counts[1] + counts[2]
        self.results: list[object] = [None]
        """Holds the last round's, when a round is one call."""
        self._setup, self._teardown = setup, teardown
        self._open: Arguments | None = None

    def begin(self) -> Arguments:
        self.end()
        self._left -= 1
        self.results[0] = None  # Freeing it is not the next call's work.
        made = self._setup() if self._setup else None
        if made and (self.args or self.kwargs):
            raise TypeError("setup returns the arguments, so args and kwargs cannot be given too")
        args, kwargs = made or (self.args, self.kwargs)
        self._open = tuple(args), dict(kwargs)
        return self._open

    def end(self) -> None:
        arguments, self._open = self._open, None
        if arguments and self._teardown:
            self._teardown(*arguments[0], **arguments[1])

    def call_untimed(self, calls: int = 1) -> object:
        args, kwargs = self.begin()
        for _ in range(calls):
            self.results[0] = self.function(*args, **kwargs)
        self.end()
        return self.results[0]

    def finish(self) -> object:
        """Make the rounds that were not sampled, since the test may count them. Gives the test its result."""
        while self._left > 0:
            self.call_untimed(self.iterations)
        # A loop that kept each result would time that too.
        return self.call_untimed() if self.iterations > 1 else self.results[0]


class RoundsBody(Body):
    warm_up_s = 0.0

    def __init__(self, rounds: Rounds, context: Context) -> None:
        self._rounds, self.rounds = rounds, rounds.counts
        super().__init__({"first": (lambda inputs: None, repeated)})
        if rounds.iterations > 1:
            plain = CallableBody(rounds.function, {"args": rounds.args, "kwargs": rounds.kwargs}, context)
            plain.settle()
            self.runners = {**plain.runners, **self.runners, "body": (plain.runners["body"][0], self._loop)}
        else:
            loops, values = Loops(), {"function": rounds.function, "results": rounds.results}
            call = "results[0] = function(*_cb_input[0], **_cb_input[1])"
            self.runners["body"] = loops.of(call, False, values), lambda calls: [rounds.begin()]
            self.runners["overhead"] = loops.of("pass", False), lambda calls: [None]

    def _loop(self, calls: int) -> Iterable[object]:
        self._rounds.begin()
        return repeated(calls)

    def outcome(self) -> Outcome:
        result = self._rounds.results[0]
        if self.result_watch:
            self.result_watch.add_value(result)
        self._rounds.end()
        return Outcome(is_lazy=is_lazy(result) or hasattr(type(result), "__await__"))


class PedanticRounds(Provider):
    rounds: Rounds

    is_live = True

    def load(self, context: Context) -> Body:
        return RoundsBody(self.rounds, context)
