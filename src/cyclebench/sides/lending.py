"""Lets a copy of the project see the data that git ignores, and none of the code."""

import os
import re
import shutil
from pathlib import Path

from cyclebench.sides import git
from cyclebench.sides.trees import Tree, copy_file
from cyclebench.text import clean_text

MAX_COPIED_BYTES, BLOCK_BYTES = 32 << 20, 4096

_CODE = re.compile(r"\.(py[cxdi]?|c|cc|cpp|cxx|h|hpp|hh|inc|S|s|o|a|dylib|so(\.[0-9]+)*|jar|class|wasm)$")
_PROGRAM_STARTS = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"#!")
_GENERATED_VERSION = ("_version.py", "version.py")


def lend_ignored(tree: Tree) -> list[str]:
    """Names what it lent. It comes after the build, which must not write through a link."""
    lent = []
    for name in git.ignored_entries(tree.checkout):
        source, destination = tree.checkout / name, tree.root / name
        if os.path.lexists(destination) or not destination.parent.is_dir() or source.name.startswith("."):
            continue
        if source.name in _GENERATED_VERSION:
            copy_file(source, destination)
        elif not destination.parent.resolve().is_relative_to(tree.checkout) and _lend(source, destination):
            lent.append(clean_text(name))
    return lent


def _lend(source: Path, destination: Path) -> bool:
    """A copy where that is cheap, since whatever a side writes through a link lands in the user's checkout."""
    if source.name == "__pycache__":
        return False
    walked = (os.path.join(folder, name) for folder, _, names in os.walk(source) for name in names)
    size_bytes, can_copy = 0, not source.is_symlink()
    for path in walked if source.is_dir() else [str(source)]:
        if _is_code(path):
            return False
        can_copy = can_copy and os.path.isfile(path) and not os.path.islink(path) and os.access(path, os.R_OK)
        size_bytes += max(os.path.getsize(path), BLOCK_BYTES) if can_copy else 0
    if not can_copy or size_bytes > MAX_COPIED_BYTES:
        destination.symlink_to(source)
    elif source.is_dir():
        shutil.copytree(source, destination, symlinks=True)
    else:
        copy_file(source, destination)
    return True


def _is_code(path: str) -> bool:
    if os.path.isfile(path) and os.access(path, os.R_OK | os.X_OK):
        with open(path, "rb") as file:
            if file.read(4).startswith(_PROGRAM_STARTS):
                return True
    return bool(_CODE.search(path))
