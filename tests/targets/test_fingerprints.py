"""What counts as the same result, from the fingerprints of two values."""

import array
import collections
import dataclasses
import datetime
import decimal
import enum
import fractions
import gc
import io
import marshal
import pathlib
import uuid
import weakref

import numpy as np
import pandas as pd
import pytest

from cyclebench.analysis.same_result import same_results
from cyclebench.targets.bodies.results import ResultWatch


def results_of(value, root=""):
    watch = ResultWatch([root])
    watch.add_value(value)
    return marshal.loads(marshal.dumps(watch.results))


def same(old, new):
    return same_results({0: results_of(old, "/old/root"), 1: results_of(new, "/newer/root")}, 1)


class Plain:
    def __init__(self, value, cache=None):
        self.value, self._cache = value, cache


@dataclasses.dataclass(slots=True)
class Slotted:
    value: object


Colour = enum.Enum("Colour", "RED GREEN")


def frame(number, rows=5):
    return pd.DataFrame(
        {
            "count": np.arange(rows),
            "share": np.full(rows, number / 7),
            "name": ["a"] * (rows - 1) + [None],
            "kind": pd.Categorical(["x"] * rows),
            "when": pd.date_range("2020-01-01", periods=rows, freq="s", tz="UTC"),
            "maybe": pd.array([1] * (rows - 1) + [None], dtype="Int64"),
        }
    )


def cyclic(number):
    items = [number]
    items.append({"again": items})
    return items


MAKERS = {
    "int": lambda n: 2**63 + n,
    "long int": lambda n: 10**400 + n,
    "float": lambda n: [n / 7, float("nan"), float("inf")],
    "complex": lambda n: complex(1, n),
    "text": lambda n: "\udc80" * 100_000 + str(n),
    "bytes": lambda n: bytes(100_000) + bytes([n]),
    "set": lambda n: {"a", n, (1, "b"), frozenset([2.5]), None},
    "dict": lambda n: collections.Counter(a=n, b=5),
    "deque": lambda n: collections.deque([n]),
    "long list": lambda n: [*range(5000), *([1, 2] if n == 1 else [2, 1])],
    "cycle": cyclic,
    "instance": Plain,
    "slots": Slotted,
    "enum": Colour,
    "date": lambda n: datetime.datetime(2020, 1, n),
    "decimal": decimal.Decimal,
    "fraction": lambda n: fractions.Fraction(n, 7),
    "path": lambda n: pathlib.Path("a", str(n)),
    "uuid": lambda n: uuid.UUID(int=n),
    "stream": lambda n: io.StringIO(str(n)),
    "array": lambda n: array.array("d", [n] * 1000),
    "numpy scalar": np.float32,
    "numpy strided": lambda n: np.full((300, 300), n / 7).T[::2],
    "numpy with nan": lambda n: np.array([np.nan, n] * 500),
    "numpy large": lambda n: np.arange(1_000_000) * n,
    "numpy complex": lambda n: np.full(500, 1j * n),
    "numpy text": lambda n: np.array(["a", str(n)]),
    "numpy dates": lambda n: np.array([n], "datetime64[D]"),
    "frame": frame,
    "long frame": lambda n: frame(n, 1000),
    "series": lambda n: pd.Series([1.5, 2.5], index=["a", str(n)]),
}


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_equal_values_are_the_same_and_others_differ(make):
    assert same(make(1), make(1)) is True
    assert same(make(1), make(2)) is False


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (0.1 + 0.2, 0.3),
        (3, 3.0),
        ({8, 0}, {0, 8}),
        (np.linspace(-1, 1, 9999, dtype="f") / 3, np.linspace(-1, 1, 9999, dtype="f") * np.float32(1 / 3)),
        (np.array([1e-17, 1.0]), np.array([-3e-17, 1.0])),
        ("in /old/root/a.py", "in /newer/root/a.py"),
        (b"/old/root", b"/newer/root"),
        (pathlib.Path("/old/root/a"), pathlib.Path("/newer/root/a")),
    ],
)
def test_rounding_and_roots_are_no_difference(old, new):
    assert same(old, new) is True


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (None, None),
        (None, 1),
        (object(), object()),
        (repr(object()), repr(Plain(1))),
        ([[1]], [iter([1])]),
        ([1, 2], (1, 2)),
        ([*range(1000)], np.arange(1000)),
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}),
        (Plain(1), Plain(1, cache={1: 2})),
        (1e-17, 0.0),
        ([[0]] * 100_000, [[0]] * 99_999 + [[1]]),
        (set(range(100_000)), set(range(100_000))),
    ],
    ids=lambda value: type(value).__name__,
)
def test_what_cannot_be_told_is_null(old, new):
    assert same(old, new) is None


def test_a_value_with_countless_paths_or_levels_is_bounded():
    wide, deep = [], []
    for _ in range(30):
        wide = [wide] * 10
    for _ in range(5000):
        deep = [deep]
    assert same(wide, wide) is same(deep, deep) is None


def test_no_code_of_the_value_runs_and_nothing_is_consumed_changed_or_kept():
    calls = []

    def spy(*args):
        calls.append(args)

    methods = [
        "__eq__",
        "__repr__",
        "__iter__",
        "__len__",
        "__getattr__",
        "__getitem__",
        "__float__",
        "items",
    ]
    members = dict.fromkeys(methods, spy) | {"value": property(spy, lambda *_: None)}
    spies = [
        type("Spy", (base,), members)(*args) for base, *args in ([Plain, 1], [list], [dict], [str], [float])
    ]
    generator, instance = (each for each in (1, 2)), Plain(1)
    held_before, alive = gc.get_referents(instance), weakref.ref(instance)
    watch = ResultWatch([])
    watch.before_call({"0": instance})
    watch.add_value([*spies, generator, instance])
    watch.after_call()
    assert not calls
    assert list(generator) == [1, 2]
    assert gc.get_referents(instance) == held_before  # It has been given no `__dict__`.
    del instance
    assert alive() is None


def test_an_attribute_that_became_a_property_cannot_be_compared():
    computed = type("Plain", (), {"value": property(lambda self: self._value)})()
    computed._value, computed.other = 1, 2
    stored = Plain(1)
    stored.other = 2
    assert same(stored, computed) is None
