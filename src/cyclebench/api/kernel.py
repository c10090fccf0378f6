"""Measuring in another machine's kernel: writes the module's folder, and reads the samples that come back."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from cyclebench.errors import UsageError
from cyclebench.model import Result

if TYPE_CHECKING:
    from cyclebench.api.request import Request

_LOADER_FILE_START = b"cyclebench-samples "


def is_loader_file(path: str) -> bool:
    """Whether `path` holds what load.sh saved. A pipe is left unread."""
    try:
        if not os.path.isfile(path):
            return False
        with open(path, "rb") as file:
            return file.read(len(_LOADER_FILE_START)) == _LOADER_FILE_START
    except OSError:
        return False


def load_loader_file(path: str) -> Result:
    from cyclebench.runners.kernel.results import board_result
    from cyclebench.runners.kernel.samples import parse_capture

    try:
        capture = parse_capture(Path(path).read_bytes(), path)
    except OSError as error:
        raise UsageError(f"{path}: cannot read it ({error.strerror})", "check the path") from None
    result = board_result(capture)
    if not result.benchmarks:
        raise UsageError(f"{path}: cut short before any benchmark was finished", "run load.sh again")
    return result


def emit_module(request: "Request") -> None:
    """Write the module's source, its Makefile and its loader. Nothing is loaded, and root is not needed."""
    from cyclebench.api.discovery import discover
    from cyclebench.api.runners import open_kernel
    from cyclebench.api.sides import make_sides
    from cyclebench.machine.project import git_commit
    from cyclebench.runners.kernel.project import check_emittable, write_files

    assert request.emit
    folder, label = Path(request.emit.folder), request.label
    check_emittable(folder)
    with open_kernel(request, Result(), None) as runner:
        found = discover(request, make_sides(request, runner), runner)
        plan, files = runner.module(found.runs())
    plan.label, plan.git_commit, plan.notices = label, git_commit(), list(found.notices)
    write_files(folder, {**files, "plan.txt": plan.text(request.emit.cpu).encode()})
