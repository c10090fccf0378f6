"""The user's Python environment, which each side's own lies over."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import msgspec

from cyclebench.sides import python_facts
from cyclebench.sides.interpreters import PROBE_TIMEOUT_S

OLDEST_FOR_COMMANDS = [3, 8]


class Environment(msgspec.Struct, frozen=True):
    executable: str
    base_executable: str
    base_home: str
    version: list[int]
    is_free_threaded: bool
    prefix: str
    base_prefix: str
    scripts: str
    """The folder of its console scripts."""
    path: list[str]
    """What it adds to `sys.path` after the standard library."""
    sites: list[str]
    """Those entries of `path` whose .pth files it reads."""


def environment_of(executable: str | None) -> Environment:
    """The environment of an interpreter. With None, or if that does not answer, it is the one that runs us."""
    if executable and executable != sys.executable:
        command = [executable, "-B", "-c", Path(python_facts.__file__).read_text()]
        try:
            done = subprocess.run(
                command, cwd=os.sep, stdin=subprocess.DEVNULL, capture_output=True, timeout=PROBE_TIMEOUT_S
            )
            found = msgspec.json.decode(done.stdout.strip().rpartition(b"\n")[2], type=Environment)
            if found.version >= OLDEST_FOR_COMMANDS:
                return found
        except (OSError, subprocess.TimeoutExpired, msgspec.DecodeError):
            pass
    return msgspec.convert(python_facts.facts(), Environment)


def python_behind(programs: Sequence[str]) -> str | None:
    """The interpreter that these programs would use: that of a virtual environment which holds one, or PATH's."""
    for program in filter(None, map(shutil.which, programs)):
        folder = Path(program).absolute().parent
        if (folder.parent / "pyvenv.cfg").is_file():
            return str(folder / "python")
    return shutil.which("python") or shutil.which("python3")
