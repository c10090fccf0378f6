"""Walks a Python file's syntax tree one function at a time."""

import ast
import warnings
from collections.abc import Iterable, Iterator
from typing import NamedTuple

Definition = ast.FunctionDef | ast.AsyncFunctionDef


class Placed(NamedTuple):
    """A function, and where it stands in its file."""

    node: Definition
    name: str
    """With the classes and functions around it, as in `Lexer.read_block`."""
    owner: str
    """The class that it is a method of, if any."""
    is_nested: bool
    """Whether it lies within another function, so that the import does not define it."""

    @property
    def first_line(self) -> int:
        """The line that its code object gives, which is that of its first decorator."""
        return min(each.lineno for each in (self.node, *self.node.decorator_list))

    @property
    def called_as(self) -> str:
        """The name in the code that calls it. Python calls a special method itself, for code that names its class."""
        return self.owner if self.owner and is_special(self.node.name) else self.node.name


def parse(source: bytes) -> ast.Module | None:
    """None if this Python cannot parse it, as when it is written for a later one."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return None


def is_special(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


def functions_in(
    node: ast.AST, prefix: str = "", owner: str = "", is_nested: bool = False
) -> Iterator[Placed]:
    """Every function under `node`. Each comes after those that it holds."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, Definition):
            yield from functions_in(child, f"{prefix}{child.name}.", "", True)
            yield Placed(child, prefix + child.name, owner, is_nested)
        elif isinstance(child, ast.ClassDef):
            yield from functions_in(child, f"{prefix}{child.name}.", child.name, is_nested)
        elif not isinstance(child, ast.expr):
            yield from functions_in(child, prefix, owner, is_nested)


def evaluated_in(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """These nodes and all under them, except the bodies of the functions that they define."""
    waiting = list(nodes)
    while waiting:
        yield (node := waiting.pop())
        if isinstance(node, Definition):
            waiting += [*node.decorator_list, *defaults_of(node)]
        else:
            waiting += ast.iter_child_nodes(node)


def defaults_of(function: Definition) -> list[ast.expr]:
    return [*function.args.defaults, *filter(None, function.args.kw_defaults)]


def names_bound_by(statement: ast.stmt) -> list[str]:
    """The module's variables that a statement at its top assigns, defines or imports."""
    if isinstance(statement, Definition | ast.ClassDef):
        return [statement.name]
    names = []
    for node in evaluated_in([statement]):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.append(node.id)
        elif isinstance(node, Definition | ast.ClassDef):
            names.append(node.name)
        elif isinstance(node, ast.alias):
            names.append(node.asname or node.name.partition(".")[0])
    return names


def last_name(expression: ast.expr) -> str:
    """The `c` of `a.b.c` and of `a.b.c(1)`. Any other expression gives an empty name."""
    while isinstance(expression, ast.Call):
        expression = expression.func
    if isinstance(expression, ast.Attribute):
        return expression.attr
    return expression.id if isinstance(expression, ast.Name) else ""


def has_docstring(body: list[ast.stmt]) -> bool:
    first = body[0] if body else None
    return isinstance(first, ast.Expr) and isinstance(first.value, ast.Constant)
