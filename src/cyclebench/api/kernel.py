"""Measuring in a kernel module: on this machine, or by way of a folder for another."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from cyclebench.errors import MachineError, UsageError
from cyclebench.model import Result
from cyclebench.text import clean_text

if TYPE_CHECKING:
    from cyclebench.api.request import Request
    from cyclebench.runners.kernel.runner import KernelRunner
    from cyclebench.sampling.plan import Plan, Progress
    from cyclebench.targets.target import Target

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
    from cyclebench.api.jobs import note_sizes
    from cyclebench.machine.project import git_commit
    from cyclebench.runners.kernel.project import check_emittable, write_files
    from cyclebench.sampling.plan import plan_runs

    assert request.emit
    (folder, cpu), label, notes = request.emit, request.label, Result()
    runner, targets = _open(request, lambda: check_emittable(Path(folder)))
    note_sizes(notes, targets, request.target_options)
    plan, files = runner.module(plan_runs(targets, request.target_options.sizes))
    plan.label, plan.git_commit, plan.notices = label and clean_text(label), git_commit(), notes.notices
    write_files(Path(folder), {**files, "plan.txt": plan.text(cpu).encode()})


def record_in_kernel(
    result: Result,
    request: "Request",
    plan: "Callable[[Sequence[Target]], list[Plan]]",
    progress: "Progress | None" = None,
) -> None:
    """Build, load, measure and unload. By default, time is judged if there turn out to be no cycles."""
    from cyclebench.runners.kernel.headers import find_headers
    from cyclebench.runners.kernel.status import require_loadable
    from cyclebench.runners.runner import record_into

    def check_machine() -> None:
        if headers := request.kernel_headers:
            find_headers(headers)
        require_loadable(headers)

    runner, targets = _open(request, check_machine)
    criteria = request.criteria
    runner.result, runner.or_time, runner.progress = result, request.has_default_metric, progress
    record_into(result, runner, plan(targets), criteria)
    if (
        criteria
        and result.benchmarks
        and (baseline := result.benchmarks[0]).status == "ok"
        and not baseline.ns
    ):
        raise MachineError(f"the baseline {baseline.name} cannot run here", "put another target first")


def _open(request: "Request", check_machine: Callable[[], None]) -> "tuple[KernelRunner, list[Target]]":
    """Bad usage is reported before anything that the machine lacks."""
    from cyclebench.api.jobs import check_options_apply
    from cyclebench.runners.kernel.runner import KernelRunner
    from cyclebench.runners.kernel.units import wanted_targets
    from cyclebench.targets.resolve import pick

    settings, options = request.settings, request.target_options
    wanted = wanted_targets(
        [os.fspath(each) if isinstance(each, os.PathLike) else each for each in request.named]
    )
    check_machine()
    runner = KernelRunner(wanted, options, settings, request.kernel_headers)
    targets = pick(runner.targets, options.pattern)
    check_options_apply(targets, options)
    return runner, targets
