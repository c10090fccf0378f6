"""Opens the runner for `simulate`."""

from cyclebench.api.request import Request
from cyclebench.errors import UsageError
from cyclebench.runners.simulator.events import DEFAULT_EVENTS, EVENTS, simulated_name
from cyclebench.runners.simulator.runner import SimulatorRunner
from cyclebench.runners.simulator.status import find_valgrind
from cyclebench.sampling.plan import Progress


def open_simulator(request: Request, progress: Progress | None) -> SimulatorRunner:
    events = ["instructions", *(request.settings.events or DEFAULT_EVENTS)]
    if request.criteria:
        metric = request.criteria.metric
        if simulated_name(metric.label) is None:
            raise UsageError(
                f"--simulate cannot judge by {metric.label}", f"use --metric with one of {', '.join(EVENTS)}"
            )
        events.append(metric.name)
    find_valgrind()
    return SimulatorRunner(request.settings._replace(events=list(dict.fromkeys(events))), progress)
