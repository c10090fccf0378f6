"""The worker's side of a simulation. Like every worker, it imports nothing heavy."""

from __future__ import annotations

import sys
from itertools import repeat

from cyclebench import _core
from cyclebench.errors import MachineError
from cyclebench.worker import main as worker
from cyclebench.worker.commands import Commands
from cyclebench.worker.messages import Request

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import NoReturn

LABEL = "cyclebench batch"
HOLE_BYTES = 1 << 18

# CPython specialises a function's bytecode only after some calls.
PYTHON_WARM_UP_CALLS = 10

_KEPT: list[list[object]] = []


class Instrument(Request[None]):
    """Code runs several times faster while this is off."""

    on: bool
    warm_up_roles: tuple[str, ...] = ()


class Batches(Request[None]):
    """Run each role for its number of loops. Callgrind writes a file of counts for each."""

    batches: list[tuple[str, int]]
    layout: int | None = None
    counts_inputs: bool = False


class SimulatedCommands(Commands):
    def instrument(self, request: Instrument) -> None:
        for role in request.warm_up_roles * PYTHON_WARM_UP_CALLS:
            self.run_once(role)
        if request.warm_up_roles:
            # CPython's allocator takes a longer path in a nearly full pool, such as imports leave by the hundred.
            self._pad(lambda size_bytes: HOLE_BYTES // size_bytes)
        if not _core.instrument(request.on):
            raise MachineError(
                "the `valgrind` in PATH did not run the worker under Valgrind", "install it again"
            )

    def _pad(self, count: Callable[[int], int]) -> None:
        """Keep some blocks of each size that the allocator pools."""
        for size_bytes in range(16, 513, 16):
            if size_bytes == 16:
                blocks: list[object] = [object() for _ in repeat(None, count(size_bytes))]
            elif size_bytes == 32:
                blocks = list(map(complex, repeat(1, count(size_bytes))))
            else:
                blocks = list(map(bytes, repeat(max(size_bytes - sys.getsizeof(b""), 0), count(size_bytes))))
            _KEPT.append(blocks)

    def batches(self, request: Batches) -> None:
        if request.layout is not None:
            self._pad(lambda size_bytes: 8 + hash((request.layout, size_bytes)) % 16)
        for role, loops in request.batches:
            self.beat()
            _core.simulate_batch(self.body.runners[role], loops, LABEL, request.counts_inputs)


def main() -> NoReturn:
    _core.use_os_clock()
    _core.align_arenas()
    worker.main(SimulatedCommands)
