"""Loads a Python statement."""

from __future__ import annotations

import sys

from cyclebench.targets.bodies import Body, Context, Provider
from cyclebench.targets.bodies.loops import Loops, repeated

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from types import CodeType
    from typing import Any

SETUP_MODULE = "cyclebench_setup"


class StatementCode(Provider):
    setup: CodeType
    loop: CodeType
    is_async: bool
    namespace: Mapping[str, Any] | None = None
    """The caller's variables."""

    @property
    def is_live(self) -> bool:
        return self.namespace is not None

    def load(self, context: Context) -> Body:
        return StatementBody(self, context)


class StatementBody(Body):
    def __init__(self, statement: StatementCode, context: Context) -> None:
        self._loops = Loops()
        if statement.namespace is not None:
            namespace = dict(statement.namespace)
        else:
            # A real module, so that pickle and dataclasses can find what the set-up defines.
            module = sys.modules[SETUP_MODULE] = type(sys)(SETUP_MODULE)
            namespace = vars(module)
        if context.size is not None:
            namespace["size"] = context.size
        if pending := eval(statement.setup, namespace):
            self._loops.wait(pending)
        # A copy of the code, because a forked worker would otherwise find it at its parent's address.
        code = statement.loop
        constants = tuple(each.replace() if isinstance(each, type(code)) else each for each in code.co_consts)
        body = self._loops.start(code.replace(co_consts=constants), namespace, namespace), repeated
        overhead = self._loops.of("pass", statement.is_async), repeated
        super().__init__({"first": body, "body": body, "overhead": overhead})

    def close(self) -> None:
        self._loops.close()
