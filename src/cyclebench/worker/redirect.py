"""Sends the imports of a revision's worker, and of each Python that it starts, to that revision's files.

Those children run a copy of this file as their `sitecustomize`, so it imports only the standard library.
"""

from __future__ import annotations

import marshal
import os
import sys
from importlib.machinery import PathFinder, SourceFileLoader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import CodeType
    from typing import Any

READS_LOG = "CYCLEBENCH_READS_LOG"


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


def is_project_file(path: str, root: str, apart_from: Sequence[str]) -> bool:
    """Whether `path` is under `root`, and not in an environment that happens to be there too."""
    if not is_within(path, root) or any(
        is_within(path, each) and not is_within(root, each) for each in apart_from
    ):
        return False
    return not {"site-packages", "dist-packages"} & set(path[len(root) :].split(os.sep))


class Redirector:
    """Comes before every other finder, and redirects whatever they find in the user's checkout to `root`.

    That covers each kind of editable install, whether it adds a path or a finder of its own.
    """

    def __init__(
        self, root: str, checkout: str, import_roots: list[str], apart_from: list[str], scratch: str
    ) -> None:
        self._root, self._checkout, self._import_roots = root, checkout, import_roots
        self._apart_from, self._scratch = apart_from, scratch

    def _owns(self, path: str | None) -> bool:
        return bool(path) and is_project_file(os.path.realpath(path or ""), self._root, self._apart_from)

    def translate(self, path: str) -> str:
        """This side's counterpart of a path in the checkout."""
        real = os.path.realpath(path)
        if not is_project_file(real, self._checkout, self._apart_from) or is_within(real, self._root):
            return path
        return self._root + real[len(self._checkout) :]

    def forget_installed_copies(self) -> None:
        """If the project is among what was imported before the fork, as pytest's dependencies are, start afresh."""
        tops = {name.partition(".")[0] for name in sys.modules}
        others = tops - {"cyclebench", "__main__", *sys.stdlib_module_names}
        folders = filter(os.path.isdir, self._import_roots)
        if any(entry.partition(".")[0] in others for folder in folders for entry in os.listdir(folder)):
            for name in [name for name in sys.modules if name.partition(".")[0] in others]:
                del sys.modules[name]

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: Any = None
    ) -> ModuleSpec | None:
        top = name.partition(".")[0]
        if top == "cyclebench" or top in getattr(sys, "stdlib_module_names", ()):
            return None
        in_project = bool(path) and self._owns(next(iter(path or ()), None))
        # What the code itself put on sys.path comes first, as it would without us.
        own = path or [*filter(self._owns, (entry or "." for entry in sys.path)), *self._import_roots]
        found = PathFinder.find_spec(name, own) if in_project or not path else None
        if not found or not found.origin:
            found = self._ask_others(name, path, target) or found
        if found and found.has_location and found.origin and not self._owns(found.origin):
            folder = os.path.dirname(found.origin)
            folder = folder if found.submodule_search_locations is None else os.path.dirname(folder)
            if self.translate(found.origin) != found.origin:
                found = PathFinder.find_spec(name, [self.translate(folder)])
            elif in_project and self._root != self._checkout:
                found = None  # Built from the checkout and installed elsewhere, so it is not this side's.
            if not found:
                raise ModuleNotFoundError(f"No module named {name!r} on this side", name=name)
        if found and type(found.loader) is SourceFileLoader and found.origin and self._owns(found.origin):
            found.loader = _Loader(name, found.origin, self._scratch)
        return found

    def _ask_others(self, name: str, path: Sequence[str] | None, target: Any) -> ModuleSpec | None:
        others = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        return next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)


class _Loader(SourceFileLoader):
    """Keeps bytecode in our scratch folder: the checkout must not change, and its caches may be stale."""

    def __init__(self, name: str, path: str, scratch: str) -> None:
        super().__init__(name, path)
        self._cached = f"{scratch}/{sys.implementation.cache_tag}.{sys.flags.optimize}{os.path.abspath(path)}"

    def get_code(self, fullname: str) -> CodeType:
        # Another side may have put another version of a benchmark file in its place.
        cached = f"{self._cached}.{os.stat(self.path).st_ctime_ns}"
        try:
            code: CodeType = marshal.loads(self.get_data(cached))
        except OSError:
            code = self.source_to_code(self.get_data(self.path), self.path)
            self.set_data(cached, marshal.dumps(code))
        return code


def files_in_event(event: str, arguments: tuple[Any, ...]) -> list[str]:
    """The files that an audit event reads or lists, or hands to another program. For an audit hook to call."""
    named: Sequence[Any] = ()
    if event == "sqlite3.connect" or (event == "open" and not arguments[2] & (os.O_WRONLY | os.O_TRUNC)):
        named = arguments[:1]
    elif event in ("os.listdir", "os.scandir"):
        # The import system lists the checkout on its way to the side's own files.
        named = () if "importlib" in sys._getframe(2).f_code.co_filename else arguments[:1]
    elif event in ("subprocess.Popen", "os.posix_spawn", "os.exec", "os.system"):
        given = arguments[-1 if event == "os.system" else 1]
        words = [os.fsdecode(each) for each in (given if isinstance(given, (list, tuple)) else [given])]
        parts = (part.rpartition("=")[2].strip("'\"<;") for word in words for part in word.split())
        named = [each for each in (*words, *parts) if os.path.isabs(each)]
    return absolute_paths(named)


def absolute_paths(named: Sequence[Any]) -> list[str]:
    return [
        os.path.abspath(os.fsdecode(each)) for each in named if isinstance(each, (str, bytes, os.PathLike))
    ]


def start_child(redirector: Redirector) -> None:
    """Redirect, log what is read if the worker is watching, and then run the `sitecustomize` that this one hides."""
    sys.path[:] = map(redirector.translate, sys.path)
    sys.meta_path.insert(0, redirector)
    if os.environ.get(READS_LOG):
        log = os.open(os.environ[READS_LOG], os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)

        def note(event: str, arguments: tuple[Any, ...]) -> None:
            for path in files_in_event(event, arguments):
                os.write(log, os.fsencode(path) + b"\0")

        sys.addaudithook(note)
    sys.path.remove(os.path.dirname(__file__))
    ours = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ModuleNotFoundError:
        sys.modules[__name__] = ours
