"""Profiles and causes of functions whose costs are known, through the real scheduler and analysis."""

import pytest
from simulated import jobs
from simulated.host import Body
from simulated.noise import Noise

from cyclebench.analysis.profiles import add_profile, weigh_sleep
from cyclebench.analysis.raw_samples import Frame, Readings, Stack
from cyclebench.errors import MachineError
from cyclebench.model import Benchmark, Figure, Samples
from cyclebench.sampling.scheduler import Scheduler

NOISE = Noise(process_bias=0.01)
COSTS = {"big": 1_200_000, "loop": 600_000, "leaf": 150_000, **{f"other{at}": 35_000 for at in range(30)}}
TOTAL = sum(COSTS.values())


def comparison(new, seed):
    return jobs.compare(Body.of(COSTS), Body.of(new), NOISE, seed, profile=True)[0].comparisons[0]


@pytest.mark.slow
def test_identical_code_has_no_cause():
    assert sum(bool(comparison(COSTS, seed).causes) for seed in range(40)) <= 1


@pytest.mark.parametrize("function", ["leaf", "loop", "added"])
def test_a_regression_is_blamed_on_its_function_and_not_on_the_shares_that_it_shrinks(function):
    for seed in range(5):
        result, _ = jobs.compare(
            Body.of(COSTS),
            Body.of({**COSTS, function: COSTS.get(function, 0) + TOTAL / 20}),
            NOISE,
            seed,
            profile=True,
        )
        (found,), truth_ns = result.comparisons, result.benchmarks[0].ns.value / 20
        (cause,) = found.causes
        assert (cause.function, cause.file, cause.verdict) == (function, "lib.py", "slower")
        assert cause.difference.low < truth_ns < cause.difference.high
        assert cause.difference.value + found.unexplained.value == pytest.approx(found.difference.value)


def test_a_removed_function_and_a_cost_that_moves():
    new = {**COSTS, "loop": COSTS["loop"] + 0.8 * COSTS["leaf"]}
    del new["leaf"]
    assert [(each.function, each.verdict) for each in comparison(new, 0).causes] == [
        ("leaf", "faster"),
        ("loop", "slower"),
    ]


def test_self_times_hold_the_truth_and_add_up():
    held = []
    for seed in range(20):
        benchmark, _ = jobs.run(Body.of(COSTS), NOISE, seed, profile=True)
        assert [each.function for each in benchmark.profile[:3]] == ["big", "loop", "leaf"]
        assert sum(each.self_ns.value for each in benchmark.profile) == pytest.approx(
            benchmark.ns.value, rel=1e-3
        )
        per_cycle = benchmark.ns.value / TOTAL
        held += [
            each.self_ns.low < COSTS[each.function] * per_cycle < each.self_ns.high
            for each in benchmark.profile
        ]
    assert sum(held) >= 0.93 * len(held)


def test_a_profile_changes_no_figure():
    plain, profiled = (
        jobs.compare(Body.of(COSTS), Body.of(COSTS), NOISE, profile=each)[0] for each in (False, True)
    )
    assert plain.comparisons[0].ratio == profiled.comparisons[0].ratio
    assert [each.samples for each in plain.benchmarks] == [each.samples for each in profiled.benchmarks]


def test_a_profile_whose_workers_cannot_start_leaves_the_verdict(monkeypatch):
    def refuse(*_):
        raise MachineError("cannot start a worker")

    monkeypatch.setattr(Scheduler, "profile", refuse)
    found = comparison({**COSTS, "added": TOTAL}, 0)
    assert (found.verdict, found.causes) == ("slower", [])
    assert [each.code for each in found.notices] == ["no-profile"]


def test_a_failed_gate_profiles_only_what_tripped_it():
    pairs = [
        (Body.of(COSTS), Body.of({**COSTS, "leaf": COSTS["leaf"] + extra})) for extra in (0, TOTAL / 10, 0)
    ]
    result, _ = jobs.gate_suite(pairs, NOISE, 0, profile=True)
    assert [each.id for each in result.benchmarks if each.profile] == ["bench1"] * 2
    assert [[cause.function for cause in each.causes] for each in result.comparisons] == [[], ["leaf"], []]


@pytest.mark.parametrize(("seen", "timed_share"), [(2000, 0.6), (1200, 2 / 3)], ids=["idle", "loaded"])
def test_interruptions_take_nothing_from_a_sleep(seen, timed_share):
    benchmark = Benchmark(id="it", name="it", ns=Figure(3e6, 3e6, 3e6, "timer"), samples=[Samples(calls=1)])
    # 1 ms of work gets the samples of 2 ms.
    stacks = [Stack((Frame("work"),), 2000), Stack((Frame("sleep"),), seen, asleep=seen)]
    replicates = [Readings(calls=100, stacks=stacks, period_ns=100_000)] * 3
    add_profile(benchmark, *weigh_sleep([(benchmark, timed_share, replicates)]))
    assert {each.function: each.self_ns.value for each in benchmark.profile} == pytest.approx(
        {"sleep": 2e6, "work": 1e6}
    )
