"""A rare cost counts even if it falls in a call that only warms the caches."""

import pytest
from simulated.host import Body
from simulated.jobs import compare

CALL = 1_500_000
"""0.5 ms. If such calls get a warming call before each turn, those are nearly half of all calls."""


@pytest.fixture(autouse=True)
def warm_every_side(monkeypatch):
    monkeypatch.setattr("cyclebench.sampling.batch_size.COLD_PENALTY", 0.0)


@pytest.mark.parametrize("every", [16, 80, 101, 120])
def test_a_rare_cost_does_not_pass_a_gate_wherever_it_falls(every):
    """With this budget, the longest periods come only once."""
    old, new = Body(CALL), Body(CALL, every, every * CALL / 2)
    for seed in range(4):
        result, _ = compare(old, new, seed=seed, fail_above=0.02, budget=1)
        assert result.gate.outcome != "passed"


def test_a_rare_cost_is_counted_once():
    old, new = Body(CALL), Body(CALL, 16, 8 * CALL)
    assert compare(old, new)[0].comparisons[0].ratio.value == pytest.approx(1.5, abs=0.05)


def test_what_a_warming_call_pays_for_cold_caches_is_not_counted():
    result, _ = compare(Body(6000), Body(6000, cold_cycles=3_000_000))
    assert result.comparisons[0].ratio.value == pytest.approx(1, abs=0.002)
