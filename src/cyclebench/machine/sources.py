"""Source files, as a report names and quotes them."""

import functools
import linecache
import os
import re
from pathlib import Path

from cyclebench.machine.project import project_root
from cyclebench.machine.scratch import PREFIX

MAX_LINE_LENGTH = 160

_INSTALLED = re.compile(r".*/(site|dist)-packages/|.*/lib(64)?/python3\.[0-9]+t?/|/usr/include/")
# A build that was kept names its sources in the copy of the project that it was made in.
_ANY_COPY = re.compile(rf".*/{PREFIX}[^/]+/[^/]+/[0-9]+/tree/[^/]+(?=/)")


class Sources:
    """`root` is that of a revision's files, if the project is not the one around the current folder."""

    def __init__(self, root: str | None = None) -> None:
        self._root = root
        self.name, self.text = functools.cache(self._name), functools.cache(self._text)
        self.is_own = functools.cache(self._is_own)

    def _here(self, path: str) -> str:
        copy = _ANY_COPY.match(path)
        return self._root + path[copy.end() :] if copy and self._root else path

    def _is_own(self, path: str) -> bool:
        return not _INSTALLED.match(path) and self._relative(path) is not None

    def _relative(self, path: str) -> str | None:
        real = Path(self._here(path)).resolve()
        roots = (self._root, project_root(Path.cwd()), Path.cwd())
        return next(
            (real.relative_to(each).as_posix() for each in roots if each and real.is_relative_to(each)), None
        )

    def _name(self, path: str) -> str:
        """The same in every checkout and environment, and with no home folder."""
        if not os.path.isabs(path):
            return path
        installed = _INSTALLED.match(path)
        return path[installed.end() :] if installed else self._relative(path) or os.path.basename(path)

    def _text(self, path: str, line: int) -> str:
        """Empty if it cannot be read."""
        linecache.checkcache(path := self._here(path))
        return linecache.getline(path, line).strip()[:MAX_LINE_LENGTH]
