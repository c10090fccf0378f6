"""Makes termination and hang-up end a run as Ctrl-C does, so that its finished results are saved."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator

# A CI runner cancels with SIGTERM, and a dropped ssh session sends SIGHUP.
ENDING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextlib.contextmanager
def interrupting() -> Iterator[None]:
    """A signal that is ignored, as under nohup, or that has a handler, stays so."""
    with _replacing(signal.SIG_DFL, signal.default_int_handler):
        yield


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """For saving. A terminal that closes sends its signal more than once."""
    with _replacing(signal.default_int_handler, signal.SIG_IGN):
        yield


@contextlib.contextmanager
def _replacing(old: Callable[..., object] | int, new: Callable[..., object] | int) -> Iterator[None]:
    is_main = threading.current_thread() is threading.main_thread()
    numbers = [number for number in ENDING if is_main and signal.getsignal(number) == old]
    try:
        for number in numbers:
            signal.signal(number, new)
        yield
    finally:
        for number in numbers:
            if signal.getsignal(number) == new:
                signal.signal(number, old)
