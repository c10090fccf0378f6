"""Makes a running Python one side's own: its packages come first, and the checkout's paths lead to its copy.

A worker is forked from the user's Python and calls this itself. Each Python that a side starts runs a copy of this
file at start-up, so it imports only the standard library, and works in old versions of Python.
"""

from __future__ import annotations

import os
import sys
from importlib import machinery
from importlib.machinery import FileFinder, SourceFileLoader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

# Python reads a folder's .pth files in the order of their names.
FIRST_PTH, LAST_PTH = "00-cyclebench.pth", "zz-cyclebench.pth"


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


def is_project_file(path: str, root: str, apart_from: Sequence[str]) -> bool:
    """True if `path` is under `root`, and not in one of the folders `apart_from` that lie there too."""
    if not root or not is_within(path, root):
        return False
    return not any(is_within(path, each) and not is_within(root, each) for each in apart_from)


def keep_bytecode_in(folder: str) -> None:
    """Write all bytecode under `folder`, and still read what installers have put beside the sources."""
    sys.pycache_prefix, sys.dont_write_bytecode = folder, False

    def get_data(loader: SourceFileLoader, path: str) -> bytes:
        try:
            return super(SourceFileLoader, loader).get_data(path)
        except FileNotFoundError:
            if not str(path).startswith(folder):
                raise
        above, name = os.path.split(path[len(folder) :])
        return super(SourceFileLoader, loader).get_data(os.path.join(above, "__pycache__", name))

    SourceFileLoader.get_data = get_data  # type: ignore[method-assign, assignment]


class Layer:
    """A side's virtual environment, which lies over the user's."""

    def __init__(
        self,
        prefix: str,
        packages: str,
        bytecode: str,
        user_prefix: str,
        user_scripts: list[str],
        user_path: list[str],
        editable_hooks: list[str],
        root: str,
        checkout: str,
        apart_from: list[str],
    ) -> None:
        """`user_scripts` are the folders of the user's environment's programs, and `user_path` is what it adds to
        `sys.path`. `editable_hooks` are the modules through which it imports from the checkout. `root` is the
        side's copy of the checkout, or is empty if it has none.
        """
        self.prefix, self.packages, self.bytecode = prefix, packages, bytecode
        self.user_prefix, self.user_path, self.editable_hooks = user_prefix, user_path, editable_hooks
        self.user_scripts = user_scripts
        self.root, self.checkout, self.apart_from = root, checkout, apart_from

    def moved(self, path: str) -> str:
        """This side's counterpart of a path in the checkout. Any other path stays as it is."""
        real = os.path.realpath(path)
        if not is_project_file(real, self.checkout, self.apart_from):
            return path
        return self.root + real[len(self.checkout) :]

    def enter(self) -> None:
        """Make the user's own Python as it would be if the layer's had been started in its place."""
        import site

        for hooks in (sys.meta_path, sys.path_hooks):
            hooks[:] = [each for each in hooks if getattr(each, "__module__", "") not in self.editable_hooks]  # type: ignore[misc]
        for name in self.editable_hooks:
            sys.modules.pop(name, None)
        sys.prefix = sys.exec_prefix = self.prefix
        sys.executable = os.path.join(self.prefix, "bin", "python")
        sys.path[:] = [
            *(self.moved(each) if os.path.isabs(each) else each for each in sys.path),
            self.packages,
        ]
        sys.path_importer_cache.clear()
        self._put_users_packages_last()
        for name in sorted(os.listdir(self.packages)):
            if name.endswith(".pth") and name not in (FIRST_PTH, LAST_PTH):
                site.addpackage(self.packages, name, set(sys.path))
        self.finish()
        self._forget_other_versions()

    def finish(self) -> None:
        """The last step of start-up, once the layer's .pth files have been read."""
        keep_bytecode_in(self.bytecode)
        self._put_users_packages_last()
        if self.root:
            # A project that is not installed is found only if nothing else has a module of that name.
            fallbacks = os.path.join(self.prefix, "fallbacks")
            folders = [os.path.join(fallbacks, name) for name in sorted(os.listdir(fallbacks))]
            folders += [os.path.join(self.root, "src"), self.root]
            sys.path += [each for each in folders if each not in sys.path and os.path.isdir(each)]
            self.redirect_path_entries()

    def redirect_path_entries(self) -> None:
        """Whenever a folder of the checkout is searched for a module, search this side's copy of it."""

        loaders = (
            (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
            (SourceFileLoader, machinery.SOURCE_SUFFIXES),
            (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
        )

        def finder_for(entry: str) -> FileFinder:
            if (own := self.moved(entry)) == entry or os.path.isfile(own):
                raise ImportError
            return FileFinder(own, *loaders)

        sys.path_hooks.insert(0, finder_for)
        sys.path_importer_cache.clear()

    def _put_users_packages_last(self) -> None:
        sys.path[:] = sorted(dict.fromkeys(sys.path), key=self.user_path.__contains__)

    def _forget_other_versions(self) -> None:
        """If this side has its own version of something that is already imported, import everything afresh.

        That happens to a project that pytest depends on, since pytest is imported before the sides are forked.
        """
        kept = {
            "cyclebench",
            "__main__",
            __name__,
            *self.editable_hooks,
            *getattr(sys, "stdlib_module_names", ()),
        }
        loaded = {name.partition(".")[0] for name in sys.modules} - kept
        scratch = os.path.dirname(self.prefix)
        folders = [each for each in sys.path if is_within(each, scratch) and os.path.isdir(each)]
        own = {entry.partition(".")[0] for folder in folders for entry in os.listdir(folder)}
        origins = (getattr(sys.modules.get(name), "__file__", None) or os.sep for name in loaded)
        if not loaded.isdisjoint(own) or any(self.moved(path) != path for path in origins):
            for name in [name for name in sys.modules if name.partition(".")[0] in loaded]:
                del sys.modules[name]


def start_child(layer: Layer) -> None:
    """Run as `sitecustomize` in every Python that a side starts, and then run the one that this hides."""
    prefix = os.path.realpath(sys.prefix)
    if prefix == layer.user_prefix and sys.version_info >= (3, 10):
        layer.enter()
    elif prefix != layer.prefix:
        keep_bytecode_in(layer.bytecode)
        layer.redirect_path_entries()
    sys.path.remove(os.path.dirname(__file__))
    ours = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ModuleNotFoundError:
        sys.modules[__name__] = ours
