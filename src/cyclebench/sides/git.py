"""The git commands that we run. None writes to the user's index, refs or tree."""

import os
import shlex
import subprocess
import tempfile
from pathlib import Path

from cyclebench.errors import MachineError, UsageError

_SUBMODULE = b"160000"
_REPOSITORY_VARIABLES = (
    "GIT_DIR",
    "GIT_COMMON_DIR",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_WORK_TREE",
)


def _git(folder: Path, *arguments: str, index: str | None = None) -> subprocess.CompletedProcess[bytes]:
    environment = {**os.environ, "GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0"}
    if (folder / ".git").exists():
        # A git hook is given these for the outer repository, and they would override a submodule's own.
        environment = {
            name: value for name, value in environment.items() if name not in _REPOSITORY_VARIABLES
        }
    if index:
        environment["GIT_INDEX_FILE"] = index
    settings = [
        "core.splitIndex=false",
        "core.sparseCheckout=false",
        "core.fsmonitor=false",
        f"core.hooksPath={os.devnull}",
    ]
    command = ["git", *(word for setting in settings for word in ("-c", setting)), *arguments]
    try:
        return subprocess.run(
            command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True
        )
    except FileNotFoundError:
        raise MachineError("--git needs git, which is not installed", "install it") from None


def _output(folder: Path, *arguments: str, index: str | None = None) -> bytes:
    done = _git(folder, *arguments, index=index)
    if done.returncode:
        raise UsageError(
            f"git {arguments[0]} failed", "see its message", done.stderr.decode(errors="replace")
        )
    return done.stdout


def find_checkout() -> Path:
    done = _git(Path.cwd(), "rev-parse", "--show-toplevel")
    if done.returncode:
        said, *advice = done.stderr.decode(errors="replace").removeprefix("fatal: ").split("\n")
        if line := next((each.strip() for each in advice if "safe.directory" in each), None):
            raise UsageError(f"git refuses this checkout ({said})", f"if you trust its owner, run `{line}`")
        raise UsageError(f"--git needs a checkout ({said})", "run it inside the project")
    return Path(os.fsdecode(done.stdout.rstrip(b"\n"))).resolve()


def find_commit(checkout: Path, revision: str) -> str:
    if not revision.strip():
        raise UsageError("the revision after --git is empty", "check the variable that should hold it")
    done = _git(checkout, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
    if done.returncode:
        shallow = _git(checkout, "rev-parse", "--is-shallow-repository").stdout.strip() == b"true"
        remedy = (
            "this clone is shallow, so fetch it first: git fetch --depth=1 origin REV"
            if shallow
            else "see git log"
        )
        raise UsageError(f"git knows no revision {revision!r}", remedy)
    return done.stdout.decode().strip()


def head(checkout: Path) -> tuple[str | None, bool]:
    """The working tree's commit, and whether it has changed since."""
    commit = _git(checkout, "rev-parse", "--verify", "--quiet", "HEAD").stdout.decode().strip()
    return commit or None, bool(_git(checkout, "status", "--porcelain", "--untracked-files=no").stdout)


def is_ancestor(checkout: Path, older: str, newer: str) -> bool:
    return not _git(checkout, "merge-base", "--is-ancestor", older, newer).returncode


def first_parents(checkout: Path, after: str, last: str) -> list[str]:
    """The commits that `last` has and `after` lacks, oldest first, without those that merges brought in."""
    return _output(checkout, "rev-list", "--first-parent", "--reverse", f"{after}..{last}").decode().split()


def parents(checkout: Path, commit: str) -> list[str]:
    return _output(checkout, "rev-parse", f"{commit}^@").decode().split()


def subject(checkout: Path, commit: str) -> str:
    said = _output(
        checkout, "log", "-1", "--no-show-signature", "--encoding=UTF-8", "--format=%s", commit, "--"
    )
    return said.decode(errors="replace").strip()


def export(checkout: Path, commit: str, folder: Path) -> None:
    """Write the commit's files into `folder`, through an index of our own, with its submodules."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        index = os.path.join(scratch, "index")
        _output(checkout, "read-tree", commit, index=index)
        _output(checkout, "checkout-index", "--all", f"--prefix={folder}{os.sep}", index=index)
    for entry in _output(checkout, "ls-tree", "-r", "-z", commit).split(b"\0"):
        if entry.startswith(_SUBMODULE):
            about, _, name = map(os.fsdecode, entry.partition(b"\t"))
            if (checkout / name / ".git").exists():
                _export_submodule(checkout / name, about.split()[2], folder / name)


def _export_submodule(checkout: Path, commit: str, folder: Path) -> None:
    if _git(checkout, "cat-file", "-e", commit).returncode:
        path = os.path.relpath(checkout)
        raise UsageError(
            f"the submodule {path} lacks commit {commit[:10]}, which that revision uses",
            f"fetch it first: git -C {shlex.quote(path)} fetch --depth=1 origin {commit}",
        )
    export(checkout, commit, folder)


def working_files(checkout: Path) -> list[str]:
    """The files that are tracked, or could be, and that exist."""
    names = []
    for name in _names(checkout, "--cached", "--others", "--exclude-standard"):
        if (checkout / name / ".git").exists():
            names += [os.path.join(name, inner) for inner in working_files(checkout / name)]
        elif (checkout / name).is_symlink() or (checkout / name).is_file():
            names.append(name)
    return list(dict.fromkeys(names))


def ignored_entries(checkout: Path) -> list[str]:
    """A folder with only ignored files in it is one entry."""
    return [
        name.rstrip("/")
        for name in _names(checkout, "--others", "--ignored", "--exclude-standard", "--directory")
    ]


def _names(checkout: Path, *which: str) -> list[str]:
    return [os.fsdecode(name) for name in _output(checkout, "ls-files", "-z", *which).split(b"\0") if name]
