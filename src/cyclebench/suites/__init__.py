"""The built-in suites. Each module has `targets(options, cpus)`, and may have `finish(result, benchmarks)`."""

import importlib
from collections.abc import Iterable, Sequence

from cyclebench.model import Benchmark, Result
from cyclebench.targets.target import Target, TargetOptions

SUITES = ("rng", "instructions", "memory")
MEMORY_EVENTS = ("l1d-misses", "l2-misses", "llc-misses")


def suite_targets(name: str, options: TargetOptions, cpus: Sequence[int]) -> list[Target]:
    targets: list[Target] = importlib.import_module(f"{__name__}.{name}").targets(options, cpus)
    return [target._replace(suite=name, info={**target.info, "suite": name}) for target in targets]


def finish_suites(result: Result, benchmarks: list[Benchmark]) -> None:
    """Let each suite draw its conclusions from its own newly measured benchmarks."""
    for name in SUITES:
        if own := [each for each in benchmarks if each.info.get("suite") == name]:
            finish = getattr(importlib.import_module(f"{__name__}.{name}"), "finish", None)
            if finish:
                finish(result, own)


def suite_events(named: Iterable[object]) -> list[str]:
    """The events that the named suites count without being asked, as far as this machine has them."""
    if not any(isinstance(each, str) and each == "memory" for each in named):
        return []
    from cyclebench.counters.planning import plan_events

    return list(plan_events(MEMORY_EVENTS).scopes)
