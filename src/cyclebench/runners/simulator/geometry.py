"""The caches that Callgrind simulates: this CPU's, as nearly as it allows."""

from collections.abc import Sequence
from typing import NamedTuple

from cyclebench.model import Cache
from cyclebench.units import format_size

MIN_LINE_BYTES = 32


class Shape(NamedTuple):
    size_bytes: int
    ways: int
    line_bytes: int

    def __str__(self) -> str:
        return f"{format_size(self.size_bytes)} {self.ways}-way"


# Callgrind has two levels, so its last stands for the L2.
_CACHES = {
    "L1i": ("I1", 1, "instruction", Shape(32 << 10, 8, 64)),
    "L1d": ("D1", 1, "data", Shape(32 << 10, 8, 64)),
    "L2": ("LL", 2, "data", Shape(1 << 20, 16, 64)),
}


class Geometry(NamedTuple):
    shapes: dict[str, Shape]
    inexact: list[str]
    """The caches that the system does not declare in full, or that Callgrind cannot copy."""

    def flags(self) -> list[str]:
        return [f"--{_CACHES[name][0]}={','.join(map(str, shape))}" for name, shape in self.shapes.items()]

    def __str__(self) -> str:
        return ", ".join(f"{name} {shape}" for name, shape in self.shapes.items())


def nearest_shape(size_bytes: int, ways: int, line_bytes: int) -> Shape:
    """Callgrind needs a power of two for the line and for the number of sets. More ways make up the size."""
    line_bytes = max(_power_of_two_below(line_bytes), MIN_LINE_BYTES)
    lines = max(size_bytes // line_bytes, 2)
    sets = _power_of_two_below(max(lines // ways, 1))
    ways = round(lines / sets)
    return Shape(sets * ways * line_bytes, ways, line_bytes)


def geometry_of(caches: Sequence[Cache]) -> Geometry:
    shapes, inexact = {}, []
    for name, (_, level, kind, usual) in _CACHES.items():
        cache = next(
            (each for each in caches if each.level == level and each.kind in (kind, "unified")), None
        )
        declared = cache and (cache.size_bytes, cache.ways, cache.line_bytes)
        shapes[name] = (
            nearest_shape(cache.size_bytes, cache.ways or usual.ways, cache.line_bytes or usual.line_bytes)
            if cache
            else usual
        )
        if shapes[name] != declared:
            inexact.append(name)
    return Geometry(shapes, inexact)


def _power_of_two_below(number: int) -> int:
    return 1 << (number.bit_length() - 1)
