"""Lists what each function and each top-level statement of a Python file names."""

import ast
import functools
import itertools
import os
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from cyclebench.reach.syntax import (
    defaults_of,
    evaluated_in,
    functions_in,
    has_docstring,
    last_name,
    names_bound_by,
    parse,
)

WHOLE = "*"
"""Put before a name that is handed on as an object or as text, so that any attribute of it may be read."""

MAX_NAME_LENGTH = 200

_SEES_OWN_MODULE = ("globals", "eval", "exec", "vars", "modules")
# Code that names a class may call these. Other special methods are called on an instance, which has no telling name.
_CALLED_BY_CLASS = ("__init__", "__new__", "__post_init__", "__call__", "__enter__", "__exit__")
_STORING_METHODS = ("append", "appendleft", "add", "insert", "extend", "setdefault", "update", "register")


class Name(NamedTuple):
    text: str
    file: str
    """The file that defines it."""


class Unit(NamedTuple):
    """A function without those that it holds, or a statement at the top of a module without its functions' bodies."""

    file: str
    first_line: int
    last_line: int
    is_function: bool
    defines: frozenset[str]
    stores: frozenset[str]
    """The module's containers and the attributes that it puts something into."""
    handed_on: frozenset[str]
    """The names that it uses as values, and so may store. Calling one, or reading its attribute, is no such use."""
    own: frozenset[str]
    """The names that it reads which its own file defines."""
    imported: frozenset[str]
    """The imported names that it reads, their attributes, and the names in its strings."""
    attributes: frozenset[str]
    """The attributes that it reads of any other object."""
    origins: frozenset[tuple[str, str]]
    """Each of `imported` with the last name of the module that it is taken from, which is empty if that is not known."""

    def may_name(self, name: Name) -> bool:
        return name.text in self.imported or name.text in self.attributes or self.clearly_names(name)

    def clearly_names(self, name: Name) -> bool:
        """As `may_name`, but an attribute of an unknown object is taken to be defined in the same file."""
        is_near = name.file == self.file and (name.text in self.own or name.text in self.attributes)
        return is_near or name.text in self.imported


@functools.lru_cache(maxsize=4096)
def units_of(file: str, source: bytes) -> tuple[Unit, ...] | None:
    """None if the file cannot be parsed. Most files are the same on both sides, and are parsed once."""
    tree = parse(source)
    return None if tree is None else tuple(_Reader(file, tree).units())


class _Reader:
    def __init__(self, file: str, tree: ast.Module) -> None:
        self._file, self._tree = file, tree
        self._functions = list(functions_in(tree))
        self._imported: dict[str, set[str]] = {}
        """What each imported name is called where it comes from."""
        self._taken_from: dict[str, set[str]] = {}
        self._defined = {name for each in tree.body if not _is_import(each) for name in names_bound_by(each)}
        for node in _statements_under(tree):
            if isinstance(node, ast.Global):
                self._defined.update(node.names)
            for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
                bound = alias.asname or alias.name.partition(".")[0]
                self._imported.setdefault(bound, {bound}).add(alias.name.rpartition(".")[2])
                self._taken_from.setdefault(bound, set()).add(
                    (getattr(node, "module", None) or "").rpartition(".")[2]
                )

    def units(self) -> Iterator[Unit]:
        for placed in self._functions:
            node = placed.node
            # A lambda in a decorator has a line of this function's, and so its code is taken for this function's.
            lambdas = [each for each in evaluated_in(node.decorator_list) if isinstance(each, ast.Lambda)]
            parts = [*node.body, *defaults_of(node), *lambdas]
            yield self._unit(
                placed.first_line,
                node,
                parts,
                [placed.called_as if node.name in _CALLED_BY_CLASS else node.name],
                is_function=True,
            )
        yield from self._statements(self._tree.body)

    def _statements(self, body: list[ast.stmt]) -> Iterator[Unit]:
        """A class or an `if` has a unit for its header, and one for each statement of its body."""
        for statement in body:
            first_line = min(each.lineno for each in (statement, *getattr(statement, "decorator_list", ())))
            if isinstance(statement, ast.Import | ast.ImportFrom):
                # Importing a name does nothing with it, but another name for it must be followed.
                renamed = [each for each in statement.names if each.asname not in (None, each.name)]
                for each in renamed if isinstance(statement, ast.ImportFrom) else ():
                    yield self._unit(first_line, statement, [each], [each.asname or ""])
            elif isinstance(statement, ast.If):
                yield self._unit(first_line, statement, [statement.test], [])
                is_skipped = last_name(statement.test) == "TYPE_CHECKING"
                yield from self._statements([*([] if is_skipped else statement.body), *statement.orelse])
            elif isinstance(statement, ast.ClassDef):
                header = [*statement.decorator_list, *statement.bases, *statement.keywords]
                yield self._unit(first_line, statement, header, [statement.name])
                yield from self._statements(statement.body)
            else:
                is_declaration = isinstance(statement, ast.AnnAssign) and not statement.value
                yield self._unit(
                    first_line, statement, [statement], [] if is_declaration else names_bound_by(statement)
                )

    def _unit(
        self,
        first_line: int,
        node: ast.stmt,
        parts: Iterable[ast.AST],
        defines: Iterable[str],
        is_function: bool = False,
    ) -> Unit:
        own, attributes, stores, origins = set[str](), set[str](), set[str](), set[tuple[str, str]]()
        qualified, called, unused, handed_on = set[ast.AST](), set[ast.AST](), set[ast.AST](), set[str]()
        for each in evaluated_in(parts):
            if isinstance(each, ast.Call):
                called.add(each.func)
            elif isinstance(each, ast.Name | ast.Attribute) and each not in called and each not in qualified:
                handed_on.update(self._imported.get(last_name(each), [last_name(each)]))
            if isinstance(each, ast.Name) and (isinstance(each.ctx, ast.Load) or each in qualified):
                texts = self._imported.get(each.id, {each.id} if "*" in self._imported else set())
                origins.update(itertools.product(texts, self._taken_from.get(each.id, [""])))
                origins.update(() if each in qualified else ((WHOLE + text, "") for text in texts))
                if each.id in self._defined or each.id.startswith("__") or not is_function:
                    own.add(each.id)
            elif isinstance(each, ast.Attribute):
                if not (isinstance(each.ctx, ast.Load) or each in qualified):
                    stores.add(each.attr)
                elif _root_of(each) in self._imported:
                    holder = last_name(each.value)
                    holders = self._imported[holder] if isinstance(each.value, ast.Name) else [holder]
                    origins.update((each.attr, name) for name in holders)
                    origins.update(() if each in qualified else [(WHOLE + each.attr, "")])
                else:
                    attributes.add(each.attr)
                if each.attr != "__dict__":
                    qualified.add(each.value)
            elif isinstance(each, ast.Constant) and isinstance(each.value, str) and each not in unused:
                origins.update((text, "") for text in _names_in(each.value))
            elif isinstance(each, ast.alias | ast.ImportFrom):
                dotted = getattr(each, "module", None) or getattr(each, "name", "")
                origins.update((text, "") for text in dotted.split("."))
            elif isinstance(each, ast.AugAssign):
                qualified.add(each.target)  # It is read too.
            elif isinstance(each, ast.stmt) and (has_docstring([each]) or _sets_all(each)):
                unused.update(ast.walk(each))
            if isinstance(each, ast.expr) and last_name(each) in _SEES_OWN_MODULE:
                own.add(WHOLE)
            stores.update(self._containers_filled_by(each))
        return Unit(
            self._file,
            first_line,
            node.end_lineno or first_line,
            is_function,
            frozenset(defines),
            frozenset(stores),
            frozenset(handed_on),
            frozenset(own),
            frozenset(text for text, _ in origins),
            frozenset(attributes),
            frozenset(origins),
        )

    def _containers_filled_by(self, node: ast.AST) -> Iterator[str]:
        if (isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store)) or (
            isinstance(node, ast.Attribute) and node.attr in _STORING_METHODS
        ):
            container = node.value
        else:
            return
        name = last_name(container)
        if isinstance(container, ast.Attribute) or name in self._defined or name in self._imported:
            yield name


def _statements_under(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield child
            yield from _statements_under(child)


def _is_import(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Import | ast.ImportFrom)


def _sets_all(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Assign) and last_name(statement.targets[0]) == "__all__"


def _root_of(expression: ast.expr) -> str:
    while isinstance(expression, ast.Attribute):
        expression = expression.value
    return expression.id if isinstance(expression, ast.Name) else ""


def _names_in(text: str) -> list[str]:
    """What a string may refer to: an attribute, a dotted path to one, a module or a file."""
    words = re.findall(r"\w+", text) if len(text) <= MAX_NAME_LENGTH and not re.search(r"\s", text) else []
    return [*words, WHOLE + words[-1], os.path.basename(text)] if words else []
