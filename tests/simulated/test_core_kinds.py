"""A hypervisor that moves workers between performance and efficiency cores, on a simulated host."""

import numpy as np
import pytest
from helpers import codes
from simulated.host import MULTIPLY_CYCLES, Body, SimulatedWorkers
from simulated.jobs import run

from cyclebench.analysis.raw_samples import COLUMNS

BODY, SLOWER, SLOW_MULTIPLY_CYCLES = Body(60_000), 1.5, 5


@pytest.fixture
def distort(monkeypatch):
    """Scales some columns, in the samples that `where` picks from their places between 0 and 1."""

    def install(where, **factors):
        usual = SimulatedWorkers._rows

        def rows(*arguments):
            table = np.frombuffer(usual(*arguments)).reshape(-1, len(COLUMNS)).copy()
            for name, factor in factors.items():
                table[where(np.linspace(0, 1, len(table))), COLUMNS.index(name)] *= factor
            return table.tobytes()

        monkeypatch.setattr(SimulatedWorkers, "_rows", rows)

    return install


@pytest.mark.parametrize(("share", "expected"), [(0.6, 1), (1.1, SLOWER)])
@pytest.mark.slow
def test_samples_from_another_kind_of_core(distort, share, expected):
    multiply = SLOW_MULTIPLY_CYCLES / MULTIPLY_CYCLES
    distort(
        lambda at: 1 - at < share,
        ticks=SLOWER,
        cpu_ns=SLOWER,
        multiply_before=multiply,
        multiply_after=multiply,
    )
    benchmark, _ = run(BODY)
    assert benchmark.cycles.value == pytest.approx(expected * BODY.cycles, rel=0.005)
    assert "other-core" in codes(benchmark) and benchmark.cycles.low <= BODY.cycles * 1.001


def test_a_sibling_that_slows_the_additions_is_no_other_core(distort):
    distort(lambda at: at > 0.3, cycle_ticks=1.5)
    benchmark, _ = run(BODY)
    assert benchmark.cycles.value == pytest.approx(BODY.cycles, rel=0.005) and not codes(benchmark)
