"""Compiles a Python statement into a loop."""

import ast
import contextlib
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
    swept: Mapping[str, object] = {}

    form = "statement"

    def load(self, context: Context) -> Body:
        return compile_statement(self.text, self.setup, swept=self.swept).load(context)


def compile_statement(
    text: str,
    setup: str,
    namespace: Mapping[str, Any] | None = None,
    swept: Mapping[str, object] | None = None,
) -> StatementCode:
    tree, code = _compile(text, "<statement>")
    is_async = bool(code.co_flags & _CO_COROUTINE)
    prepared, loop, first_loop = _compile(setup, "<setup>")[1], _inline(tree, is_async), None
    last = tree.body[-1] if tree.body else None
    if isinstance(last, ast.Expr | ast.Assign):
        is_new = ast.Constant(isinstance(last.value, ast.Call | ast.GeneratorExp))
        last.value = ast.copy_location(
            ast.Call(ast.Name("_cb_look", ast.Load()), [last.value, is_new], []), last.value
        )
        first_loop = _inline(ast.fix_missing_locations(tree), is_async, "_cb_look")
    return StatementCode(prepared, loop, is_async, namespace, first_loop, dict(swept or {}))


def only_imports(text: str) -> bool:
    def imports(node: ast.stmt) -> bool:
        called = (
            ast.unparse(node.value.func)
            if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)
            else ""
        )
        return isinstance(node, ast.Import | ast.ImportFrom) or called.endswith(
            ("__import__", "import_module")
        )

    with contextlib.suppress(UsageError):  # Another interpreter may know more syntax.
        statements = _compile(text, "<statement>")[0].body
        return bool(statements) and all(map(imports, statements))
    return False


def _compile(text: str, what: str) -> tuple[ast.Module, CodeType]:
    if text[:1].isspace():
        import textwrap

        text = textwrap.dedent(text)
    try:
        tree = ast.parse(text, what)
        return tree, compile(tree, what, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise UsageError(f"the {what[1:-1]} {text!r} is not valid Python", str(error)) from None


def _inline(statement: ast.Module, is_async: bool, *names: str) -> CodeType:
    """The loop, with the statement's tree in it: pasting text would indent multi-line strings too."""
    tree = ast.parse(loop_source("pass", is_async, ["_cb_globals", *names]))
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
