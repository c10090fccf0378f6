"""Has the kernel say which files were opened, by any process and from any language."""

import contextlib
import ctypes
import os
import struct
import threading
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Self

_IN_OPEN, _IN_CLOSE = 0x20, 0x18
_EVENT = struct.Struct("iIII")


class OpenedFiles:
    """Watches some files and folders, and the files in those folders, for the length of a `with` block."""

    def __init__(self, paths: Collection[str]) -> None:
        library = ctypes.CDLL(None)
        self._descriptor, self._watched = -1, dict[int, list[str]]()
        if paths and hasattr(library, "inotify_init1"):
            self._descriptor = library.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        self.is_whole = self._descriptor >= 0 or not paths
        """False if an open may have gone unseen, as on a system without inotify."""
        for path in paths if self._descriptor >= 0 else ():
            # The kernel would merge two opens into one event, if no close came between them.
            number = library.inotify_add_watch(self._descriptor, os.fsencode(path), _IN_OPEN | _IN_CLOSE)
            self._watched.setdefault(number, []).append(path)
            self.is_whole &= number >= 0 or not os.path.exists(path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._descriptor >= 0:
            # The kernel takes tens of milliseconds to close it.
            threading.Thread(target=os.close, args=[self._descriptor]).start()

    def take(self) -> Counter[str]:
        """How often each path was opened since this was last called."""
        opened = Counter[str]()
        with contextlib.suppress(BlockingIOError):
            for number, name in self._events() if self._descriptor >= 0 else ():
                if number < 0:  # The kernel's queue was full.
                    self.is_whole = False
                else:
                    opened.update(os.path.join(each, name).rstrip(os.sep) for each in self._watched[number])
        return opened

    def _events(self) -> Iterator[tuple[int, str]]:
        """The watch of each open, and the name of the file if that watch is on its folder."""
        while events := os.read(self._descriptor, 1 << 16):
            at = 0
            while at < len(events):
                watch, kind, _, name_bytes = _EVENT.unpack_from(events, at)
                at += _EVENT.size + name_bytes
                if kind & _IN_OPEN or watch < 0:
                    yield watch, os.fsdecode(events[at - name_bytes : at].rstrip(b"\0"))
