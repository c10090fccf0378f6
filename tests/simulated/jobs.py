"""The product's jobs, on a simulated host."""

import contextlib
from dataclasses import replace

from simulated.host import Case, Command, Function, SimulatedHost
from simulated.noise import Noise

from cyclebench.analysis.gate import judge_gate
from cyclebench.analysis.raw_samples import Criteria
from cyclebench.api.keywords import new_request
from cyclebench.api.pipeline import carry_out
from cyclebench.api.profiles import add_profiles_to
from cyclebench.layouts.placement import Placement
from cyclebench.model import Result
from cyclebench.runners.process import ProcessRunner
from cyclebench.runners.runner import record_into
from cyclebench.sampling.plan import Settings, Task
from cyclebench.targets.kinds.named import Resolved
from cyclebench.targets.target import Habits, Target


def _request(verb, host, seed, options):
    targets = [
        Target(name, name, Command(name) if body.is_command else Function(name))
        for name, body in host.bodies.items()
    ]
    return new_request(verb, map(Resolved, targets), seed=seed, **options)


def run(body, noise=Noise(), seed=0, start_s=0.02, **options):  # noqa: B008
    """The benchmark, and the host."""
    with SimulatedHost({"body": body}, noise, seed, start_s).installed() as host:
        return run_on(host, seed, **options), host


def run_on(host, seed=0, **options):
    carry_out(result := Result(), _request("run", host, seed, options))
    return result.benchmarks[0]


def compare(old, new, noise=Noise(), seed=0, start_s=0.02, **options):  # noqa: B008
    """The result, and the host."""
    result = Result()
    with SimulatedHost({"old": old, "new": new}, noise, seed, start_s).installed() as host:
        carry_out(result, _request("compare", host, seed, options))
    return result, host


def gate_suite(
    pairs, noise, seed, start_s=0.02, limit=0.02, profile=False, collect_s=None, habits=None, on_finished=bool
):
    """Each pair of bodies is a benchmark at two revisions. With `collect_s` they are the tests of one suite."""
    bodies = {
        f"{side}{number}": body
        for number, pair in enumerate(pairs)
        for side, body in zip("ab", pair, strict=True)
    }

    def target(number, side):
        name = f"{side}{number}"
        return Target(
            f"bench{number}",
            name,
            Case(name, collect_s) if collect_s else Function(name),
            side=side,
            habits=habits[number] if habits else Habits(),
        )

    tasks = [Task([target(number, side) for side in "ab"], None) for number in range(len(pairs))]
    plans = [tasks] if collect_s else [[task] for task in tasks]
    result = Result()
    with (
        SimulatedHost(bodies, noise, seed, start_s).installed() as host,
        ProcessRunner(Settings([0], seed=seed, profile=profile)) as runner,
    ):
        findings = record_into(result, runner, plans, Criteria(limit=limit), lambda _: on_finished(host))
        add_profiles_to(findings, plans, runner, limit)
    result.gate = judge_gate(result, limit)
    return result, host


class Layouts:
    """A stage with no files."""

    is_serial = False

    def __init__(self, most):
        self.most = most

    def layout_for(self, number):
        return number % self.most

    def placed(self, layout, sides):
        return contextlib.nullcontext({side: Placement(layout) for side in sides})


def gate_layouts(old, new, noise, seed, most=400, bias=True):
    """The result of a 2% gate on two bodies that are relinked, unless `most` is 1."""
    bodies = {
        name: body if bias else replace(body, layout_bias=0) for name, body in (("old", old), ("new", new))
    }
    sides = [Target("bench", name, Function(name), side=name) for name in bodies]
    result = Result()
    with SimulatedHost(bodies, noise, seed).installed(), ProcessRunner(Settings([0], seed=seed)) as runner:
        task = Task(sides, None, stage=Layouts(most), is_relinked=most > 1)
        record_into(result, runner, [[task]], Criteria(limit=0.02))
    result.gate = judge_gate(result, 0.02)
    return result
