"""Loads one benchmark of a program that times itself. A sample is a short launch, as the program timed it.

Each framework has a file beside this one, which says how to list its benchmarks, launch one and read its figure.
"""

from __future__ import annotations

import math
import os

from cyclebench import tuning
from cyclebench.errors import BenchmarkError
from cyclebench.plain_data import PlainData
from cyclebench.targets.bodies import Body, Context, Found, Outcome, Provider
from cyclebench.targets.bodies.launcher import Launch, Launcher, LaunchingBody, end_of, find_program, launched
from cyclebench.targets.bodies.pacing import Pace, Trial, counted_pace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

# A profiled launch is lengthened to last this long, but by no more than this factor.
PROFILED_NS, MAX_PROFILED_FACTOR = 100e6, 10


class Skipped(BenchmarkError):
    """The program skipped the benchmark. The cause is the reason that it gave."""


class NotABenchmark(BenchmarkError):
    """The program has no benchmark of a name that was in its listing, as when that line was a banner."""


class Timing(PlainData):
    """What a program said of one iteration, in one launch."""

    real_ns: float
    cpu_ns: float | None = None
    waited_ns: float = 0.0
    """The part of `real_ns` that other processes took."""
    is_all_cpu: bool = False
    """Whether `cpu_ns` is that of every thread that worked."""
    counts: Mapping[str, float] = {}
    """By the names of their events."""
    megabytes_per_s: float | None = None


class Ran(PlainData):
    launch: Launch
    stdout: str
    stderr: str
    """Only its end."""

    @property
    def status(self) -> int:
        return os.waitstatus_to_exitcode(self.launch.status)


class TimedProgram(Provider):
    """Inspecting it lists the program's benchmarks. Once it names one, that finds its pace instead."""

    words: Sequence[str]
    folder: str
    """For the program's results. It outlives the workers, which are killed."""
    name: str | None = None
    directory: str = ""
    """Where it runs, if not in the current folder."""
    variables: Mapping[str, str | None] = {}
    """None removes one."""
    paces: Mapping[int | None, Pace] = {}
    """By size."""
    size: int | None = None
    """The one to find the pace for."""

    interpreted, launches, is_whole_process, form = False, True, True, "command"

    @property
    def programs(self) -> Sequence[str]:
        return list(filter(None, map(find_program, self.words[:1])))

    def body(self, context: Context) -> TimedBody:
        raise NotImplementedError

    def load(self, context: Context) -> Body:
        body = self.body(context)
        # A size has no pace if it failed, and it now fails again with the reason.
        body.use_pace(self.paces.get(context.size) or body.find_pace())
        return body

    def inspect(self) -> list[Found]:
        body = self.body(Context(self.size, 0, 0, False))
        try:
            if self.name is None:
                return [Found(name, "none", []) for name in body.names()]
            return [Found(self.name, "none", [], pace=body.find_pace())]
        except Skipped as skipped:
            return [Found(self.name or "", "none", [], skipped=skipped.cause)]
        except NotABenchmark:
            return []
        finally:
            body.close()


def _delay_of(launch: Launch) -> float:
    """What other processes added to a launch, as a share of the rest. A wait behind its own threads does not count."""
    waited_ns = max(min(launch.waited_ns, launch.elapsed_ns - launch.cpu_ns) - tuning.LAUNCH_NS, 0)
    return waited_ns / max(launch.elapsed_ns - waited_ns, 1)


class TimedBody(LaunchingBody):
    counted = "nothing"

    def __init__(self, program: TimedProgram, context: Context) -> None:
        self._program, self._name, self._pace = program, program.name or "", Pace()
        self._launchers: dict[object, Launcher] = {}
        self._timings: list[Timing] = []
        super().__init__(context)
        self.runners["first"] = (lambda inputs: self._first()), self._prepare

    def names(self) -> list[str]:
        """Lists the names of the program's benchmarks."""
        raise NotImplementedError

    def time(self, pace: Pace) -> Timing:
        """Launch the benchmark once, and read its figure."""
        raise NotImplementedError

    def find_pace(self) -> Pace:
        return counted_pace(self.trial)

    def trial(self, count: int) -> Trial:
        timing = self.time(Pace(count))
        return Trial(timing.real_ns * count, self.latest.launch.elapsed_ns)

    def once(self) -> float:
        """Launch as little of the benchmark as shows that it runs. Returns the nanoseconds that it timed."""
        return self.time(Pace(1, seconds=self._pace.seconds)).real_ns

    def use_pace(self, pace: Pace) -> None:
        self._pace, self.calls_per_loop = pace, pace.iterations

    def run(self, arguments: Sequence[str], may_fail: bool = False, **variables: str) -> Ran:
        """Launch the program with these further arguments. With `may_fail`, it may even be killed."""
        if (key := (*arguments, *variables.items())) not in self._launchers:
            self._launchers[key] = self._new_launcher(arguments, {**self._program.variables, **variables})
        launcher = self._launchers[key]
        launcher.prepare()
        launcher.output = output = bytearray()
        launch = self._launch(launcher)
        stdout, stderr = (each.decode(errors="surrogateescape") for each in (output, launcher.errors))
        self.latest = Ran(launch, stdout, stderr)
        if not may_fail:
            launcher.check(launch)
        return self.latest

    def _new_launcher(self, arguments: Sequence[str], variables: Mapping[str, str | None]) -> Launcher:
        words = [*self._program.words, *arguments]
        return Launcher(words, "the program", variables=variables, directory=self._program.directory)

    def failure(self, cause: str, remedy: str = "") -> BenchmarkError:
        """An error that holds the end of the latest launch's output."""
        return BenchmarkError(cause, remedy, end_of(self.latest.stdout, self.latest.stderr))

    def _first(self) -> bytes:
        """Each launch warms itself up, so a whole one would be wasted here."""
        return launched(self.once() * self._context.hz / 1e9, 0, 0, -1, 0, 0)

    def _sample(self) -> bytes:
        timing = self._profiled_timing() if self.profile else self.time(self._pace)
        self._timings.append(timing)
        real_ns, calls = timing.real_ns * self.calls_per_loop, self.calls_per_loop
        ticks = real_ns * self._context.hz / 1e9
        if timing.cpu_ns is None:
            return launched(ticks, real_ns, real_ns * _delay_of(self.latest.launch), -1, 0, 0)
        cpu_ns = timing.cpu_ns * calls
        return launched(ticks, cpu_ns, timing.waited_ns * calls, cpu_ns if timing.is_all_cpu else -1, 0, 0)

    def _profiled_timing(self) -> Timing:
        """Subtracts a short launch's profile from a long one's, which leaves out start-up and fixtures."""
        assert self.profile
        usual_ns = max(self._pace.iterations * self._pace.iteration_ns, 1)
        self.time(self._pace.stretched(min(max(math.ceil(PROFILED_NS / usual_ns), 2), MAX_PROFILED_FACTOR)))
        self.profile.weight = -1
        timing = self.time(self._pace)
        self.profile.weight = 1
        return timing

    def outcome(self) -> Outcome:
        rates = sorted(each.megabytes_per_s for each in self._timings if each.megabytes_per_s)
        names = self._timings[-1].counts if self._timings else ()
        return Outcome(
            tally=("MB/s", rates[len(rates) // 2]) if rates else None,
            programs=self._program.programs,
            counts={name: [each.counts[name] for each in self._timings] for name in names},
        )

    def close(self) -> None:
        while self._launchers:
            self._launchers.popitem()[1].close()
