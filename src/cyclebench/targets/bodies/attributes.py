"""Reads an instance's attributes without running its class's code, and without asking for its `__dict__`.

Since Python 3.11, that would slow the instance for good. So the names are gathered from its class.
"""

from __future__ import annotations

from itertools import islice

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from typing import Any

MAX_KEYS = 256

_FUNCTION = type(lambda: None)
_SLOT = type(vars(_FUNCTION)["__globals__"])


class StoredAttributes:
    """Those of one class's instances: its slots, what `__init__` names, and the keys of an existing `__dict__`."""

    def __init__(self, kind: type) -> None:
        members: dict[str, Any] = {}
        self._names = set[str]()
        for base in reversed(kind.__mro__):
            members |= vars(base)
            if type(initialise := vars(base).get("__init__")) is _FUNCTION:
                self._names.update(initialise.__code__.co_names, initialise.__code__.co_varnames)
        slots = {name for name, member in members.items() if type(member) is _SLOT}
        self._names |= slots
        self._computed = {
            name for name, member in members.items() if hasattr(type(member), "__get__")
        } - slots

    def of(self, instance: object, held: Sequence[Any]) -> Iterator[tuple[str, object]]:
        """`held` is what the instance refers to."""
        keys = {
            key for each in held if type(each) is dict for key in islice(each, MAX_KEYS) if type(key) is str
        }
        for name in (self._names | keys) - self._computed:
            if not name.startswith("__"):
                try:  # noqa: SIM105
                    yield name, object.__getattribute__(instance, name)
                except AttributeError:
                    pass  # The name was not an attribute's.
