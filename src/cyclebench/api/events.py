"""What can be counted here, and how an event is encoded."""

import contextlib
from typing import NamedTuple

from cyclebench.counters import allocations, catalog, evtsel, linux, spec, sysfs, usage
from cyclebench.counters.encoding import architecture
from cyclebench.counters.planning import plan_events
from cyclebench.counters.spec import Encoding, Scope, Unavailable
from cyclebench.counters.syntax import split_scope
from cyclebench.counters.system import on_macos
from cyclebench.errors import UsageError
from cyclebench.machine.cpuinfo import read_cpuinfo

_TYPES = {spec.HARDWARE: "hardware", spec.SOFTWARE: "software", spec.HW_CACHE: "cache", spec.RAW: "raw"}


class Event(NamedTuple):
    name: str
    meaning: str
    scope: Scope | None
    """The modes in which it is counted, or None when it cannot be."""
    reason: str | None
    """Why it cannot be counted, and the remedy."""
    encoding: dict[str, str]
    """Labelled facts about its encoding, as text."""
    remarks: list[str]


def list_events() -> list[Event]:
    """Every portable event, and those of this machine's PMUs that can be counted."""
    events = [describe_event(name) for name in (*catalog.PORTABLE, *usage.EVENTS, *allocations.EVENTS)]
    for pmu in map(sysfs.Pmu, sysfs.pmu_names()):
        for name in pmu.events():
            # Some want a term from the user.
            with contextlib.suppress(UsageError):
                events.append(describe_event(f"{pmu.name}/{name}/"))
    return [event for event in events if event.scope or event.name in catalog.PORTABLE]


def describe_event(name: str) -> Event:
    if name in usage.EVENTS:
        modes, meaning = usage.EVENTS[name]
        return Event(
            name, meaning, modes, None, {"source": "the kernel's accounts, in `run` and `compare`"}, []
        )
    if name in allocations.EVENTS:
        reason, hooks = (
            allocations.why_not_counted(),
            {"source": "hooks in the allocators, in `run` and `compare`"},
        )
        return Event(name, allocations.EVENTS[name], None if reason else "user", reason, hooks, [])
    plan = plan_events([name])
    event, wanted = split_scope(name)
    scope = plan.scopes.get(name)
    facts: dict[str, str] = {}
    if on_macos():
        for source, *_, database_name in (each[name] for each in plan.passes):
            facts = {"source": f"kperf, as {database_name}" if source == spec.KPERF else "thread_selfcounts"}
    else:
        with contextlib.suppress(Unavailable):
            facts = _perf_facts(event, linux.encoding_of(event), scope or wanted or "both")
    portable = catalog.PORTABLE.get(catalog.canonical(event))
    remarks = [notice.message for notice in plan.notices]
    return Event(
        name, portable.meaning if portable else "", scope, plan.unavailable.get(name), facts, remarks
    )


def _perf_facts(event: str, encoding: Encoding, scope: Scope) -> dict[str, str]:
    kind = encoding.pmu or _TYPES.get(encoding.type, "core")
    facts = {"type": f"{encoding.type} ({kind})", "config": hex(encoding.config)}
    facts |= {
        field: hex(getattr(encoding, field)) for field in ("config1", "config2") if getattr(encoding, field)
    }
    if encoding.cpus:
        facts["counts"] = "all that happens in its cache or socket, whichever program causes it"
    if encoding.pmu:
        pmu, listed = sysfs.Pmu(encoding.pmu), event.strip("/").rpartition("/")[2]
        if unit := pmu.detail(listed, "unit"):
            facts["one count"] = f"{pmu.detail(listed, 'scale') or 1} {unit}"
    code = evtsel.code_of(encoding, read_cpuinfo()) if architecture() == "x86_64" else None
    if code is not None:
        register = evtsel.event_select(code, scope)
        fields = (
            f"{field}={value:#04x}" if field in ("event", "umask") else f"{field}={value}"
            for field, value in evtsel.fields(register).items()
        )
        facts["event select"] = f"{register:#x} ({' '.join(fields)})"
    return facts
