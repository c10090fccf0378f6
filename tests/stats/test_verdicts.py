import random
from collections import Counter

import pytest
import scipy.stats

from cyclebench.analysis.verdicts import verdict_of
from cyclebench.model import Figure
from cyclebench.sampling.worker_group import balanced_schedule
from cyclebench.stats import means
from cyclebench.stats.looks import EARLY, EVENLY, share_at


@pytest.mark.parametrize("alpha", [0.3, 0.05, 1e-3, 1e-7])
def test_critical_values_are_scipys(alpha):
    for freedom in (1, 2, 3, 4, 5, 10, 11, 399):
        assert means.critical_value(alpha, freedom) == pytest.approx(
            scipy.stats.t.isf(alpha / 2, freedom), rel=1e-6
        )
    assert means.critical_value(alpha) == pytest.approx(scipy.stats.norm.isf(alpha / 2))


def test_equal_weights_give_students_interval():
    values = [1.0, 1.5, 0.7, 2.2, 1.1]
    low, high = scipy.stats.ttest_1samp(values, 0).confidence_interval()
    assert means.half_width(values, [3] * 5, 0, 0.05) == pytest.approx((high - low) / 2)


def test_the_variance_between_replicates_is_told_from_that_within():
    source, counts = random.Random(0), [10, 100] * 2000
    values = [source.gauss(0, 0.5) + source.gauss(0, 3 / count**0.5) for count in counts]
    assert means.split_variance(values, counts, 9).between == pytest.approx(0.25, rel=0.1)


@pytest.mark.parametrize("spending", [EVENLY, EARLY])
def test_the_looks_never_spend_more_than_the_error_rate(spending):
    for last in range(100):
        early = sum(share_at(before, False, spending) for before in range(last))
        assert early + share_at(last, True, spending) == pytest.approx(1) and early < 0.84


@pytest.mark.parametrize(
    ("low", "value", "high", "verdict"),
    [
        (1.001, 1.003, 1.01, "slower"),
        (0.99, 0.997, 0.999, "faster"),
        (1.001, 1.002, 1.0024, "same"),
        (1.001, 1.002, 1.003, "unresolved"),
        (0.999, 1.02, 1.03, "unresolved"),
        (None, 2.0, None, "unresolved"),
    ],
)
def test_the_four_verdicts(low, value, high, verdict):
    assert verdict_of(Figure(value, low, high, "paired"), 1, 0.0025) == verdict


@pytest.mark.parametrize("sides", [2, 3, 5])
def test_each_side_takes_each_place_equally_often(sides):
    schedule = balanced_schedule(list(range(sides)), 60, random.Random(0))
    assert set(Counter((at % sides, side) for at, side in enumerate(schedule)).values()) == {60 // sides}
