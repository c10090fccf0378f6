"""Measuring in a kernel module: on this machine, or by way of a folder for another."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from cyclebench.errors import MachineError, UsageError
from cyclebench.model import Result
from cyclebench.text import clean_text

if TYPE_CHECKING:
    from cyclebench.analysis.raw_samples import Criteria
    from cyclebench.api.jobs import Job
    from cyclebench.runners.kernel.runner import KernelRunner
    from cyclebench.sampling.plan import Plan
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


def emit_module(job: "Job", folder: str, label: str | None) -> None:
    """Write the module's source, its Makefile and its loader. Nothing is loaded, and root is not needed."""
    from cyclebench.api.jobs import note_sizes
    from cyclebench.machine.project import git_commit
    from cyclebench.runners.kernel.project import check_emittable, write_files
    from cyclebench.sampling.plan import plan_runs
    from cyclebench.units import parse_cpus

    if not folder:
        raise UsageError("--emit names no folder", "check the variable that should hold it")
    # The CPU is one of the other machine's, which this one need not have.
    cpu = None if job.options["cpus"] is None else parse_cpus(job.options["cpus"])[-1]
    job, notes = job._replace(options={**job.options, "cpus": None}), Result()
    runner, targets = _open(job, None, lambda: check_emittable(Path(folder)))
    note_sizes(notes, targets, job.target_options)
    plan, files = runner.module(plan_runs(targets, job.target_options.sizes))
    plan.label, plan.git_commit, plan.notices = label and clean_text(label), git_commit(), notes.notices
    write_files(Path(folder), {**files, "plan.txt": plan.text(cpu).encode()})


def record_in_kernel(
    result: Result,
    job: "Job",
    plan: "Callable[[Sequence[Target]], list[Plan]]",
    criteria: "Criteria | None" = None,
    or_time: bool = False,
) -> None:
    """Build, load, measure and unload. With `or_time`, time is judged if there turn out to be no cycles."""
    from cyclebench.runners.kernel.headers import find_headers
    from cyclebench.runners.kernel.status import require_loadable
    from cyclebench.runners.runner import record_into

    def check_machine() -> None:
        if headers := _headers(job):
            find_headers(headers)
        require_loadable(headers)

    runner, targets = _open(job, criteria, check_machine)
    runner.result, runner.or_time, runner.progress = result, or_time, job.progress
    record_into(result, runner, plan(targets), criteria)
    if (
        criteria
        and result.benchmarks
        and (baseline := result.benchmarks[0]).status == "ok"
        and not baseline.ns
    ):
        raise MachineError(f"the baseline {baseline.name} cannot run here", "put another target first")


def _headers(job: "Job") -> str | None:
    return os.fspath(job.options["kernel_headers"]) if job.options.get("kernel_headers") else None


def _open(
    job: "Job", criteria: "Criteria | None", check_machine: Callable[[], None]
) -> "tuple[KernelRunner, list[Target]]":
    """Bad usage is reported before anything that the machine lacks."""
    from cyclebench.api.jobs import check_options_apply, settings_from
    from cyclebench.runners.kernel.runner import KernelRunner
    from cyclebench.runners.kernel.units import wanted_targets
    from cyclebench.targets.resolve import pick

    settings, options = settings_from(job.options), job.target_options
    wanted = wanted_targets(
        [os.fspath(each) if isinstance(each, os.PathLike) else each for each in job.named]
    )
    refused = {
        "--events": (settings.events, "a module counts only cycles"),
        f"--metric {criteria and criteria.metric.name}": (
            criteria and not criteria.metric.timed,
            "judge by cycles or time",
        ),
        "--ldflags": (options.ldflags, "a module links no library, so #include the other source"),
        "--signature": (options.signature, "call the kernel's function from one in a C file"),
        f"--inputs {options.inputs}": (
            options.inputs in ("varied", "cold"),
            "a module fills its buffers once",
        ),
        "--data": (options.data, "fill the buffer in a setup_NAME() function"),
        "--length": (options.lengths, "return the buffer from a setup_NAME() function"),
        "--sweep": (options.sweeps, "run once for each value, with --arg"),
        "--toolchain": (
            job.options.get("toolchain"),
            "the kernel's own compiler builds a module; use --cflags",
        ),
        "--disassemble": (options.disassemble, "use --emit DIR, and objdump on what make builds there"),
    }
    for flag, (given, remedy) in refused.items():
        if given:
            raise UsageError(f"{flag} does not work with --kernel", remedy)
    check_machine()
    runner = KernelRunner(wanted, options, settings, _headers(job))
    targets = pick(runner.targets, options.pattern)
    check_options_apply(targets, options)
    return runner, targets
