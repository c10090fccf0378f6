"""A side's environment variables, and the home, cache and temporary folders that they name."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path

from cyclebench.sides.git import REPOSITORY_VARIABLES
from cyclebench.sides.layers import startup_folder
from cyclebench.worker.layer import Layer

LOADER_VARIABLES = (
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
    "DYLD_LIBRARY_PATH",
    "DYLD_FALLBACK_LIBRARY_PATH",
    "DYLD_FRAMEWORK_PATH",
    "DYLD_INSERT_LIBRARIES",
)

# Each would send an installer somewhere other than the layer.
_INSTALL_PLACES = ("PIP_TARGET", "PIP_PREFIX", "PIP_ROOT", "PIP_USER", "UV_SYSTEM_PYTHON")
# Each names a folder that is found by a source's name or time, and so must not be shared.
_BUILD_FOLDERS = ("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CYTHON_CACHE_DIR", "NUMBA_CACHE_DIR")
# Downloads, and caches that are found by their content. A side could not fill them again in time, or offline.
_SHARED_CACHES = (
    "pip",
    "uv",
    "pypoetry",
    "ccache",
    "sccache",
    "go-build",
    "zig",
    "huggingface",
    "torch",
    "cyclebench",
)
_OWN_IN_HOME = (".cache", ".pyxbld")


def side_variables(layer: Layer, given: Mapping[str, str]) -> dict[str, str | None]:
    """The variables that differ from `given` on this side, where None removes one. Makes the folders that they name."""
    scratch, python = Path(layer.prefix).parent, os.path.join(layer.prefix, "bin", "python")
    moved = {name: moved_text(value, layer) for name, value in given.items()}
    own: dict[str, str | None] = {name: value for name, value in moved.items() if value != given[name]}
    own |= dict.fromkeys([*_INSTALL_PLACES, *REPOSITORY_VARIABLES, "PYTHONDONTWRITEBYTECODE"])
    own |= {
        name: str(scratch / "build" / name) for name in _BUILD_FOLDERS if name in given.keys() - own.keys()
    }
    home, cache, temporary = scratch / "home", scratch / "home" / ".cache", scratch / "tmp"
    temporary.mkdir()
    _mirror(Path.home(), home, lambda name: name not in _OWN_IN_HOME)
    _mirror(Path(given.get("XDG_CACHE_HOME") or Path.home() / ".cache"), cache, _SHARED_CACHES.__contains__)
    return own | {
        "HOME": str(home),
        "XDG_CACHE_HOME": str(cache),
        "TMPDIR": str(temporary),
        "PATH": os.pathsep.join([os.path.dirname(python), moved.get("PATH", os.defpath)]),
        "PYTHONPATH": os.pathsep.join(filter(None, [str(startup_folder(layer)), moved.get("PYTHONPATH")])),
        "PYTHONPYCACHEPREFIX": layer.bytecode,
        "VIRTUAL_ENV": layer.prefix,
        "PIP_PYTHON": python,
        "UV_PYTHON": python,
        "UV_PROJECT_ENVIRONMENT": layer.prefix,
    }


def moved_text(text: str, layer: Layer) -> str:
    """The text with each path into the checkout replaced by this side's own."""
    if not layer.checkout or layer.checkout not in text:
        return text
    # The rest of a path ends at whatever separates paths in a variable or in a shell's command.
    paths = re.compile(rf"(?<![\w.]{{2}}){re.escape(layer.checkout)}(?![\w.-])(?:/[^\s'\";:|&<>,]*)?")
    return paths.sub(lambda path: _moved_path(path[0], layer), text)


def _moved_path(path: str, layer: Layer) -> str:
    return path if layer.moved(path) == path else layer.root + path.removeprefix(layer.checkout)


def moved_command(text: str, layer: Layer) -> str:
    """As `moved_text`, and a program of the user's environment becomes the layer's."""
    for folder in layer.user_scripts:
        text = re.sub(
            rf"(?<![\w./-]){re.escape(folder)}/([\w.+-]+)",
            lambda found: own if os.path.lexists(own := f"{layer.prefix}/bin/{found[1]}") else found[0],
            text,
        )
    return moved_text(text, layer)


def _mirror(source: Path, folder: Path, is_shared: Callable[[str], bool]) -> None:
    """Make a folder with links to some of another's entries. Whatever a side adds to it stays its own."""
    folder.mkdir()
    for name in os.listdir(source) if source.is_dir() and os.access(source, os.R_OK) else ():
        if is_shared(name):
            (folder / name).symlink_to(source / name)
