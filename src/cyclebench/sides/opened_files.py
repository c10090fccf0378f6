"""Has the kernel say which files were opened, by any process and from any language."""

import contextlib
import ctypes
import os
import struct
import threading
from collections.abc import Callable, Collection, Iterator
from typing import TypeVar

T = TypeVar("T")

_IN_OPEN = 0x20
_EVENT = struct.Struct("iIII")


def opened_during(work: Callable[[], T], paths: Collection[str]) -> tuple[T, set[str] | None]:
    """What `work` returns, and which of these files and folders, or of the files in those, were opened meanwhile.

    The second is None if that cannot be told, as on a system without inotify.
    """
    if not paths:
        return work(), set()
    library = ctypes.CDLL(None)
    flags = os.O_NONBLOCK | os.O_CLOEXEC
    if (descriptor := library.inotify_init1(flags) if hasattr(library, "inotify_init1") else -1) < 0:
        return work(), None
    try:
        watches = [
            (library.inotify_add_watch(descriptor, os.fsencode(each), _IN_OPEN), each) for each in paths
        ]
        done, watched, opened = work(), dict(watches), set[str]()
        is_whole = not any(number < 0 and os.path.exists(path) for number, path in watches)
        with contextlib.suppress(BlockingIOError):
            for number, name in _events(descriptor):
                if number < 0:  # The kernel's queue was full.
                    is_whole = False
                else:
                    opened.add(os.path.join(watched[number], name).rstrip(os.sep))
        return done, opened if is_whole else None
    finally:
        # The kernel takes tens of milliseconds to close it.
        threading.Thread(target=os.close, args=[descriptor]).start()


def _events(descriptor: int) -> Iterator[tuple[int, str]]:
    """The watch of each event, and the name of the file if that watch is on its folder."""
    while events := os.read(descriptor, 1 << 16):
        at = 0
        while at < len(events):
            watch, _, _, name_bytes = _EVENT.unpack_from(events, at)
            at += _EVENT.size + name_bytes
            yield watch, os.fsdecode(events[at - name_bytes : at].rstrip(b"\0"))
