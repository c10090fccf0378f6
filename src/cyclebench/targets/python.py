"""Python targets: statements, functions in files and modules, and live callables."""

import ast
import functools
from collections.abc import Callable, Mapping
from pathlib import Path
from types import CodeType
from typing import Any

from cyclebench.errors import UsageError
from cyclebench.machine.project import project_path
from cyclebench.targets.bodies import Found, Provider
from cyclebench.targets.bodies.live import LiveCallable
from cyclebench.targets.bodies.loops import loop_source
from cyclebench.targets.bodies.python import PythonFunction
from cyclebench.targets.bodies.statement import StatementCode
from cyclebench.targets.case import check_setup, describe, settings_of
from cyclebench.targets.target import Inspect, Target
from cyclebench.text import clean_text

_CO_COROUTINE = 0x80


def statement_target(text: str, setup: str = "", namespace: Mapping[str, Any] | None = None) -> Target:
    """A statement, inlined in a loop. With `namespace` it is live, and sees those variables."""
    tree, code = _compile(text, "<statement>")
    setup_code = _compile(setup, "<setup>")[1]
    is_async = bool(code.co_flags & _CO_COROUTINE)
    statement = StatementCode(setup_code, _inline(tree, is_async), is_async, namespace)
    return Target(clean_text(text), clean_text(text), statement, size_use="optional", unit="unit")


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


def file_targets(path: Path, function: str | None, inspect: Inspect) -> list[Target]:
    """The function in a file, or every `bench_*` function in it."""
    return _functions(str(path.absolute()), clean_text(str(path)), project_path(path), function, inspect)


def module_targets(module: str, function: str | None, inspect: Inspect) -> list[Target]:
    return _functions(module, module, module, function, inspect)


def _functions(where: str, shown: str, prefix: str, function: str | None, inspect: Inspect) -> list[Target]:
    return [
        _target(f"{prefix}:{each.name}", PythonFunction(where, shown, each.name), each)
        for each in inspect(PythonFunction(where, shown, function), shown)
    ]


def _target(identifier: str, provider: Provider, found: Found) -> Target:
    unit = None if found.size_use == "none" else "unit"
    return Target(
        clean_text(identifier), clean_text(found.name), provider, found.size_use, found.own_sizes, unit
    )


def live_target(function: Callable[..., object], given: Mapping[str, Any]) -> Target:
    """A callable in this process. `given` has the caller's settings, which override those of `@cb.case`."""
    settings = {**settings_of(function), **given}
    check_setup(settings.get("setup"), settings.get("fresh", False))
    named: Any = function
    while isinstance(named, functools.partial):
        named = named.func
    if not isinstance(getattr(named, "__name__", None), str):
        named = type(named)
    file = Path(getattr(getattr(named, "__code__", None), "co_filename", ""))
    where = (
        project_path(file) if file.suffix == ".py" and file.is_file() else getattr(named, "__module__", None)
    )
    qualified = getattr(named, "__qualname__", named.__name__)
    found = describe(named.__name__, function, settings)
    return _target(f"{where}:{qualified}" if where else qualified, LiveCallable(function, settings), found)
