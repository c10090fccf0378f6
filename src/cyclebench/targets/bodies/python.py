"""Loads a Python callable from a file or a module."""

from __future__ import annotations

import os
import sys

from cyclebench.errors import UsageError
from cyclebench.targets.bodies import Body, Context, Found, Provider
from cyclebench.targets.bodies.live import CallableBody
from cyclebench.targets.case import describe, settings_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import ModuleType


class PythonFunction(Provider):
    where: str
    """A file's absolute path, or a module's name."""
    shown: str
    name: str | None
    """None stands for every `bench_*` function."""
    swept: tuple[dict[str, object], dict[str, object]] = {}, {}
    """Keywords for the function, and for its set-up."""
    lists_parameters: bool = False

    @property
    def source(self) -> str:
        return self.where

    def load(self, context: Context) -> Body:
        function = _find(_import(self.where), self.name or "", self.shown)
        return CallableBody(function, {**settings_of(function), "swept": self.swept}, context)

    def inspect(self) -> list[Found]:
        module = _import(self.where)
        names = [self.name] if self.name else _benchmarks_in(module)
        functions = {name: _find(module, name, self.shown) for name in names}
        return [
            describe(name, function, settings_of(function), self.lists_parameters)
            for name, function in functions.items()
        ]


def _benchmarks_in(module: ModuleType) -> list[str]:
    return [
        name
        for name, value in vars(module).items()
        if name.startswith("bench_") and callable(value) and not isinstance(value, type)
    ]


def _find(module: ModuleType, name: str, shown: str) -> Callable[..., object]:
    found: object = module
    for part in name.split("."):
        if not hasattr(found, part):
            from cyclebench.text import did_you_mean

            raise UsageError(f"{shown} has no function {name!r}", did_you_mean(part, dir(found)))
        found = getattr(found, part)
    if not callable(found):
        raise UsageError(f"{name} in {shown} is a {type(found).__name__}", "name a function")
    return found


def _import(name: str) -> ModuleType:
    if os.path.isabs(name):
        return _import_file(name)
    try:
        __import__(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        raise UsageError(f"no file or module named {name!r}", "check the name, or PYTHONPATH") from None
    return sys.modules[name]


def _import_file(path: str) -> ModuleType:
    """Import a file under the name that it has in its package, so that relative imports work."""
    folder, name = os.path.split(os.path.splitext(path)[0])
    parts = [] if name == "__init__" else [name]
    while os.path.isfile(os.path.join(folder, "__init__.py")) and os.path.basename(folder).isidentifier():
        folder, package = os.path.split(folder)
        parts.insert(0, package)
    # First, as for a script: with several files in one worker, each must find its own neighbours.
    sys.path[:] = [folder, *(entry for entry in sys.path if entry != folder)]
    name = ".".join(parts)
    if parts and "." not in "".join(parts) and (len(parts) > 1 or _is_free(name, path)):
        __import__(name)
        if _comes_from(sys.modules[name], path):
            return sys.modules[name]

    # The name belongs to another module, or is no module's name.
    from importlib.machinery import SourceFileLoader
    from importlib.util import module_from_spec, spec_from_file_location

    name = f"cyclebench_target_{abs(hash(path))}"
    if name not in sys.modules:
        found = spec_from_file_location(name, path, loader=SourceFileLoader(name, path))
        assert found and found.loader
        sys.modules[name] = module_from_spec(found)
        found.loader.exec_module(sys.modules[name])
    return sys.modules[name]


def _is_free(name: str, path: str) -> bool:
    return (
        _comes_from(sys.modules[name], path) if name in sys.modules else name not in sys.stdlib_module_names
    )


def _comes_from(module: ModuleType, path: str) -> bool:
    return os.path.realpath(getattr(module, "__file__", None) or "") == os.path.realpath(path)
