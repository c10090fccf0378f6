"""Cycle counters that cannot be trusted, on a simulated host."""

import pytest
from helpers import codes, only
from simulated.host import MULTIPLY_CYCLES, Body, SimulatedHost
from simulated.jobs import compare, run

from cyclebench.analysis.raw_samples import Counts
from cyclebench.counters.planning import EventPlan
from cyclebench.sampling import passes


@pytest.fixture
def pmu(monkeypatch):
    """Gives the host a counter, which reads `seen(cycles)` for a batch that takes `cycles`."""

    def install(scope, seen):
        def with_cycles(taken):
            own = taken.readings
            own.cycles = Counts(
                *(
                    [
                        seen(each * MULTIPLY_CYCLES / chain)
                        for each, chain in zip(ticks, own.multiply_before, strict=True)
                    ]
                    for ticks in (own.ticks, own.overhead_ticks)
                )
            )
            return taken

        monkeypatch.setattr(passes, "with_cycles", with_cycles)
        monkeypatch.setattr(SimulatedHost, "plan_events", lambda *_: EventPlan([], {"cycles": scope}, {}, []))

    return install


@pytest.mark.parametrize("scope", ["user", "both"])
def test_a_counter_that_agrees_is_used(pmu, scope):
    pmu(scope, lambda cycles: cycles)
    benchmark, _ = run(Body(600))
    assert benchmark.cycles.source == "counted" and not codes(benchmark)


@pytest.mark.parametrize(
    ("scope", "share", "said"),
    [
        ("both", 0, "reads 0"),
        ("user", 0, "reads 0"),
        ("both", 0.1, "less than half"),
        ("user", 0.8, "kernel"),
    ],
)
def test_one_that_falls_short_gives_way_to_the_estimate(pmu, scope, share, said):
    pmu(scope, lambda cycles: share * cycles)
    benchmark, _ = run(Body(600))
    assert (benchmark.cycles.value, benchmark.cycles.source) == (pytest.approx(600, rel=0.01), "estimated")
    assert said in only(benchmark.notices).message


def test_a_rare_system_call_is_not_lost_on_a_counter_of_user_mode(pmu):
    in_kernel = 600_000
    pmu("user", lambda cycles: cycles % in_kernel)
    body = Body(600, every=500, extra_cycles=in_kernel)
    cycles = run(body)[0].cycles
    assert cycles.source == "estimated" and cycles.low <= body.mean_cycles <= cycles.high


def test_a_counter_that_reads_nothing_passes_no_gate(pmu):
    pmu("both", lambda cycles: 0)
    result, _ = compare(Body(600), Body(660), metric="cycles", fail_above=0.02)
    assert result.gate.outcome == "failed"
