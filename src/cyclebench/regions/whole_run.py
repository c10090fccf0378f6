"""The events of a recorded program: counted over its whole run, and handed to its regions."""

import contextlib
from collections.abc import Iterator

from cyclebench import _core
from cyclebench.counters.notices import count_notices
from cyclebench.counters.planning import EventPlan, plan_events
from cyclebench.counters.spec import from_exec
from cyclebench.model import Count, Notice
from cyclebench.regions.probes import SCOPE_NUMBERS
from cyclebench.regions.sums import EventSums


def encodings_for_c(plan: EventPlan) -> str:
    """The value of CYCLEBENCH_RECORD_EVENTS, which cyclebench/regions/events.h reads."""
    lines = [f"{name}\t!{' '.join(reason.split())}" for name, reason in plan.unavailable.items()]
    for group in plan.passes:
        for name, (_, kind, config, config1, config2, flags, cpu, _) in group.items():
            numbers = (kind, config, config1, config2, flags, SCOPE_NUMBERS[plan.scopes[name]], cpu + 1)
            lines.append(f"{name}\t{' '.join(f'{number:x}' for number in numbers)}")
    return "\n".join(lines)


@contextlib.contextmanager
def counting(names: tuple[str, ...], notices: list[Notice]) -> Iterator[dict[str, Count | None]]:
    """Counts the program that the block starts. The dictionary is filled when the block ends."""
    counts: dict[str, Count | None] = dict.fromkeys(names)
    plan = plan_events(names, children=True, unpinned=True)
    unavailable = dict(plan.unavailable)
    with contextlib.ExitStack() as stack:
        groups = []
        for specs in plan.passes:
            try:
                group = _core.CounterGroup(map(from_exec, specs.values()))
                groups.append((specs, stack.enter_context(contextlib.closing(group))))
            except OSError as error:
                unavailable.update(dict.fromkeys(specs, f"it could not be opened ({error.strerror})"))
        yield counts
        for specs, group in groups:
            try:
                values, enabled_ns, running_ns = group.read()
            except OSError as error:
                unavailable.update(dict.fromkeys(specs, f"it could not be read ({error.strerror})"))
                continue
            for name, value in zip(specs, values, strict=True):
                sums = EventSums(1, value, 0, enabled_ns, running_ns)
                if running_ns:
                    source = "scaled" if sums.scaled else "counted"
                    counts[name] = Count(value * sums.scale, None, None, source, plan.scopes[name])
                else:
                    unavailable[name] = "it never got a counter; ask for fewer events at once"
    notices += [*plan.notices, *count_notices(unavailable)]
