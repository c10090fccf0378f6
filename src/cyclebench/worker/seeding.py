"""Gives `random` and NumPy the same state on every side of a replicate, so that the sides draw the same data."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any


class Seeder:
    """Seeds each of those modules as soon as it is imported. Importing them ourselves would slow every worker.

    A generator that is made with no seed, such as `numpy.random.default_rng()`, gets the next of a series of seeds.
    """

    def __init__(self, seed: int, is_callers_copy: bool) -> None:
        """A fork of the caller keeps NumPy's state, which is alike on every side already, and may be seeded."""
        self._seed, self._drawn, self._pid = seed, 0, os.getpid()
        self._restorers: dict[str, Callable[[], object]] | None = None
        self._seeders = {"random": self._seed_random, "numpy.random": self._seed_numpy}
        numpy = sys.modules.get("numpy.random") if is_callers_copy else None
        restore_callers = _restorer(numpy.get_state, numpy.set_state) if numpy else None
        for name in self._seeders.keys() & sys.modules.keys():
            self._seeders[name](sys.modules[name])
        if restore_callers:
            restore_callers()
        sys.meta_path.insert(0, self)

    def rewind(self) -> None:
        """Put the generators back as they were when this was first called, whatever has been drawn since.

        The sides make different numbers of calls in one benchmark, which must not change the data of the next.
        """
        self._drawn, self._pid = 1 << 32, os.getpid()
        random, numpy = sys.modules.get("random"), sys.modules.get("numpy.random")
        if self._restorers is None:
            self._restorers = {}
            if random:
                self._restorers["random"] = _restorer(random.getstate, random.setstate)
            if numpy:
                self._restorers["numpy.random"] = _restorer(numpy.get_state, numpy.set_state)
        for name, module in (("random", random), ("numpy.random", numpy)):
            if name in self._restorers:
                self._restorers[name]()
            elif module:
                module.seed(self._seed % (1 << 32))

    def _next_bits(self, count: int = 128) -> int:
        """A child that the benchmark forks gets real entropy, so that the workers of a pool still differ."""
        if os.getpid() != self._pid:
            return int.from_bytes(os.urandom(count // 8 + 1)) % (1 << count)
        self._drawn += 1
        return (self._seed << 64 | self._drawn) % (1 << count)

    def _seed_random(self, module: Any) -> None:
        original = module.Random.seed

        def seed(generator: object, a: object = None, version: int = 2) -> None:
            # The sides must not choose the same names for their temporary files.
            if a is None and not _is_called_by_tempfile():
                a = self._next_bits()
            original(generator, a, version)

        module.seed(self._seed % (1 << 32))
        module.Random.seed = seed

    def _seed_numpy(self, module: Any) -> None:
        module.seed(self._seed % (1 << 32))
        module.bit_generator.randbits = self._next_bits

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        if name not in self._seeders:
            return None
        finders = (each for each in sys.meta_path if each is not self and hasattr(each, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        if spec and spec.loader and spec.origin and _is_the_real_one(name, spec.origin):
            execute = spec.loader.exec_module

            def execute_and_seed(module: ModuleType) -> None:
                execute(module)
                self._seeders[name](module)

            spec.loader.exec_module = execute_and_seed  # type: ignore[method-assign]
        return spec


def _is_called_by_tempfile() -> bool:
    """True within `Random.seed`, if `tempfile` is making the generator."""
    maker = sys._getframe(2).f_back
    return maker is not None and maker.f_globals.get("__name__") == "tempfile"


def _is_the_real_one(name: str, origin: str) -> bool:
    """A project may have a module of its own that is called `random`."""
    return name != "random" or os.path.dirname(origin) == os.path.dirname(os.__file__)


def _restorer(get_state: Callable[[], Any], set_state: Callable[[Any], object]) -> Callable[[], object]:
    state = get_state()
    return lambda: set_state(state)
