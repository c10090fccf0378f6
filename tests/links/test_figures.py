"""From reports to figures and summaries, on made-up samples."""

import itertools
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cyclebench.links.session import LoopReport, Replicate, make_plan, read_report
from cyclebench.links.summary import slow_links, sweeps
from cyclebench.links.tally import REPLICATES, Tally, share_of
from cyclebench.model import Figure, Link, Result
from cyclebench.model.links import LinkSummary


@pytest.fixture(autouse=True)
def timer_with_steps_of_40_ns(monkeypatch):
    monkeypatch.setattr(
        "cyclebench.links.tally.timebase", lambda: SimpleNamespace(step_ticks=40, to_ns=float)
    )


def link_of(values, **more):
    return Tally("ring", 100, (0, 1), None, [Replicate(each, 10, **more) for each in values]).link()


def codes(link):
    return [notice.code for notice in link.notices]


def figure(ns, spread=0.02):
    return Figure(ns, ns * (1 - spread), ns * (1 + spread), "timed")


def test_one_way_is_half_a_round_trip_and_ignores_a_preempted_batch():
    report = LoopReport(batches=3, singles=100, chunks=2, messages=50)
    report.batch_ns[:3] = 200, 9e6, 190
    report.single_ns[:100] = [200] * 98 + [800, 800]
    report.stream_ns[:2], report.inject_ns[:2] = (10, 12), (4, 6)
    found = read_report(make_plan(8), report)
    assert found.values_ns == {
        "one_way_ns": 100,
        "p50_ns": 100,
        "p99_ns": 400,
        "stream_ns": 11,
        "inject_ns": 5,
    }
    assert (found.messages, found.max_ns) == (50, 400)


def test_a_stream_leaves_out_what_was_preempted_while_enough_remains():
    report = LoopReport(batches=1, chunks=3, messages=50)
    report.stream_ns[:3], report.preempted[:3] = (900, 12, 5), (1, 0, 1)
    assert read_report(make_plan(8), report).values_ns["stream_ns"] == 12

    def stream_ns(clean):
        replicates = [
            Replicate({"stream_ns": 12 if at < clean else 900}, 1, clean_stream=at < clean) for at in range(9)
        ]
        return Tally("ring", 8, (0, 1), None, replicates).link().stream_ns.value

    assert (stream_ns(3), stream_ns(2)) == (12, 900)


def test_rates_are_the_stream_turned_over():
    link = link_of({"stream_ns": ns} for ns in (1, 8, 9, 10, 10, 10, 11, 12.5, 99))
    assert link.stream_ns == Figure(10, 8, 12.5, "timed")
    assert link.messages_per_s == Figure(1e8, 8e7, 1.25e8, "timed")
    assert link.bytes_per_s == Figure(1e10, 8e9, 1.25e10, "timed")
    assert (link.messages, link.notices) == (90, [])


def test_what_the_samples_cannot_support_is_null_with_a_reason():
    coarse = link_of([{"one_way_ns": 20, "p50_ns": 20}] * 9, max_ns=60)
    assert coarse.one_way_ns and coarse.p50_ns is None and codes(coarse) == ["below-resolution"]
    few = link_of([{"p50_ns": 900, "p99_ns": 990}] * 2 + [{"p50_ns": 999}] * 7, max_ns=1000)
    assert few.p50_ns and few.p99_ns is None and codes(few) == ["unavailable"]
    unclocked = link_of([{"stream_ns": 900, "inject_ns": 0}] * 9)
    assert unclocked.inject_ns is None and codes(unclocked) == ["unavailable"]
    single = link_of([{"one_way_ns": 50}], crowded=True)
    assert single.one_way_ns.low is None and codes(single) == ["few-replicates", "off-cpu"]


@given(st.integers(1, 10**15))
def test_the_shares_make_up_the_count(count):
    assert sum(share_of(count, replicate) for replicate in range(REPLICATES)) == count


def test_a_sweep_finds_the_size_of_half_the_peak():
    # A microsecond and then a byte a nanosecond: half of the limit comes at 1,000 bytes.
    links = [
        Link(
            transport="tcp",
            size=size,
            one_way_ns=figure(1000 + size),
            bytes_per_s=figure(size / (1000 + size) * 1e9),
        )
        for size in (1 << shift for shift in range(21))
    ]
    (sweep,) = sweeps(links)
    assert (sweep.latency_ns.value, sweep.latency_size, sweep.peak_size) == (1001, 1, 1 << 20)
    assert sweep.half_peak_size == pytest.approx(1000, rel=0.01)
    assert sweeps(links[-2:])[0].half_peak_size is None
    assert sweeps(links[:1]) == []


def test_a_slow_link_is_judged_against_those_like_it():
    nodes = [0, 0, 1, 1, 2, 2]
    odd = {(1, 4): figure(6000), (0, 2): figure(6000, spread=0.7)}
    links = [
        Link(
            transport="mpi",
            ranks=[a, b],
            size=8,
            one_way_ns=odd.get((a, b)) or figure(300 if nodes[a] == nodes[b] else 2000),
        )
        for a, b in itertools.combinations(range(6), 2)
    ]
    slow = slow_links(links, nodes)
    assert [(each.ranks, each.typical_ns) for each in slow] == [([1, 4], 2000)]
    assert "Slow link: ranks 1 and 4" in repr(Result(links=links, link_summary=LinkSummary(slow_links=slow)))
