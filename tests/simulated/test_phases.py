"""The pilot, what contradicts it, and what is kept of a replicate, on a simulated host."""

import tracemalloc

import pytest
from simulated.host import Body
from simulated.jobs import compare, gate_suite, run
from simulated.noise import Noise

from cyclebench.sampling.measurement import Measurement
from cyclebench.sampling.stopping.precision import Precision
from cyclebench.sampling.stopping.verdicts import Verdicts

LOOP = Body(570_000)


@pytest.fixture
def pilots(monkeypatch):
    """Every pilot that a task adopts."""
    adopted, begin = [], Measurement.begin

    def noting(self, pilot):
        adopted.append(pilot)
        begin(self, pilot)

    monkeypatch.setattr(Measurement, "begin", noting)
    return adopted


def test_a_steady_body_is_piloted_once(pilots):
    run(LOOP)
    compare(LOOP, LOOP)
    assert len(pilots) == 2


def test_a_body_that_gets_far_cheaper_after_its_pilot_is_piloted_again(pilots):
    benchmark, _ = run(Body(60_000, late=(150, -59_400)))
    assert [each.sizes.loops[0] > 100 for each in pilots] == [False, True]
    assert benchmark.cycles.value == pytest.approx(600, rel=0.01)


@pytest.mark.parametrize("goal", [Precision, Verdicts])
def test_asking_a_goal_changes_nothing(monkeypatch, goal):
    def figures():
        noise = Noise(jitter=0.05, process_bias=0.01)
        found, host = run(LOOP, noise) if goal is Precision else compare(LOOP, LOOP, noise, fail_above=0.02)
        return (found.cycles if goal is Precision else found.comparisons), host.time_s

    def asked_twice(question):
        return lambda *arguments: (question(*arguments), question(*arguments))[1]

    once = figures()
    for name in ("effort", "look", "may_go_on"):
        monkeypatch.setattr(goal, name, asked_twice(getattr(goal, name)))
    assert figures() == once


def test_a_replicate_leaves_a_few_kilobytes_however_long_it_sampled(monkeypatch):
    """Its raw samples would be megabytes."""
    held, record = [], Measurement.record

    def noting(self, look):
        held.append(tracemalloc.get_traced_memory()[0])
        record(self, look)

    monkeypatch.setattr(Measurement, "record", noting)
    gate_suite([(LOOP, LOOP)], Noise(), 0)  # The first use imports modules.
    held.clear()
    tracemalloc.start()
    try:
        result, host = gate_suite([(LOOP, LOOP)], Noise(), 0)
    finally:
        tracemalloc.stop()
    sides = 2 * len(result.comparisons[0].ratios)
    assert host.timed_s > 2 and held[-1] / sides < 20_000
