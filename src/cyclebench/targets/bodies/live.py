"""Loads a Python callable that is already in this process."""

from __future__ import annotations

from cyclebench.targets.bodies import Body, Context, Outcome, Provider
from cyclebench.targets.bodies.loops import Loops, repeated
from cyclebench.targets.case import size_uses

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping
    from typing import Any

# Fresh inputs all exist at once, and should not outgrow the caches.
MAX_FRESH_INPUTS = 1024

_FUNCTION = type(lambda: None)
_GENERATOR = type(each for each in "")


class CallableBody(Body):
    """Calls from a Python loop, so the figure is what a Python caller pays."""

    def __init__(
        self, function: Callable[..., object], settings: Mapping[str, Any], context: Context
    ) -> None:
        self._loops, self.earlier_call = Loops(settings.get("event_loop")), settings.get("earlier_call")
        self._function = function
        self._is_async = False
        self._is_lazy = False
        self.fresh = bool(settings.get("fresh"))
        sized = {} if context.size is None else {"size": context.size}
        function_use, setup_use = size_uses(function, settings)
        self._setup = settings.get("setup")
        self._setup_keywords = {} if setup_use == "none" else sized
        self._keywords = {**settings.get("kwargs", {}), **({} if function_use == "none" else sized)}
        self._arguments = list(settings.get("args", ()))
        if self.fresh:
            self.max_loops = MAX_FRESH_INPUTS
        elif self._setup:
            self._arguments.insert(0, self._make_input())
        super().__init__({"first": (self._call_once, self._inputs)})

    def _make_input(self) -> object:
        assert self._setup
        value = self._setup(**self._setup_keywords)
        return self._loops.wait(value) if hasattr(type(value), "cr_frame") else value

    def _inputs(self, calls: int) -> Iterable[object]:
        return [self._make_input() for _ in range(calls)] if self.fresh else repeated(calls)

    def _call_once(self, inputs: Iterable[object]) -> None:
        result = self._function(*(inputs if self.fresh else ()), *self._arguments, **self._keywords)
        # Judged by the result, since a lambda or a decorator hides `async def`.
        self._is_async = hasattr(type(result), "__await__")
        if self._is_async:
            self._loops.wait(result)
        self._is_lazy = isinstance(result, _GENERATOR) or hasattr(type(result), "ag_frame")

    def settle(self) -> None:
        values: dict[str, object] = {f"a{index}": value for index, value in enumerate(self._arguments)}
        passed = ["_cb_input"] * self.fresh + list(values)
        parameters = list(passed)
        if all(_is_plain_name(name) and name not in passed for name in self._keywords):
            for index, (name, value) in enumerate(self._keywords.items()):
                values[f"k{index}"] = value
                passed.append(f"{name}=k{index}")
                parameters.append(name)
        else:
            values["keywords"] = self._keywords
            passed.append("**keywords")
            parameters.append("**keywords")
        call = f"{'await ' * self._is_async}function({', '.join(passed)})"

        def loop_over(function: object) -> Callable[[Any], object]:
            return self._loops.of(call, self._is_async, {**values, "function": function})

        blanks = (lambda calls: [None] * calls) if self.fresh else repeated
        self.runners["body"] = loop_over(self._function), self._inputs
        self.runners["overhead"] = self._loops.of("pass", self._is_async), blanks
        if isinstance(getattr(self._function, "__func__", self._function), _FUNCTION):
            defined: dict[str, object] = {}
            exec(f"{'async ' * self._is_async}def empty({', '.join(parameters)}): pass", defined)
            self.runners["empty"] = loop_over(defined["empty"]), blanks

    def outcome(self) -> Outcome:
        return Outcome(is_lazy=self._is_lazy and not self._is_async)

    def close(self) -> None:
        self._loops.close()


def _is_plain_name(name: str) -> bool:
    import keyword

    return name.isascii() and name.isidentifier() and not keyword.iskeyword(name)


class LiveCallable(Provider):
    function: Callable[..., object]
    settings: Mapping[str, Any]
    """The keywords of `@cb.case`, and from pytest an `event_loop` and an `earlier_call`."""

    is_live = True

    def load(self, context: Context) -> Body:
        if context.layout and isinstance(self.function, _FUNCTION):
            # Forked workers share their parent's addresses. A copy of the bytecode lands elsewhere in each.
            self.function.__code__ = self.function.__code__.replace()
        return CallableBody(self.function, self.settings, context)
