"""Imports that a command will need later, made while it would otherwise only wait for a compiler."""

import importlib

_wanted: list[str] = []


def want(*modules: str) -> None:
    """Note modules for the next `preload`. Whoever uses one still imports it as usual."""
    _wanted.extend(modules)


def preload() -> None:
    while _wanted:
        importlib.import_module(_wanted.pop())
