"""Compiles a Python statement into a loop."""

import ast
from collections.abc import Mapping
from types import CodeType
from typing import Any

from cyclebench.errors import UsageError
from cyclebench.targets.bodies import Body, Context, Provider
from cyclebench.targets.bodies.loops import loop_source
from cyclebench.targets.bodies.statement import StatementCode

_CO_COROUTINE = 0x80


class StatementText(Provider):
    """For another interpreter, which cannot run our bytecode."""

    text: str
    setup: str

    def load(self, context: Context) -> Body:
        return compile_statement(self.text, self.setup).load(context)


def compile_statement(text: str, setup: str, namespace: Mapping[str, Any] | None = None) -> StatementCode:
    tree, code = _compile(text, "<statement>")
    is_async = bool(code.co_flags & _CO_COROUTINE)
    return StatementCode(_compile(setup, "<setup>")[1], _inline(tree, is_async), is_async, namespace)


def _compile(text: str, what: str) -> tuple[ast.Module, CodeType]:
    if text[:1].isspace():
        import textwrap

        text = textwrap.dedent(text)
    try:
        tree = ast.parse(text, what)
        return tree, compile(tree, what, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise UsageError(f"the {what[1:-1]} {text!r} is not valid Python", str(error)) from None


def _inline(statement: ast.Module, is_async: bool) -> CodeType:
    """The loop, with the statement's tree in it: pasting text would indent multi-line strings too."""
    tree = ast.parse(loop_source("pass", is_async, ["_cb_globals"]))
    ast.increment_lineno(tree, 1 + max((node.end_lineno or 0 for node in statement.body), default=0))
    function = tree.body[0]
    assert isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef)
    next(node for node in ast.walk(function) if isinstance(node, ast.For)).body = statement.body or [
        ast.copy_location(ast.Pass(), function)
    ]
    try:
        code = compile(tree, "<statement>", "exec", dont_inherit=True)
    except SyntaxError as error:
        raise UsageError(
            f"the statement cannot run in a loop ({error.msg})", "move that to the set-up"
        ) from None

    # What the statement assigns is local, as in a function, and starts from the set-up's value.
    inner = next(constant for constant in code.co_consts if isinstance(constant, CodeType))
    for name in sorted({*inner.co_varnames, *inner.co_cellvars}):
        if name.isidentifier() and not name.startswith("_cb_"):
            function.body[:0] = ast.parse(f"if {name!r} in _cb_globals: {name} = _cb_globals[{name!r}]").body
    return compile(tree, "<statement>", "exec", dont_inherit=True)
