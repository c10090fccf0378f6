import math
import random

import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

from cyclebench.stats.intervals import figure_of, median_interval, quantile_interval
from cyclebench.stats.location import median, midmean, quantile
from cyclebench.stats.percentiles import stepped_median

samples = st.lists(st.floats(-1e9, 1e9), min_size=1, max_size=40)


@pytest.mark.parametrize("count", [6, 7, 12, 25, 100, 1000])
@pytest.mark.parametrize("alpha", [0.05, 0.0005])
@pytest.mark.parametrize("share", [0.5, 0.9])
def test_order_statistics_agree_with_scipy(count, alpha, share):
    values = sorted(random.Random(count).sample(range(10**6), count))
    theirs = scipy.stats.quantile_test(values, p=share).confidence_interval(1 - alpha)
    expected = None if math.isnan(theirs.low) or math.isnan(theirs.high) else (theirs.low, theirs.high)
    assert quantile_interval(values, share, alpha) == expected


def test_six_replicates_give_an_interval():
    assert median_interval(range(5)) is None
    assert median_interval(range(6)) == (0, 5)


@pytest.mark.parametrize("count", [3, 4, 5, 6, 10, 24])
def test_a_figure_covers_the_truth_95_times_in_100(count):
    source = random.Random(count)
    figures = (figure_of([source.gauss(100, 3) for _ in range(count)], "timer") for _ in range(2000))
    assert sum(each.low <= 100 <= each.high for each in figures) >= 0.935 * 2000


@pytest.mark.parametrize("values", [[5.0], [5.0, 6.0]])
def test_too_few_replicates_give_no_interval(values):
    figure = figure_of(values, "timer")
    assert (figure.value, figure.low, figure.high) == (median(values), None, None)


@given(samples)
def test_a_figure_lies_within_its_interval(values):
    figure = figure_of(values, "timer")
    assert figure.low is None or figure.low - 1e-6 <= figure.value <= figure.high + 1e-6


@given(samples, st.floats(0, 1))
def test_quantiles_agree_with_scipy(values, share):
    assert quantile(sorted(values), share) == pytest.approx(
        scipy.stats.scoreatpercentile(values, 100 * share), abs=1e-3
    )


def test_the_midmean_ignores_outliers():
    values = [*range(12), 1e9, 1e9, 1e9, -1e9]
    assert midmean(values) == scipy.stats.trim_mean(values, 0.25)


@pytest.mark.parametrize("true", [103.0, 110.0, 122.0])
def test_a_stepped_median_resolves_less_than_a_timer_step(true):
    source = random.Random(1)
    readings = [25 * math.floor((true + source.uniform(0, 25)) / 25) for _ in range(4000)]
    assert stepped_median(readings, 25) == pytest.approx(true, abs=2.5)
