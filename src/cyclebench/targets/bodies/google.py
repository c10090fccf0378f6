"""Loads one benchmark of a Google Benchmark program. A sample is a short launch, as the program itself timed it."""

from __future__ import annotations

import json
import os
import subprocess

from cyclebench.errors import BenchmarkError, UsageError
from cyclebench.targets.bodies import Body, Context, Found, Outcome, Provider
from cyclebench.targets.bodies.launcher import Launcher, LaunchingBody, check_program, find_program, launched

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

LAUNCH_S = 0.01
NS = {"ns": 1, "us": 1e3, "ms": 1e6, "s": 1e9}


class Skipped(BenchmarkError):
    """With the program's reason."""


class GoogleBenchmark(Provider):
    words: Sequence[str]
    folder: str
    """For the program's results. It outlives the workers, which are killed."""
    name: str | None = None
    """Inspecting it lists the program's benchmarks, or tries out the one that it names."""
    iterations: int = 0
    """As in `Found`."""

    interpreted, launches, is_whole_process, form = False, True, True, "command"

    def load(self, context: Context) -> Body:
        return GoogleBody(self, context)

    def inspect(self) -> list[Found]:
        check_program(self.words[0])
        if self.name is None:
            return self._listed()
        body = GoogleBody(self, Context(None, 0, 0, False))
        try:
            run = body.try_out()
            return [Found(self.name, "none", [], iterations=max(run["iterations"] // run["threads"], 1))]
        except Skipped as skipped:
            return [Found(self.name, "none", [], skipped=skipped.cause)]
        finally:
            body.close()

    def _listed(self) -> list[Found]:
        """`iterations` is 1, or -1 if the library is older than 1.8 and so takes no count."""
        usage = self._output("--help").stdout
        if "--benchmark_list_tests" not in usage:
            raise UsageError(f"{self.words[0]} is no Google Benchmark program", "for another, use --command")
        listed = self._output("--benchmark_list_tests=true")
        if listed.returncode:
            raise UsageError(
                f"{self.words[0]} cannot list its benchmarks ({listed.stderr.strip()[-200:]})", "run it alone"
            )
        return [
            Found(name, "none", [], iterations=1 if ">x" in usage else -1)
            for name in listed.stdout.splitlines()
            if name
        ]

    def _output(self, flag: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [*self.words, flag], stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
        )


def _exactly(name: str) -> str:
    """As a POSIX extended expression, in which a backslash may not come before just any character."""
    return (
        "^" + "".join(f"\\{c}" if c in "^\\" else f"[{c}]" if c in ".[{}()*+?$|" else c for c in name) + "$"
    )


class GoogleBody(LaunchingBody):
    counted = "nothing"

    def __init__(self, benchmark: GoogleBenchmark, context: Context) -> None:
        self._benchmark, self._name = benchmark, benchmark.name or ""
        self._file = os.path.join(benchmark.folder, f"{os.getpid()}.json")
        self.calls_per_loop = max(abs(benchmark.iterations), 1)
        flags = {
            "filter": _exactly(self._name),
            "min_time": f"{benchmark.iterations}x" if benchmark.iterations > 0 else LAUNCH_S,
            "repetitions": 1,
            "out": self._file,
            "out_format": "json",
        }
        words = [*benchmark.words, *(f"--benchmark_{flag}={value}" for flag, value in flags.items())]
        super().__init__(Launcher(words, "the program"), context)

    def try_out(self) -> dict[str, Any]:
        self._prepare(1)
        self._launch()
        return self._runs()[0]

    def _runs(self) -> list[dict[str, Any]]:
        try:
            with open(self._file, errors="replace") as file:
                entries = json.load(file, strict=False)["benchmarks"]
            os.unlink(self._file)
        except (OSError, ValueError, KeyError):
            raise Skipped("the program listed it, and reported no run of it") from None
        own = [each for each in entries if each.get("run_name") == self._name]
        runs = [each for each in own if each["run_type"] == "iteration"]
        runs = runs or [each for each in own if each.get("aggregate_name") == "mean"]
        for each in runs:
            if each.get("error_occurred") or each.get("skipped"):
                raise Skipped(each.get("error_message") or each.get("skip_message") or "it gave no reason")
        if len({each.get("family_index") for each in runs}) != 1:
            raise BenchmarkError(
                "the program has no benchmark of that name, or several", "give each a name of its own"
            )
        return runs

    def _sample(self) -> bytes:
        launch, runs = self._launch(), self._runs()
        real_ns, cpu_ns = (
            sum(each[key] * NS[each["time_unit"]] for each in runs) / len(runs) * self.calls_per_loop
            for key in ("real_time", "cpu_time")
        )
        ticks, parts = real_ns * self._context.hz / 1e9, self._name.split("/")
        if "manual_time" in parts:
            return launched(ticks, real_ns, 0, -1, 0, 0)
        # It adds up only the threads that it started itself, unless it was told otherwise.
        is_whole = (
            runs[0]["threads"] > 1 or "process_time" in parts or launch.first_thread_ns > 0.9 * launch.cpu_ns
        )
        # Much of the launch's wait for a CPU may lie outside the loop. The loop slept no longer than the launch did.
        asleep_ns = max(launch.elapsed_ns - launch.first_thread_ns - launch.waited_ns, 0)
        return launched(ticks, cpu_ns, max(real_ns - cpu_ns - asleep_ns, 0), cpu_ns if is_whole else -1, 0, 0)

    def outcome(self) -> Outcome:
        return Outcome(programs=list(filter(None, [find_program(self._benchmark.words[0])])))
