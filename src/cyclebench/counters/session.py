"""Opens the events of a `Counters` block, measures the cost of reading them, and interprets the readings."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from cyclebench import _core
from cyclebench.counters import causes, spec
from cyclebench.counters.arithmetic import Part, Total, scale, sum_core_kinds, sum_units
from cyclebench.counters.notices import count_notices
from cyclebench.counters.planning import Group, pack
from cyclebench.counters.spec import Counter, Scope, Unavailable, UnavailableForNow
from cyclebench.counters.syntax import split_scope
from cyclebench.counters.system import this_system
from cyclebench.machine.affinity import allowed_cpus

if TYPE_CHECKING:
    from cyclebench.model import Notice

Difference = tuple[tuple[int, ...], int, int] | int
"""What a group's counters gained, with its enabled and running times; or the errno of a failed read."""

# Enough for the interpreter to specialise the empty block.
_OVERHEAD_TRIALS = 24


class Outcome(NamedTuple):
    """What a block has counted."""

    layout: Layout
    totals: dict[str, Total | None]
    unavailable: dict[str, str]
    forked: bool

    def values(self) -> dict[str, int | None]:
        return {name: total.value if total else None for name, total in self.totals.items()}

    def notices(self) -> list[Notice]:
        counted = {name: total for name, total in self.totals.items() if total}
        return count_notices(
            self.unavailable,
            {name: self.layout.scopes[name] for name in counted},
            [name for name in self.layout.unlisted if self.values()[name] == 0],
            {name: total.share for name, total in counted.items() if total.share < 1},
            self.forked,
        )


class Layout:
    """Where each event's counters lie among a session's groups."""

    def __init__(self, names: list[str]) -> None:
        self.names = names
        self.groups: list[Group] = []
        self.scopes: dict[str, Scope] = {}
        self.unlisted: list[str] = []
        self.unavailable: dict[str, str] = {}
        self.overheads: dict[int, tuple[int, ...]] = {}
        self.core_kinds = this_system().core_kinds()

    def outcome(self, differences: list[Difference], forked: bool) -> Outcome:
        unavailable = dict(self.unavailable)
        parts: dict[str, dict[str, Part]] = {name: {} for name in self.names}
        for number, (group, difference) in enumerate(zip(self.groups, differences, strict=True)):
            for index, (name, counter) in enumerate(group):
                if isinstance(difference, int):
                    unavailable[name] = this_system().explain(difference)
                    continue
                gained, enabled_ns, running_ns = difference
                overhead = self.overheads[number][index] if number in self.overheads else 0
                # Software events are never multiplexed, whatever their times say.
                running_ns = running_ns if counter.unit else enabled_ns
                parts[name][counter.unit] = Part(gained[index], enabled_ns, running_ns, overhead)

        totals: dict[str, Total | None] = dict.fromkeys(self.names)
        for name in [name for name in self.names if name not in unavailable]:
            hybrid = parts[name].keys() <= self.core_kinds.keys()
            totals[name] = self._on_hybrid(parts[name]) if hybrid else sum_units([*parts[name].values()])
            if totals[name] is None:
                unavailable[name] = causes.MIXED_CORES if hybrid else causes.NEVER_RAN
        return Outcome(self, totals, unavailable, forked)

    def _on_hybrid(self, parts: dict[str, Part]) -> Total | None:
        total = sum_core_kinds([*parts.values()])
        ran = [kind for kind, part in parts.items() if part.running_ns]
        if total is None and len(ran) == 1 and set(allowed_cpus()) <= set(self.core_kinds[ran[0]]):
            return scale(parts[ran[0]])
        return total


def open_session(names: list[str], children: bool) -> _core.CounterSession:
    system, layout = this_system(), Layout(names)
    found: list[tuple[str, Counter]] = []
    settled = True
    for name in names:
        try:
            found += [(name, counter) for counter in system.find_everywhere(*split_scope(name), children)]
        except Unavailable as reason:
            layout.unavailable[name] = str(reason)
            settled &= not isinstance(reason, UnavailableForNow)
    layout.scopes = {name: counter.scope for name, counter in found}
    layout.unlisted = list({name: None for name, counter in found if counter.unlisted})

    own_thread = not children and all(counter.cpu < 0 for _, counter in found)
    # What is shared with other threads or programs is given back as soon as the block ends.
    keep = settled and own_thread and all(counter.spec[0] != spec.KPERF for _, counter in found)
    session = _core.CounterSession(layout, keep, own_thread)
    # Software events get a group of their own, so that they stay exact when the hardware's take turns.
    groups = pack(each for each in found if not each[1].unit) + pack(each for each in found if each[1].unit)
    for group in groups:
        try:
            session.add(counter.spec for _, counter in group)
        except OSError as error:
            layout.unavailable |= {name: system.explain(error.errno) for name, _ in group}
        else:
            layout.groups.append(group)
    _measure_overhead(session, layout)
    return session


def _measure_overhead(session: _core.CounterSession, layout: Layout) -> None:
    """The least that an empty block counts. Any more would be taken out of the user's own work."""
    probe = _core.CounterBlock(session)
    for _ in range(_OVERHEAD_TRIALS):
        with probe:
            pass
        for number, difference in enumerate(probe._look(lambda _, differences, __: differences)):
            if isinstance(difference, int) or layout.groups[number][0][1].cpu >= 0:
                continue
            gained, enabled_ns, running_ns = difference
            if running_ns == enabled_ns:
                layout.overheads[number] = tuple(map(min, gained, layout.overheads.get(number, gained)))
