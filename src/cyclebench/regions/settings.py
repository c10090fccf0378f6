"""What applies to every region: the switch, the events, the overheads, the summary at exit."""

from __future__ import annotations

import _thread
import atexit
import os
import sys

from cyclebench import _core
from cyclebench.errors import UsageError
from cyclebench.regions.overhead import TIME
from cyclebench.regions.probes import Probe, event_names, plan_region_events
from cyclebench.regions.watch import Capture, tell_recorder, watch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping

SWITCH_VARIABLE = "CYCLEBENCH_REGIONS"
EVENTS_VARIABLE = "CYCLEBENCH_REGION_EVENTS"
OVERHEAD_VARIABLE = "CYCLEBENCH_REGION_OVERHEAD"
RECORD_VARIABLE = "CYCLEBENCH_RECORD"
OFF, ON = ("off", "0", "false", "no"), ("", "on", "1", "true", "yes")


class _Settings:
    def __init__(self) -> None:
        self.lock = _thread.RLock()
        self.enabled = False
        self.forced_off = False
        self.summary = False
        self.events: tuple[str, ...] = ()
        self.recorded_events: tuple[str, ...] = ()
        """Those of `cyclebench record`, which the program's own choice does not replace."""
        self.overhead: dict[str, float] = {}
        self.probes: dict[tuple[str, ...], Probe] = {}
        self.own: dict[str, tuple[_core.RegionBlock, object, tuple[str, ...]]] = {}
        """By region: its own events, as they were given and as names."""

    def probe(self, *chosen: tuple[str, ...]) -> Probe:
        names = tuple(dict.fromkeys(sum(chosen, self.recorded_events)))
        if names not in self.probes:
            probe = Probe(names)
            probe.subtract(self.overhead)
            self.probes[names] = probe
        return self.probes[names]

    def apply(self, enabled: bool, events: tuple[str, ...]) -> None:
        """Nothing changes if an event is refused. Nothing is calibrated while regions are off."""
        if enabled:
            default = self.probe(events)
            own = [(block, given, self.probe(events, names)) for block, given, names in self.own.values()]
            for block, given, probe in own:
                _core.region_set_events(block, given, probe.native)
            _core.region_set_default(default.native)
            watch.read_clock()
        else:
            if events and events != self.events:
                plan_region_events(events)
            _core.region_set_default(None)
        self.enabled, self.events = enabled, events


current = _Settings()


def configure_regions(
    *,
    events: str | Iterable[str] | None = None,
    overhead: Mapping[str, float] | None = None,
    enabled: bool | None = None,
    summary: bool | None = None,
) -> None:
    """Change what applies to every region. What is left out stays as it is, and so do open entries.

    `events` are counted in every region. `overhead` replaces the calibrated cost of a probe, by event, with
    "ns" for its time. `enabled` is the switch. `summary` prints a table to stderr when the program exits.
    """
    names = None if events is None else event_names(events)
    given = None if overhead is None else _checked_overhead(overhead)
    with current.lock:
        wanted = current.enabled if enabled is None else bool(enabled) and not current.forced_off
        current.apply(wanted, current.events if names is None else names)
        if given is not None:
            current.overhead = given
            for probe in current.probes.values():
                probe.subtract(given)
        if summary is not None:
            current.summary = bool(summary)


def _checked_overhead(overhead: Mapping[str, float]) -> dict[str, float]:
    example = 'write {"ns": 20, "instructions": 150}'
    if not hasattr(overhead, "items"):
        raise UsageError(f"overhead={overhead!r} does not say of what", example)
    for name, amount in overhead.items():
        if not isinstance(name, str) or not isinstance(amount, int | float) or not 0 <= amount < 1e18:
            raise UsageError(
                f"the overhead {name!r}: {amount!r} is not a name and a number from 0 up", example
            )
        if name != TIME:
            plan_region_events((name,))
    return {name: float(amount) for name, amount in overhead.items()}


def choose_events(block: _core.RegionBlock, events: str | Iterable[str]) -> None:
    """Give one region events of its own."""
    names = event_names(events)
    # A copy, which the core compares with the argument of each later call.
    given = (
        events.copy()
        if isinstance(events, list | set)
        else events
        if isinstance(events, str | tuple)
        else names
    )
    with current.lock:
        if current.enabled:
            _core.region_set_events(block, given, current.probe(current.events, names).native)
        else:
            plan_region_events(names)
            _core.region_set_events(block, given, None)
        current.own[_core.region_name(block)] = (block, given, names)


def reset(name: str | None, remove: bool) -> None:
    with current.lock:
        if name is None:
            watch.restart()
        else:
            watch.restart_one(name)
        _core.region_reset(name, remove)
        if current.enabled:
            watch.read_clock()
        if remove:
            current.own = {each: own for each, own in current.own.items() if name not in (None, each)}


def warn(message: str, stacklevel: int = 1) -> None:
    """Not even `-W error` may turn a warning of ours into the program's failure."""
    import warnings

    try:
        warnings.warn(f"cyclebench: {message}", RuntimeWarning, stacklevel=stacklevel)
    except RuntimeWarning as warning:
        print(warning, file=sys.stderr)


def _switch_from(text: str) -> None:
    word = text.lower()
    current.forced_off, current.summary = word in OFF, word == "summary"
    if word not in (*OFF, *ON, "summary"):
        raise UsageError(f"{text!r} is not a setting", "use on, off or summary")


def _overhead_from(text: str) -> None:
    overhead = {}
    for item in event_names(text):
        name, _, amount = item.rpartition("=")
        try:
            overhead[name.strip()] = float(amount)
        except ValueError:
            raise UsageError(f"{item!r} is not an overhead", "write ns=20,instructions=150") from None
    current.overhead = _checked_overhead(overhead)


def _events_from(text: str) -> None:
    names = event_names(text)
    current.apply(not current.forced_off, () if current.forced_off else names)
    if os.environ.get(RECORD_VARIABLE):
        current.recorded_events = names


def read_environment() -> None:
    """A bad value gets a warning and is left out: a typing slip must not keep a service from starting."""
    readers: dict[str, Callable[[str], None]] = {
        SWITCH_VARIABLE: _switch_from,
        OVERHEAD_VARIABLE: _overhead_from,
        EVENTS_VARIABLE: _events_from,
    }
    for variable, read in readers.items():
        try:
            read(os.environ.get(variable, "").strip())
        except UsageError as error:
            warn(f"{variable} is ignored: {error}")
    current.apply(not current.forced_off, current.events)


def _print_summary() -> None:
    if current.summary and sys.stderr:
        capture = Capture()
        from cyclebench.regions.summary import snapshot

        if regions := snapshot(capture):
            print(f"cyclebench: regions of process {os.getpid()}\n{regions!r}", file=sys.stderr, flush=True)


def _renew_lock() -> None:
    """Another thread may have held the lock at the fork."""
    current.lock = _thread.RLock()


atexit.register(_print_summary)
atexit.register(tell_recorder, os.environ.get(RECORD_VARIABLE))
os.register_at_fork(after_in_child=_renew_lock)
