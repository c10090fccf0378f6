"""Loads a native target from its compiled driver, whose symbols `native/driver.py` describes."""

from __future__ import annotations

import os

from cyclebench import _core
from cyclebench.errors import BenchmarkError, UsageError
from cyclebench.targets.bodies import Body, Context, Found, Outcome, Provider

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

MIN_BUFFER_BYTES = 4096
LINE_BYTES = 64


class NativeCode(Provider):
    library: str
    prefix: str
    """Of each symbol in it."""
    roles: dict[str, str]
    latency_roles: dict[str, str]
    """The symbol for each role, in batches and for single calls."""
    hooks: Sequence[str] = ()
    buffers: Sequence[tuple[int, str]] = ()
    """The element size and the fill of each."""
    calls_per_loop: int = 1
    expect: str | None = None
    symbol: tuple[str, str] | None = None
    """A library and a function in it, if the driver calls by address."""

    interpreted = False

    def load(self, context: Context) -> Body:
        return NativeBody(self, context)


class LibrarySymbol(Provider):
    """Inspecting it checks that the library loads and has the symbol."""

    library: str
    name: str

    interpreted = False

    def inspect(self) -> list[Found]:
        _symbol(self.library, self.name)
        return []


class NativeBody(Body):
    warm_up_s = 0.0015

    def __init__(self, code: NativeCode, context: Context) -> None:
        self._code = code
        self._returned: str | None = None
        self._owners: list[object] = []
        _check_fits(sum(size for size, _ in code.buffers) * (context.size or 0))
        pointers = [
            self._buffer(index, size, fill, context) for index, (size, fill) in enumerate(code.buffers)
        ]
        if code.symbol:
            pointers.append(_symbol(*code.symbol))
        if "bind" in code.hooks:
            _core.call_hook(self._address("bind"), context.size or 0, pointers)
        roles = code.latency_roles if context.latency else code.roles
        self.calls_per_loop = 1 if context.latency else code.calls_per_loop
        self.counts_over_empty = "empty" in roles
        super().__init__({role: (self._address(name), None) for role, name in roles.items()})

    def _buffer(self, index: int, element_bytes: int, fill: str, context: Context) -> int:
        size_bytes = max((context.size or 0) * element_bytes, MIN_BUFFER_BYTES)
        slack_bytes = LINE_BYTES * (1 + hash((context.layout, index)) % 64)
        address, owner = _core.random_buffer(size_bytes, fill, hash((context.seed, index)), slack_bytes)
        self._owners.append(owner)
        return address

    def _address(self, name: str) -> int:
        return _symbol(self._code.library, self._code.prefix + name)

    def settle(self) -> None:
        self._returned = self._check_result("its first call")

    def outcome(self) -> Outcome:
        self._check_result("a later call")
        # A suite's own account of its calls: `name=number`, or a reason why they cannot count.
        text = _core.call_hook(self._address("tally"), 0, []) if "tally" in self._code.hooks else ""
        name, equals, number = text.partition("=")
        if text and not equals:
            raise BenchmarkError(text)
        return Outcome(self._returned, (name, float(number)) if text else None)

    def _check_result(self, when: str) -> str | None:
        if "result" not in self._code.hooks:
            return None
        returned = _core.call_hook(self._address("result"), 0, [])
        if error := unexpected_result(when, returned, self._code.expect):
            raise error
        return returned or None


def _check_fits(size_bytes: int) -> None:
    """The kernel would grant the memory, and then kill something for it."""
    memory_bytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if size_bytes > memory_bytes / 2:
        raise UsageError(
            f"its buffers need {size_bytes >> 20:,} MiB, over half of this machine's memory",
            "use a smaller --size",
        )


def unexpected_result(call: str, returned: str, expected: str | None) -> BenchmarkError | None:
    if expected is None or _same_value(returned, expected):
        return None
    return BenchmarkError(
        f"{call} returned {returned}, not the expected {expected}",
        "check its arguments (--arg), or an error path would be timed",
    )


def _same_value(returned: str, expected: str) -> bool:
    """Whether a result, as the driver prints it, is what --expect named."""
    words = {"null": "0", "nullptr": "0", "false": "0", "true": "1"}
    returned, expected = (words.get(text.strip().lower(), text.strip()) for text in (returned, expected))
    try:
        return int(returned, 0) == int(expected, 0)
    except ValueError:
        pass
    try:
        return abs(float(returned) - float(expected)) <= 1e-6 * abs(float(expected))
    except ValueError:
        return returned == expected


def _symbol(library: str, name: str) -> int:
    try:
        address = _core.find_symbol(library, name)
    except OSError as error:
        raise UsageError(f"cannot load {error}", "check the path or soname, and LD_LIBRARY_PATH") from None
    if address is None:
        raise UsageError(f"{library} has no symbol {name!r}", "`nm -D` lists those that it exports")
    return address
