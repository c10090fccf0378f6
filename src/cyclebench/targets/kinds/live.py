"""A callable in the caller's own process, as the Python functions take it."""

from collections.abc import Callable, Sequence

from cyclebench.errors import UsageError
from cyclebench.targets.kinds.named import Named
from cyclebench.targets.python import live_targets
from cyclebench.targets.target import Inspect, Target, TargetOptions


class LiveFunction(Named, frozen=True):
    function: Callable[..., object]

    option = "a callable"

    def resolve(self, options: TargetOptions, inspect: Inspect) -> list[Target]:
        return list(live_targets(self.function, options.call_settings, options.sweeps))

    def parts(self) -> Sequence[Named]:
        raise UsageError("a callable is the same on every side", "name it as 'file.py:function'")
