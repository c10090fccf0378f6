"""The settings and the runner for `simulate`."""

from collections.abc import Sequence

from cyclebench.api.jobs import Job, settings_from
from cyclebench.errors import UsageError
from cyclebench.runners.simulator.events import DEFAULT_EVENTS, EVENTS, simulated_name
from cyclebench.runners.simulator.runner import SimulatorRunner
from cyclebench.runners.simulator.status import find_valgrind

# Code runs some fifty times slower than it does on the CPU.
DEFAULT_TIMEOUT_S = 600.0


def check_metric(label: str) -> None:
    if simulated_name(label) is None:
        raise UsageError(
            f"--simulate cannot judge by {label}", f"use --metric with one of {', '.join(EVENTS)}"
        )


def open_simulator(job: Job, also_count: Sequence[str]) -> SimulatorRunner:
    if job.options.get("trials") is not None:
        raise UsageError("--trials times single calls, and --simulate times nothing", "choose one")
    timeout_s = DEFAULT_TIMEOUT_S if job.options.get("timeout") is None else job.options["timeout"]
    settings = settings_from({**job.options, "timeout": timeout_s})
    find_valgrind()
    events = dict.fromkeys(["instructions", *(settings.events or DEFAULT_EVENTS), *also_count])
    return SimulatorRunner(settings._replace(events=list(events)), job.progress)
