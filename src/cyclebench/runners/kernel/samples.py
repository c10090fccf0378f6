"""Reads the file that the loader saves."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from cyclebench.errors import UsageError
from cyclebench.runners.kernel.plan import ModulePlan

HEADING = "cyclebench-samples 1"

_REPORT = re.compile(r"|broken .+|retries [0-9]+ [1-9][0-9]*|returned (double [0-9a-f]{1,16}|\S+)")


class Chains(NamedTuple):
    """The ticks that each reference chain took."""

    add: int
    multiply: int
    canary: int


class Stretch(NamedTuple):
    """Calls with no interrupt between them."""

    before: Chains
    after: Chains
    calls: list[list[int]]
    """For each: its ticks and cycles, and those of the empty call before it."""


class Turn(NamedTuple):
    """One side's part in one round."""

    state: str
    call_ns: int
    report: str
    stretches: list[Stretch]


class Timer(NamedTuple):
    name: str
    declared_hz: int
    step_ticks: float
    points: list[tuple[int, int]]


class Core(NamedTuple):
    cpu: int
    counter: int
    """0 if there is none, 1 if it is read directly, 2 if through its driver."""
    counter_errno: int
    chain_turns: int
    add_cycles: int


@dataclass
class Capture:
    plan: ModulePlan
    created: str | None = None
    machine: str | None = None
    kernel: str | None = None
    compiler: str = ""
    virtual: bool = False
    cpuinfo: str = ""
    timer: Timer | None = None
    core: Core | None = None
    rounds: dict[int, list[list[Turn]]] = field(default_factory=dict)
    """For each group, its finished rounds, each with a turn for each side."""
    crashed: tuple[int, int] | None = None
    """The group and the side."""
    log: list[str] = field(default_factory=list)


def parse_capture(data: bytes, name: str) -> Capture:
    """A round that was cut short is left out. A serial console's line ends do no harm."""
    lines = data.decode(errors="replace").replace("\r\n", "\n").split("\n")[:-1]
    again = "run load.sh again"
    if len(lines) < 2:
        raise UsageError(f"{name}: cut short", again)
    if lines[0] != HEADING:
        raise UsageError(
            f"{name}: these samples are of another version", "read them with the cyclebench that emitted them"
        )
    number = 2
    try:
        reader = _Reader(Capture(msgspec.json.decode(lines[1].removeprefix("plan "), type=ModulePlan)))
        for line in lines[2:]:
            number += 1
            reader.read(line)
    except (ValueError, LookupError, TypeError, ZeroDivisionError):
        raise UsageError(f"{name}: damaged at line {number}", f"copy it again, or {again}") from None
    return reader.capture


class _Reader:
    def __init__(self, capture: Capture) -> None:
        self.capture = capture
        self._group = -1
        self._turns: list[Turn] = []

    def read(self, line: str) -> None:
        capture = self.capture
        if line[:1].isdigit():
            ticks, cycles, empty_ticks, empty_cycles = map(int, line.split())
            self._turns[-1].stretches[-1].calls.append([ticks, cycles, empty_ticks, empty_cycles])
            return
        kind, _, rest = line.partition(" ")
        match kind:
            case "chains":
                values = list(map(int, rest.split()))
                self._turns[-1].stretches.append(Stretch(Chains(*values[:3]), Chains(*values[3:]), []))
            case "side":
                state, call_ns, report = [*rest.split(" ", 2), ""][:3]
                if not _REPORT.fullmatch(report.strip()):
                    raise ValueError(report)
                self._turns.append(Turn(state, int(call_ns), report.strip(), []))
            case "round":
                self._group, self._turns = range(len(capture.plan.groups)).index(int(rest)), []
            case "end":
                self._end(int(rest))
            case "timer":
                name, *numbers = rest.split()
                hz, ticks, steps, *points = map(int, numbers)
                pairs = [(points[at], points[at + 1]) for at in (0, 2, 4)]
                capture.timer = Timer(name, hz, ticks / steps, pairs)
            case "cpu":
                capture.core = Core(*map(int, rest.split()))
            case "compiler":
                capture.compiler = rest
            case "system":
                capture.created, capture.machine, capture.kernel = rest.split(" ", 2)
            case "cpuinfo":
                capture.cpuinfo += f"{rest}\n"
            case "virtual":
                capture.virtual = True
            case "log":
                capture.log.append(rest)
            case _:
                raise ValueError(line)

    def _end(self, status: int) -> None:
        capture, turns = self.capture, self._turns
        states = [turn.state for turn in turns]
        if "crashed" in states:
            capture.crashed = self._group, states.index("crashed")
        if status == 0:
            whole = self._group >= 0 and len(turns) == len(capture.plan.groups[self._group].sides)
            sampled = all(
                turn.stretches and all(each.calls for each in turn.stretches)
                for turn in turns
                if turn.state == "ok"
            )
            if not (whole and sampled and capture.timer and capture.core):
                raise ValueError("a round lacks a part")
            capture.rounds.setdefault(self._group, []).append(turns)
        self._group, self._turns = -1, []
