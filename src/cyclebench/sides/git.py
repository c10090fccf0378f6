"""The git commands that we run. None writes to the user's index, refs or tree."""

import contextlib
import hashlib
import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from cyclebench.errors import MachineError, UsageError

SUBMODULE, LINK, PROGRAM, FILE = "160000", "120000", "100755", "100644"
REPOSITORY_VARIABLES = (
    "GIT_DIR",
    "GIT_COMMON_DIR",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_WORK_TREE",
)


class Entry(NamedTuple):
    """A file's kind and content, as git identifies them."""

    mode: str
    content: str


def run_git(
    folder: Path, *arguments: str, index: str | None = None, stdin: bytes = b""
) -> subprocess.CompletedProcess[bytes]:
    environment = {**os.environ, "GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0"}
    if (folder / ".git").exists():
        # A git hook is given these for the outer repository, and they would override a submodule's own.
        environment = {name: value for name, value in environment.items() if name not in REPOSITORY_VARIABLES}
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
        return subprocess.run(command, cwd=folder, env=environment, input=stdin, capture_output=True)
    except FileNotFoundError:
        raise MachineError("--git needs git, which is not installed", "install it") from None


def output_of(folder: Path, *arguments: str, index: str | None = None, stdin: bytes = b"") -> bytes:
    done = run_git(folder, *arguments, index=index, stdin=stdin)
    if done.returncode:
        raise MachineError(
            f"git {arguments[0]} failed", "see its message", done.stderr.decode(errors="replace")
        )
    return done.stdout


def find_checkout() -> Path:
    done = run_git(Path.cwd(), "rev-parse", "--show-toplevel")
    if done.returncode:
        said, *advice = done.stderr.decode(errors="replace").removeprefix("fatal: ").split("\n")
        if line := next((each.strip() for each in advice if "safe.directory" in each), None):
            raise UsageError(f"git refuses this checkout ({said})", f"if you trust its owner, run `{line}`")
        raise UsageError(f"--git needs a checkout ({said})", "run it inside the project")
    return Path(os.fsdecode(done.stdout.rstrip(b"\n"))).resolve()


def find_commit(checkout: Path, revision: str) -> str:
    if not revision.strip():
        raise UsageError("the revision after --git is empty", "check the variable that should hold it")
    if not (commit := commit_or_none(checkout, revision)):
        remedy = (
            "this clone is shallow, so fetch it first: git fetch --depth=1 origin REV"
            if is_shallow(checkout)
            else "see git log"
        )
        raise UsageError(f"git knows no revision {revision!r}", remedy)
    return commit


def commit_or_none(checkout: Path, revision: str) -> str | None:
    done = run_git(checkout, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
    return None if done.returncode else done.stdout.decode().strip()


def is_shallow(checkout: Path) -> bool:
    return bool(shallow_boundary(checkout))


def shallow_boundary(checkout: Path) -> set[str]:
    """The commits whose parents a shallow clone lacks."""
    path = checkout / os.fsdecode(output_of(checkout, "rev-parse", "--git-path", "shallow")).rstrip("\n")
    return set(path.read_text().split()) if path.exists() else set()


def merge_base(checkout: Path, first: str, second: str) -> str | None:
    return run_git(checkout, "merge-base", first, second).stdout.decode().strip() or None


def only_branch(checkout: Path) -> str | None:
    """The name of the repository's branch, if it has just one."""
    names = os.fsdecode(
        output_of(checkout, "for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads")
    ).split()
    return names[0] if len(names) == 1 else None


def head_commit(checkout: Path) -> str | None:
    """None in a repository that has no commit yet."""
    return commit_or_none(checkout, "HEAD")


def has_edits(checkout: Path) -> bool:
    """True if a tracked file has changed since the last commit."""
    return bool(run_git(checkout, "status", "--porcelain", "--untracked-files=no").stdout)


def is_ancestor(checkout: Path, older: str, newer: str) -> bool:
    return not run_git(checkout, "merge-base", "--is-ancestor", older, newer).returncode


def first_parents(checkout: Path, after: str, last: str) -> list[str]:
    """The commits that `last` has and `after` lacks, oldest first, without those that merges brought in."""
    return output_of(checkout, "rev-list", "--first-parent", "--reverse", f"{after}..{last}").decode().split()


def parents(checkout: Path, commit: str) -> list[str]:
    return output_of(checkout, "rev-parse", f"{commit}^@").decode().split()


def subject(checkout: Path, commit: str) -> str:
    said = output_of(
        checkout, "log", "-1", "--no-show-signature", "--encoding=UTF-8", "--format=%s", commit, "--"
    )
    return said.decode(errors="replace").strip()


def trailers(checkout: Path, key: str, after: str, last: str) -> list[str]:
    """The values of this trailer in the commits that `last` has and `after` lacks.

    git itself reads only a message's last paragraph, but a squashed merge puts several messages in one.
    """
    said = output_of(
        checkout, "log", "--no-show-signature", "--encoding=UTF-8", "--format=%b", f"{after}..{last}", "--"
    )
    lines = (each.partition(":") for each in said.decode(errors="replace").split("\n"))
    return [
        value.strip() for name, _, value in lines if name.rstrip().lower() == key.lower() and value.strip()
    ]


def committed_files(checkout: Path, commit: str) -> dict[str, Entry]:
    """The files of a commit. A submodule is one entry."""
    rows = (line.partition("\t") for line in _lines(checkout, "ls-tree", "-r", "-z", commit))
    return {name: Entry(about[:6], about.rpartition(" ")[2]) for about, _, name in rows}


def indexed_files(checkout: Path) -> dict[str, Entry]:
    """The files that git tracks, as they are staged. A submodule is one entry."""
    rows = (line.partition("\t") for line in _lines(checkout, "ls-files", "-z", "--stage"))
    return {name: Entry(about[:6], about[7:-2]) for about, _, name in rows}


def modified_files(checkout: Path) -> list[str]:
    """The tracked files that were edited or deleted since they were staged."""
    return _lines(checkout, "ls-files", "-z", "--modified")


def untracked_files(checkout: Path) -> list[str]:
    """The files that git neither tracks nor ignores. Another repository is one name, which ends in a slash."""
    return _lines(checkout, "ls-files", "-z", "--others", "--exclude-standard")


def ignored_entries(checkout: Path) -> list[str]:
    """The files that git ignores. A folder that holds only such files is one entry."""
    names = _lines(checkout, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    return [name.rstrip("/") for name in names]


def mentions(checkout: Path, text: str, in_code: bool = False) -> bool:
    """True if a tracked file of the working tree holds this text. `in_code` asks for it as a word of a source file."""
    only = ["-w", "--", "*.py", "*.c", "*.cc", "*.cpp", "*.go", "*.rs", "*.sh"] if in_code else []
    return not run_git(checkout, "grep", "-qIF", "-e", text, *only).returncode


def files_that_mention(folder: Path, words: Collection[str], commit: str | None) -> list[str]:
    """The files under a folder that hold any of these words in any case, at a commit or in the working tree."""
    patterns = [each for word in words for each in ("-e", word)]
    where = [commit, "--"] if commit else ["--untracked"]
    done = run_git(
        folder, "grep", "-lIiFz", "--no-full-name", "--no-color", "--no-recurse-submodules", *patterns, *where
    )
    return [each.removeprefix(f"{commit}:") for each in os.fsdecode(done.stdout).split("\0")[:-1]]


def files_named(folder: Path, names: Collection[str]) -> list[str]:
    """Those anywhere under a folder that git does not ignore."""
    patterns = (f":(glob)**/{each}" for each in names)
    return _lines(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *patterns)


def text_at(folder: Path, commit: str, name: str) -> str | None:
    """A file's text at a commit, by its path from `folder`. None if it was not there."""
    done = run_git(folder, "cat-file", "blob", f"{commit}:./{name}")
    return None if done.returncode else done.stdout.decode("utf-8-sig", "replace")


def files_changed_since(folder: Path, commit: str) -> list[str]:
    """Those under a folder that the working tree has edited or lacks, by their paths from it."""
    return _lines(folder, "diff", "-z", "--name-only", "--no-renames", "--relative", commit, "--")


def files_changed_between(checkout: Path, older: str, newer: str) -> list[str]:
    """Every file that any commit between the two has touched."""
    arguments = "log", "-z", "-m", "--format=", "--name-only", "--no-renames", "--no-show-signature"
    return _lines(checkout, *arguments, f"{older}..{newer}", "--")


def entry_of(path: Path) -> Entry:
    """What git would call a file of the working tree, if it converted nothing."""
    if path.is_symlink():
        mode, data = LINK, os.fsencode(os.readlink(path))
    else:
        mode, data = PROGRAM if path.stat().st_mode & 0o100 else FILE, path.read_bytes()
    return Entry(mode, hashlib.sha1(b"blob %d\0" % len(data) + data, usedforsecurity=False).hexdigest())


def stored_bytes(checkout: Path, entry: Entry) -> bytes:
    """A file's content as it is committed, before git converts its line ends."""
    return output_of(checkout, "cat-file", "blob", entry.content)


def check_has_commit(submodule: Path, commit: str) -> None:
    if run_git(submodule, "cat-file", "-e", commit).returncode:
        path = os.path.relpath(submodule)
        raise UsageError(
            f"the submodule {path} lacks commit {commit[:10]}, which that revision uses",
            f"fetch it first: git -C {shlex.quote(path)} fetch --depth=1 origin {commit}",
        )


def export(checkout: Path, commit: str, names: Collection[str], folder: Path) -> None:
    """Write some files of a commit into `folder`, through the user's filters and an index of our own."""
    with tempfile.TemporaryDirectory() as scratch:
        index, listed = os.path.join(scratch, "index"), os.fsencode("".join(f"{name}\0" for name in names))
        output_of(checkout, "read-tree", commit, index=index)
        arguments = "checkout-index", "--force", "-z", "--stdin", f"--prefix={folder}{os.sep}"
        output_of(checkout, *arguments, index=index, stdin=listed)


def make_repository(checkout: Path, commit: str | None, folder: Path, is_staged: bool) -> None:
    """Make `folder` a repository at `commit` that borrows the checkout's objects, branches and tags.

    With `is_staged` its index is the checkout's, and otherwise the commit's. A clone would copy every object
    of a shallow checkout, and would lack a commit that was fetched without a branch.
    """
    asked = "rev-parse", "--git-common-dir", "--show-object-format"
    common, object_format = os.fsdecode(output_of(checkout, *asked)).rstrip("\n").rsplit("\n", 1)
    theirs, ours = (checkout / common).resolve(), folder / ".git"
    for name in ("objects/info", "refs", "info"):
        (ours / name).mkdir(parents=True)
    (ours / "objects/info/alternates").write_bytes(os.fsencode(theirs / "objects") + b"\n")
    (ours / "HEAD").write_text(f"{commit or 'ref: refs/heads/main'}\n")
    (ours / "config").write_text(
        f"[core]\nrepositoryformatversion = {int(object_format != 'sha1')}\n"
        + ("" if object_format == "sha1" else f"[extensions]\nobjectformat = {object_format}\n")
    )
    (ours / "packed-refs").write_bytes(
        output_of(checkout, "for-each-ref", "--format=%(objectname) %(refname)")
    )
    for name in ("shallow", "info/exclude", "info/attributes"):
        with contextlib.suppress(FileNotFoundError):
            shutil.copyfile(theirs / name, ours / name)
    if is_staged:
        staged = output_of(checkout, "ls-files", "-z", "--stage")
        output_of(folder, "update-index", "-z", "--index-info", stdin=staged)
    elif commit:
        output_of(folder, "read-tree", commit)


def _lines(checkout: Path, *arguments: str) -> list[str]:
    return os.fsdecode(output_of(checkout, *arguments)).split("\0")[:-1]
