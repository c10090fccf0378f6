"""The typical ratio of launches, of which each replicate has a few."""

import math
import random
import statistics

import pytest

from cyclebench.analysis.pairs import pair_of
from cyclebench.analysis.ratios import typical_log_ratio

CHANGE = math.log(1.02)


def replicates(seed, count, keeps_logs=True):
    """A sibling slows one launch in five by up to a third."""
    draw = random.Random(seed)

    def launches(cost):
        return [
            cost * draw.gauss(1, 0.01) * (1 + (draw.random() < 0.2) * draw.random() / 3) for _ in range(4)
        ]

    return [pair_of(launches(1), launches(1.02), keeps_logs) for _ in range(count)]


@pytest.mark.parametrize("count", [6, 20])
@pytest.mark.parametrize("alpha", [0.05, 0.002])
def test_its_interval_holds_the_change(count, alpha):
    estimates = [typical_log_ratio(replicates(seed, count)) for seed in range(1000)]
    assert sum(abs(each.value - CHANGE) > each.half_width(alpha) for each in estimates) <= alpha * 1000


def test_it_is_steadier_than_each_replicates_own_midmean():
    pooled, apart = (
        statistics.stdev(typical_log_ratio(replicates(seed, 9, keeps_logs)).value for seed in range(300))
        for keeps_logs in (True, False)
    )
    assert pooled < apart
