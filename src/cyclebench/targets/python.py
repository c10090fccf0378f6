"""Python targets: statements, functions in files and modules, and live callables."""

import functools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from cyclebench.machine.project import project_path
from cyclebench.targets.bodies import Found, Provider
from cyclebench.targets.bodies.inline import StatementText, compile_statement
from cyclebench.targets.bodies.live import LiveCallable
from cyclebench.targets.bodies.python import PythonFunction
from cyclebench.targets.case import check_setup, describe, settings_of
from cyclebench.targets.target import Inspect, Target
from cyclebench.text import clean_text


def statement_target(
    text: str, setup: str = "", namespace: Mapping[str, Any] | None = None, as_text: bool = False
) -> Target:
    """A statement, inlined in a loop. With `namespace` it is live, and sees those variables.

    `as_text` is for another interpreter, which compiles it itself.
    """
    statement = StatementText(text, setup) if as_text else compile_statement(text, setup, namespace)
    return Target(clean_text(text), clean_text(text), statement, size_use="optional", unit="unit")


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
