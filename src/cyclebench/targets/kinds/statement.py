"""`-c`: a Python statement."""

import re

from cyclebench.targets.kinds.named import Named
from cyclebench.targets.python import statement_target
from cyclebench.targets.sweeps import combinations
from cyclebench.targets.target import Inspect, Target, TargetOptions


class Statement(Named, frozen=True):
    text: str

    option = "-c"

    def resolve(self, options: TargetOptions, inspect: Inspect) -> list[Target]:
        """Returns a target for each combination of the swept variables that it or its set-up names."""
        variables = re.findall(r"\w+", f"{self.text} {options.setup}")
        return [
            statement_target(self.text, options.setup, as_text=bool(options.interpreter), swept=each)
            for each in combinations(options.sweeps, variables)
        ]

    @property
    def runs_python(self) -> bool:
        return True


named = Statement
