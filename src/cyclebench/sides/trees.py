"""The files of a revision, or of the working tree, as a side."""

import contextlib
import functools
import os
import py_compile
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import cyclebench
from cyclebench.errors import UsageError
from cyclebench.machine.cache import cache_folder
from cyclebench.sides import git
from cyclebench.targets.bodies.project import Project
from cyclebench.targets.target import Interpreter
from cyclebench.text import clean_text
from cyclebench.worker import redirect
from cyclebench.worker.redirect import is_project_file

WORKING_TREE = "working tree"
BUILD_OUTPUT_LINES = 40

_NOT_THE_PRODUCT = re.compile(r"(^|/)(\.|tests?|docs?|examples?|bench|vendor|third|extern|build)")
_LOADER_PATHS = (
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
    "DYLD_LIBRARY_PATH",
    "DYLD_FALLBACK_LIBRARY_PATH",
    "DYLD_FRAMEWORK_PATH",
    "DYLD_INSERT_LIBRARIES",
)


class Tree(NamedTuple):
    """One side's files. Without --build, the working tree's `root` is the user's checkout itself."""

    label: str
    root: Path
    checkout: Path
    scratch: Path
    folder: Path
    """Its counterpart of the current folder."""
    apart_from: tuple[str, ...]
    """Folders that may lie in the checkout without being the project's code."""
    commit: str | None = None
    """None for the working tree."""
    interpreter: Interpreter | None = None

    def locate(self, path: str) -> str:
        """Its counterpart of a path, if that is in the checkout."""
        real = os.path.join(
            os.path.realpath(os.path.dirname(os.path.abspath(path))), os.path.basename(os.path.abspath(path))
        )
        if not is_project_file(real, str(self.checkout), self.apart_from):
            return real
        return str(self.root / Path(real).relative_to(self.checkout))

    def may_differ(self, path: str) -> bool:
        """Whether a path on a search list is in the checkout, and so has a counterpart. Another environment has none."""
        in_checkout = os.path.exists(path) and is_project_file(
            os.path.realpath(path), str(self.checkout), self.apart_from
        )
        return in_checkout and not os.path.exists(os.path.join(path, os.pardir, "pyvenv.cfg"))

    def owns(self, path: str) -> bool:
        return is_project_file(path, str(self.root), self.apart_from)


@functools.cache
def project_of(tree: Tree) -> Project:
    """What a worker needs to load a target as this side. Each Python that it starts finds our `sitecustomize` first."""

    given = {**os.environ, **dict(tree.interpreter.environment if tree.interpreter else ())}

    def located(name: str, *first: str) -> str:
        entries = given[name].split(os.pathsep) if given.get(name) else []
        return os.pathsep.join(
            [*first, *(tree.locate(each) if tree.may_differ(each) else each for each in entries)]
        )

    roots = list(dict.fromkeys(map(str, [tree.folder, *_import_roots(tree)])))
    layout = str(tree.root), str(tree.checkout), roots, list(tree.apart_from), str(tree.scratch)
    site = Path(tempfile.mkdtemp(dir=tree.scratch), "sitecustomize.py")
    site.write_bytes(
        Path(redirect.__file__).read_bytes() + f"\nstart_child(Redirector(*{layout!a}))\n".encode()
    )
    py_compile.compile(str(site))
    environment = {
        "PYTHONPATH": located("PYTHONPATH", str(site.parent)),
        "PATH": located("PATH") or os.defpath,
    }
    environment |= {
        "PWD": str(tree.folder),
        "PYTHONDONTWRITEBYTECODE": "" if tree.interpreter else "1",  # That has a folder for its bytecode.
        "TMPDIR": tempfile.mkdtemp(dir=tree.scratch),
    }
    return Project(
        *layout,
        str(tree.folder),
        environment,
        {name: located(name) for name in _LOADER_PATHS if os.environ.get(name)},
    )


class Workspace:
    """Makes the trees of the checkout that holds the current folder, in `scratch`."""

    def __init__(self, scratch: str, interpreter: Interpreter | None) -> None:
        self.checkout = git.find_checkout()
        self.working_files = git.working_files(self.checkout)
        """Those that git tracks or could, as they were before anything ran."""
        self._scratch, self._interpreter, self._count = Path(scratch), interpreter, 0
        folders = [sys.prefix, sys.base_prefix, *cyclebench.__path__, str(cache_folder("native"))]
        self._apart_from = (*map(os.path.realpath, folders), *(interpreter.prefixes if interpreter else ()))

    def revision(self, revision: str) -> Tree:
        commit = git.find_commit(self.checkout, revision)
        tree = self._tree(commit[:10] if commit.startswith(revision) else clean_text(revision), commit)
        git.export(self.checkout, commit, tree.root)
        return tree

    def working_tree(self, is_built: bool) -> Tree:
        """A build may write anywhere, so it gets a copy."""
        tree = self._tree(WORKING_TREE, None, None if is_built else self.checkout)
        for name in self.working_files if is_built else ():
            copy_file(self.checkout / name, tree.root / name)
        return tree

    def _tree(self, label: str, commit: str | None, root: Path | None = None) -> Tree:
        # Names of one length, since paths end up in the code and in its memory.
        self._count += 1
        scratch = self._scratch / f"{self._count:03}"
        root = root or scratch / "tree" / self.checkout.name
        folder = root / Path.cwd().resolve().relative_to(self.checkout)
        for each in (scratch, folder):
            each.mkdir(parents=True, exist_ok=True)
        return Tree(label, root, self.checkout, scratch, folder, self._apart_from, commit, self._interpreter)


def copy_file(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    destination.unlink(missing_ok=True)
    shutil.copy2(source, destination, follow_symlinks=False)


def run_build(tree: Tree, command: str) -> None:
    """The user wrote `command` for a shell, and we add nothing to it."""
    environment = {
        name: value
        for name, value in os.environ.items()
        if name not in ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE")
    }
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            command,
            shell=True,
            cwd=tree.folder,
            env={**environment, "PWD": str(tree.folder)},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            status = process.wait()
        except BaseException:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            raise
        if status:
            output.seek(0)
            lines = output.read().decode(errors="replace").splitlines()[-BUILD_OUTPUT_LINES:]
            remedy = "it runs in a copy that has no ignored files and no .git"
            raise UsageError(
                f"--build failed with status {status} for {tree.label}", remedy, "\n".join(lines)
            )


def _import_roots(tree: Tree) -> list[Path]:
    """Where the project's packages are, so that an installed copy of them is never used instead."""
    root = tree.root
    packages = [
        file.parent for depth in ("*/*", "*/*/*", "*/*/*/*") for file in root.glob(f"{depth}/__init__.py")
    ]
    parents = [
        package.parent
        for package in sorted(packages)
        if not any(
            (folder / "__init__.py").exists() for folder in package.parents if folder.is_relative_to(root)
        )
        and not _NOT_THE_PRODUCT.search(package.parent.relative_to(root).as_posix())
        and tree.owns(str(package))
    ]
    source = root / "src"
    return [*([source] if source.is_dir() and not (source / "__init__.py").exists() else []), root, *parents]
