"""Paired statistics on seeded synthetic machines, through the rule that stops a real comparison."""

import math
import random
from collections import Counter

import pytest
import scipy.stats
from cyclebench.engine.crew import balanced_orders
from cyclebench.engine.gate import judge_gate
from cyclebench.stats.verdicts import Looks, across_workers, paired_ratio, verdict_of

from cyclebench.model import Comparison, Figure

ROUNDS, MAX_WORKERS, TRIALS = 24, 20, 200


def drift(source):
    start, rate = source.uniform(0.8, 1.2), source.uniform(-0.003, 0.003)
    return lambda side, at: start * (1 + rate * at)


def bursts(source):
    start = source.randrange(2 * ROUNDS)
    return lambda side, at: source.uniform(1.5, 9) if start <= at < start + 7 or source.random() < 0.05 else 1


def two_modes(source):
    slow = [False]

    def factor(side, at):
        slow[0] ^= source.random() < 0.1
        return 1.8 if slow[0] else 1

    return factor


def process_bias(source):
    bias = source.gauss(0, 0.001) + (source.random() < 0.03) * source.uniform(-0.11, 0.11)
    return lambda side, at: math.exp(bias * side)


MACHINES = [drift, bursts, two_modes, process_bias]


def worker_ratio(machine, true, source):
    factor, times = machine(source), ([], [])
    for at, side in enumerate(side for order in balanced_orders([0, 1], ROUNDS, source) for side in order):
        times[side].append(true**side * factor(side, at) * source.gauss(1, 0.003))
    return paired_ratio(*times)


def compare(machine, true, source, threshold=0.0025):
    looks, ratios = Looks(0.05), []
    while len(ratios) < MAX_WORKERS:
        ratios.append(worker_ratio(machine, true, source))
        if alpha := looks.early(len(ratios)):
            figure = across_workers(ratios, alpha, "paired")
            if verdict_of(figure, 1, threshold) != "unresolved":
                return figure
    return across_workers(ratios, looks.last(len(ratios)), "paired")


@pytest.mark.parametrize("machine", MACHINES)
def test_identical_code_is_rarely_called_different(machine):
    source = random.Random(1)
    said = Counter(verdict_of(compare(machine, 1, source), 1, 0.0025) for _ in range(TRIALS))
    assert said["slower"] + said["faster"] <= 0.02 * TRIALS
    assert said["same"] >= 0.5 * TRIALS


@pytest.mark.parametrize("machine", MACHINES)
def test_with_no_threshold_false_alarms_stay_at_five_percent_in_spite_of_early_stops(machine):
    source = random.Random(2)
    said = Counter(verdict_of(compare(machine, 1, source, 0), 1, 0) for _ in range(TRIALS))
    assert scipy.stats.binomtest(said["slower"] + said["faster"], TRIALS, 0.05, "greater").pvalue > 0.05


@pytest.mark.parametrize("machine", MACHINES)
def test_half_a_percent_is_found_and_covered(machine):
    source = random.Random(3)
    figures = [compare(machine, 1.005, source) for _ in range(TRIALS)]
    assert sum(verdict_of(each, 1, 0.0025) == "slower" for each in figures) >= 0.9 * TRIALS
    assert sum(each.low <= 1.005 <= each.high for each in figures) >= 0.93 * TRIALS


def test_the_interval_excludes_one_exactly_when_the_sign_test_does():
    source = random.Random(4)
    for _ in range(300):
        ratios = [source.gauss(1.004, 0.01) for _ in range(source.randrange(6, 30))]
        figure = across_workers(ratios, 0.05, "paired")
        sign_test = scipy.stats.binomtest(sum(each > 1 for each in ratios), len(ratios))
        assert (not figure.low <= 1 <= figure.high) == (sign_test.pvalue <= 0.05)


def test_the_looks_never_spend_more_than_the_error_rate():
    looks = Looks(0.05)
    for last in range(1, 100):
        assert sum(looks.early(count) or 0 for count in range(last)) + looks.last(last) == pytest.approx(0.05)
        assert looks.last(last) >= 0.025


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


def test_a_ratio_of_nothing_is_none():
    assert paired_ratio([0.0, 0.0], [0.0, 0.0]) is None


@pytest.mark.parametrize("sides", [2, 3, 5])
def test_each_side_takes_each_place_equally_often(sides):
    orders = balanced_orders(list(range(sides)), 60, random.Random(0))
    places = Counter((place, side) for order in orders for place, side in enumerate(order))
    assert set(places.values()) == {60 // sides}


def suite(source, regressed):
    def comparison(true):
        looks = Looks(0.05 / 100)
        ratios = [true * process_bias(source)(1, 0) * source.gauss(1, 0.004) for _ in range(32)]
        early = (
            across_workers(ratios[:count], alpha, "paired")
            for count in range(32)
            if (alpha := looks.early(count))
        )
        decided = next((each for each in early if not each.low <= 1.02 < each.high), None)
        return Comparison(
            baseline="a", candidate="b", ratio=decided or across_workers(ratios, looks.last(32), "paired")
        )

    return [comparison(1.05 if at == regressed else 1) for at in range(100)]


def test_a_gate_passes_a_hundred_unchanged_benchmarks_and_catches_one_regression():
    source = random.Random(5)
    assert all(judge_gate(suite(source, None), 0.02).passed for _ in range(20))
    assert sum(judge_gate(suite(source, 37), 0.02).tripped == [37] for _ in range(20)) >= 18


def test_a_straddling_interval_fails_only_on_request():
    ends = [(0.99, 1.01), (1.01, 1.03), (None, None)]
    comparisons = [
        Comparison(baseline="a", candidate="b", ratio=Figure(1.01, *each, "paired")) for each in ends
    ]
    gate = judge_gate(comparisons, 0.02)
    assert (gate.passed, gate.tripped, gate.straddling) == (True, [], [1, 2])
    assert not judge_gate(comparisons, 0.02, fail_unresolved=True).passed
