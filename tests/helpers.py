"""Small readers of result documents and of the machine."""

import glob
import os
import subprocess
import time
from pathlib import Path


def codes(entry):
    """The notice codes of a benchmark, a comparison or a whole result, as an object or as JSON."""
    if isinstance(entry, dict):
        return {notice["code"] for notice in entry["notices"]}
    return {notice.code for notice in entry.notices}


def only(entries):
    (entry,) = entries
    return entry


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


def allowed_cpus():
    return sorted(os.sched_getaffinity(0))


def find_python(version):
    """On the PATH, or where pyenv and uv keep theirs. pyenv's shims exist even for versions that won't run."""
    pyenv = os.environ.get("PYENV_ROOT", "~/.pyenv")
    uv = os.environ.get("UV_PYTHON_INSTALL_DIR", "~/.local/share/uv/python")
    folders = [*os.get_exec_path(), f"{pyenv}/versions/{version}.*/bin", f"{uv}/cpython-{version}.*/bin"]
    check = "import ensurepip, os, sysconfig as s; os.stat(s.get_path('include') + '/Python.h')"
    for folder in folders:
        for python in sorted(glob.glob(os.path.expanduser(f"{folder}/python{version}"))):
            if not subprocess.run([python, "-c", check], capture_output=True).returncode:
                return python
    return None
