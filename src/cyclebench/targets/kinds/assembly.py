"""`--asm`: assembly instructions."""

from collections.abc import Sequence

from cyclebench.errors import UsageError
from cyclebench.targets.kinds.named import Named
from cyclebench.targets.native.snippet import snippet_target
from cyclebench.targets.target import Inspect, Target, TargetOptions


class Assembly(Named, frozen=True):
    text: str

    option = "--asm"

    def resolve(self, options: TargetOptions, inspect: Inspect) -> list[Target]:
        return [snippet_target(self.text, options)]

    def parts(self) -> Sequence[Named]:
        raise UsageError("--asm is the same on every side", "name the project's own code")


named = Assembly
