"""A seeded machine whose bodies have known costs. The real scheduler and analysis run on it, and no time passes."""

import contextlib
from dataclasses import dataclass
from unittest import mock

import numpy as np
from simulated.noise import Noise, effects_of, idle_loss_s

from cyclebench.analysis.raw_samples import COLUMNS
from cyclebench.counters.planning import EventPlan
from cyclebench.sampling.host import Failure, Machine, Remembered
from cyclebench.targets.bodies import Ended, Outcome, Provider
from cyclebench.worker.messages import (
    Inspect,
    Inspected,
    Load,
    Loaded,
    Profile,
    Profiled,
    Quit,
    Raised,
    Reported,
    Sample,
    Sampled,
    Unload,
)

HZ = 2e9
MULTIPLY_CYCLES, BATCH_CYCLES, LOOP_CYCLES = 3, 150, 20
PROBES_S, REQUEST_S = 15e-6, 1e-4


@dataclass(frozen=True)
class Body:
    cycles: float
    every: int = 0
    extra_cycles: float = 0
    """Each `every`th call costs this much more."""
    late: tuple[int, float] = (0, 0.0)
    """After so many calls, each costs this much more."""
    first_call_s: float = 0.0
    set_up_s: float = 0.0
    """Untimed, before each call."""
    cold_calls: int = 0
    """So many calls in each process cost three times as much."""
    cold_cycles: float = 0.0
    """The first call after another side's turn costs this much more."""
    growth: float = 0.0
    """The cycles that each call adds to the next."""
    load_s: float = 0.0
    """What it takes to import."""
    odd_workers: tuple[int, float] | None = None
    """One worker in so many costs this instead."""
    crowded: float = 1.0
    """How much slower it is while another replicate runs."""
    feels_sibling: bool = True
    """A dependent chain does not."""
    others_share: float = 0.0
    """The CPU time of its other threads, over its own."""
    uses_files: bool = False
    fails: bool = False
    is_command: bool = False
    times_itself: bool = False
    """A command that reports its time, and no CPU time."""
    alignments: tuple[float, ...] = (1.0,)
    """Its cost is multiplied by these in successive link layouts."""
    layout_bias: float = 0.0
    """The standard deviation of what else a link layout does to it."""
    functions: tuple[tuple[str, float], ...] = ()
    """The cycles in each, for a profile."""

    @classmethod
    def of(cls, functions):
        return cls(sum(functions.values()), functions=tuple(functions.items()))

    @property
    def mean_cycles(self):
        return self.cycles + (self.extra_cycles / self.every if self.every else 0)


class Function(Provider):
    name: str


class Case(Function):
    """A test of a suite. Its workers collect the suite once, and then load one test after another."""

    collect_s: float
    is_suite = True


class Command(Function):
    """Each call is a process of its own, with a bias of its own."""

    interpreted, launches, is_whole_process, form = False, True, True, "command"


class SimulatedHost:
    """`bodies` are by target name. `start_s` is what a replicate costs to start."""

    def __init__(self, bodies, noise=Noise(), seed=0, start_s=0.02, cpus=2, remembered=None):  # noqa: B008
        self.bodies, self.noise, self.start_s = bodies, noise, start_s
        self.random = np.random.default_rng(seed)
        numbers = list(range(cpus))
        self.machine = Machine(
            numbers, [[cpu] for cpu in numbers], [numbers], True, 1 << 34, "simulated", "Skylake"
        )
        self.remembered = remembered or Remembered()
        self.time_s = self.timed_s = 0.0
        self.started = self.most_at_once = self.sampling = 0
        self.alive, self.layout_biases = set(), {}

    @contextlib.contextmanager
    def installed(self):
        """Stand in for this machine, under every front end."""
        with mock.patch("cyclebench.runners.process.LocalHost", lambda cpus: self):
            yield self
        assert not self.alive

    def now_s(self):
        return self.time_s

    def timer(self):
        return HZ, self.noise.step_ticks

    def time_chains(self, turns, count):
        return [(HZ / 3e9, MULTIPLY_CYCLES * HZ / 3e9, 0, 0)] * count

    def recall(self):
        return self.remembered

    def remember(self, seen):
        self.remembered = Remembered(self.remembered.levels + seen.levels)

    def plan_events(self, names):
        return EventPlan([], {}, dict.fromkeys(names, "this machine has no PMU"), [])

    def why_not_fork(self):
        return None

    def start(self, sides, layout, in_caller=False, ahead=False, series=None):
        self.started += 1
        return SimulatedWorkers(self, sides)

    def wait(self, busy):
        self.most_at_once = max(self.most_at_once, len(busy))
        first = min(busy, key=lambda each: each.ready_s)
        self.time_s = max(self.time_s, first.ready_s)
        return first

    def close(self):
        pass


class SimulatedWorkers:
    in_caller, earlier_s = False, 0.0

    def __init__(self, host, sides):
        self.host, self.ready_s = host, host.time_s + host.start_s
        self.names, self.number = {side: target.name for side, target in sides.items()}, host.started
        self.placements = {side: target.placement for side, target in sides.items()}
        self.bodies, self.calls, self.cycles, self.stacks, self.commands = {}, {}, {}, {}, set()
        self.process = host.random.integers(1 << 30) if host.noise.zen3 else 0
        host.alive.add(self)

    def _biases(self, count):
        noise, random = self.host.noise, self.host.random
        odd = (random.random(count) < noise.odd_processes) * random.choice([-0.11, 0.11], count)
        return np.exp(random.normal(0, noise.process_bias, count) + odd)

    def _load(self, side, provider):
        name = provider.name if isinstance(provider, Function) else self.names[side]
        body = self.bodies[side] = self.host.bodies[name]
        first_s = body.first_call_s + body.cycles / 3e9
        self.ready_s, self.calls[side] = self.ready_s + body.load_s + body.set_up_s + first_s, 1
        if body.fails:
            return Failure(side, Raised("ValueError: oops"))
        if isinstance(provider, Command):
            self.commands.add(side)
            self.cycles[side] = body.cycles
            loaded = Loaded(1, 1, False, False, True, 0.0, first_s * HZ, 0, 1)
            loaded.runs_elsewhere, loaded.counted = True, "launches"
            return {side: loaded}
        is_odd_worker = body.odd_workers and self.number % body.odd_workers[0] == 2
        self.cycles[side] = body.odd_workers[1] if is_odd_worker else body.cycles * self._biases(1)[0]
        if placement := self.placements[side]:
            bias = self.host.layout_biases.setdefault((name, placement.layout), self.host.random.normal())
            self.cycles[side] *= body.alignments[placement.layout % len(body.alignments)] * np.exp(
                body.layout_bias * bias
            )
        return {side: Loaded(1, 1 << 32, False, False, bool(body.set_up_s), 0.005, first_s * HZ, 0, 1)}

    def close(self):
        self.host.alive.discard(self)

    def hold_all_but(self, side):
        pass

    def send(self, requests, timeout_s):
        self.ready_s = max(self.ready_s, self.host.time_s) + REQUEST_S
        side, request = next(iter(requests.items()))
        if isinstance(request, Sample):
            self.replies = self._sample(requests)
            if request.profile_period_ns:
                self._interrupt(request.profile_period_ns)
        elif isinstance(request, Profile):
            self.replies = {side: Profiled(self.stacks.pop(side), {}, {})}
        elif isinstance(request, Load):
            replies = [self._load(side, each.provider) for side, each in requests.items()]
            failure = next((each for each in replies if isinstance(each, Failure)), None)
            self.replies = failure or {side: loaded for each in replies for side, loaded in each.items()}
        elif isinstance(request, Inspect):
            self.ready_s += request.provider.collect_s
            self.replies = dict.fromkeys(requests, Inspected([]))
        elif isinstance(request, Unload | Quit):
            self.replies = {side: Ended()}
        else:
            self.replies = {side: Reported(Outcome(), 1 << 24, False, self.bodies[side].uses_files)}

    def receive(self):
        if isinstance(self.replies, Failure):
            raise self.replies
        return self.replies

    def _interrupt(self, period_ns):
        """Each function has a bias of its own in each process."""
        random = self.host.random
        for side, reply in self.replies.items():
            names, cycles = zip(*self.bodies[side].functions, strict=True)
            cycles = cycles * np.exp(random.normal(0, self.host.noise.process_bias, len(cycles)))
            cpu_ns = np.frombuffer(reply.rows).reshape(-1, len(COLUMNS))[:, 0].sum() / HZ * 1e9
            total = cpu_ns / period_ns * cycles.sum() / self.bodies[side].cycles
            counts = random.multinomial(round(total), cycles / cycles.sum())
            self.stacks[side] = {
                (((name, "lib.py", 1),), None, ()): int(count)
                for name, count in zip(names, counts, strict=True)
                if count
            }

    def _cycles(self, side, first, calls):
        """Of the calls that follow the `first` that it has made."""
        body, slow_calls = self.bodies[side], self.host.noise.slow_start_s * 1e9 / self.cycles[side]
        cycles = self.cycles[side] * (calls + 2 * np.clip(slow_calls + body.cold_calls - first, 0, calls))
        cycles = cycles + body.late[1] * np.clip(first + calls - body.late[0], 0, calls)
        cycles = cycles + body.growth * calls * (first + calls / 2)
        if body.every:
            cycles = cycles + body.extra_cycles * ((first + calls) // body.every - first // body.every)
        return cycles * (body.crowded if len(self.host.alive) > 1 else 1)

    def _sample(self, requests):
        """As csrc/sampling/sampler.c does it."""
        host, random, any_request = self.host, self.host.random, next(iter(requests.values()))
        per_turn, sides = any_request.samples_per_turn, any_request.round_length
        for side, request in requests.items():
            set_up_s = self.bodies[side].set_up_s * request.loops
            batch_s = self._cycles(side, self.calls[side], request.loops) / 3e9 + set_up_s
            batches = -(-request.warm_up_ticks // (batch_s * HZ))
            self.ready_s += self._cycles(side, self.calls[side], int(batches) * request.loops) / 3e9
            self.ready_s += batches * set_up_s
            self.calls[side] += int(batches) * request.loops
        owners = np.repeat(np.frombuffer(any_request.schedule, np.uint8)[sides:], per_turn)
        switched = np.diff(owners, prepend=any_request.schedule[sides - 1]) != 0
        switched[0] = True
        (cycles, warming, warming_batches, set_up), ends = np.zeros((4, len(owners))), {}
        for side, request in requests.items():
            own = owners == side
            rewarm = (
                switched[own]
                * (request.rewarm_loops > 0)
                * (request.rewarm_loops + (random.random(own.sum()) < 1 / 8))
            )
            ends[side] = self.calls[side] + np.cumsum(rewarm + request.loops)
            cycles[own] = (
                self._cycles(side, ends[side] - request.loops, request.loops)
                + LOOP_CYCLES * request.loops
                + BATCH_CYCLES
            )
            if side in self.commands:
                cycles[own] *= self._biases(own.sum())
            first = ends[side] - request.loops - rewarm
            warming[own] = self._cycles(side, first, rewarm) + LOOP_CYCLES * rewarm
            cold = switched[own] * (sides > 1) * self.bodies[side].cold_cycles
            warming[own] += cold * (rewarm > 0)
            cycles[own] += cold * (rewarm == 0)
            warming_batches[own] = rewarm / request.loops
            set_up[own] = (rewarm + request.loops) * self.bodies[side].set_up_s * 3e9
        effects = effects_of(host.noise, random, self.ready_s, cycles, self.process)
        for side in requests:
            if not self.bodies[side].feels_sibling:
                effects.slowdown[owners == side] = 1
        on_cpu_s = cycles * effects.slowdown / effects.ghz / 1e9
        warming_s, set_up_s = (each * effects.slowdown / effects.ghz / 1e9 for each in (warming, set_up))
        between_s = warming_s + set_up_s + PROBES_S / per_turn + any_request.spin_ticks / HZ
        elapsed_s = np.cumsum(on_cpu_s + effects.lost_s + between_s)
        rounds = (
            np.searchsorted(elapsed_s[sides * per_turn - 1 :: sides * per_turn], any_request.limit_ticks / HZ)
            + 1
        )
        taken = np.arange(len(owners)) < rounds * sides * per_turn
        self.ready_s += elapsed_s[taken][-1]
        host.timed_s += on_cpu_s[taken].sum()
        replies = {}
        for side, request in requests.items():
            own = np.flatnonzero(taken & (owners == side))[: request.max_samples]
            self.calls[side] = int(ends[side][len(own) - 1])
            replies[side] = Sampled(
                request.cpu,
                int(self.bodies[side].others_share * on_cpu_s[own].sum() * 1e9),
                False,
                False,
                self._rows(
                    request,
                    on_cpu_s[own],
                    [each[own] for each in effects],
                    (warming_batches[own], warming_s[own]),
                    side,
                ),
            )
        return replies

    def _rows(self, request, on_cpu_s, effects, warming, side):
        warming_batches, warming_s = warming
        ghz, _, canary_before, canary_after, lost_s = effects
        noise, random, ticks_per_cycle = self.host.noise, self.host.random, HZ / ghz / 1e9

        def read(ticks):
            return (
                (ticks + noise.step_ticks * random.random(len(ticks))) // noise.step_ticks * noise.step_ticks
            )

        overhead_ticks = (LOOP_CYCLES * request.loops + BATCH_CYCLES) * ticks_per_cycle
        alone, spin_s = request.samples_per_turn == 1, np.full(len(ghz), request.spin_ticks / HZ)
        columns = {
            "ticks": read((on_cpu_s + lost_s) * HZ),
            "overhead_ticks": read(overhead_ticks),
            "cpu_ns": on_cpu_s * 1e9 + 300 if alone else -1,
            "overhead_cpu_ns": overhead_ticks / HZ * 1e9 + 300 if alone else -1,
            "waited_ns": lost_s * 1e9,
            "spin_ticks": spin_s * HZ,
            "interrupted_ticks": idle_loss_s(noise, random, spin_s, self.process) * HZ,
            "multiply_before": MULTIPLY_CYCLES * ticks_per_cycle,
            "multiply_after": MULTIPLY_CYCLES * ticks_per_cycle,
            "canary_before": canary_before * ticks_per_cycle,
            "canary_after": canary_after * ticks_per_cycle,
            "cycle_ticks": ticks_per_cycle,
            "warming_batches": warming_batches,
            "warming_ticks": warming_s * HZ,
            "warming_cpu_ticks": warming_s * HZ,
        }
        if self.bodies[side].others_share:
            columns["process_ns"] = on_cpu_s * 1e9 * (1 + self.bodies[side].others_share)
        if side in self.commands:
            columns |= {"process_ns": on_cpu_s * 1e9, "slept": 1, "peak_bytes": 1 << 20}
        if self.bodies[side].times_itself:
            whole_s = on_cpu_s + lost_s
            columns |= {
                "process_ns": -1,
                "cpu_ns": whole_s * 1e9 + 300,
                "waited_ns": whole_s * 1e9 * lost_s / on_cpu_s,
            }
        table = np.zeros((len(ghz), len(COLUMNS)))
        for name, values in columns.items():
            table[:, COLUMNS.index(name)] = values
        return table.tobytes()
