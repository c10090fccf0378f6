import json
import os
import time

import pytest

import cyclebench as cb
from cyclebench.stats.intervals import figure_of


@pytest.fixture
def three_replicates(monkeypatch):
    monkeypatch.setattr("cyclebench.links.pong.REPLICATES", 3)


def test_the_defaults(cli, two_cpus):
    (link,) = json.loads(cli("pong", "--json").stdout)["links"]
    assert (link["transport"], link["size"], link["pinned"], link["ranks"]) == ("ring", 240, True, None)
    assert len(set(link["cpus"])) == 2
    for name in ("one_way_ns", "inject_ns", "stream_ns"):
        assert 0.1 < link[name]["low"] <= link[name]["value"] <= link[name]["high"] < 1e8
    assert link["inject_ns"]["value"] <= link["stream_ns"]["value"] * 1.5
    assert link["bytes_per_s"]["value"] == pytest.approx(240e9 / link["stream_ns"]["value"])


@pytest.mark.slow
def test_every_local_transport_in_one_table_with_an_exact_count(cli, two_cpus, tmp_path):
    names, cpus = ["ring", "line", "pipe", "unix", "tcp"], two_cpus[::-1]
    options = ["--count", "1_003", "--cpus", f"{cpus[0]},{cpus[1]}", "-o", "out.json"]
    done = cli("pong", "--transport", "ring,line, pipe", "--transport", "unix,TCP", *options)
    links = cb.load(tmp_path / "out.json").links
    assert [(link.transport, link.cpus, link.messages) for link in links] == [
        (name, cpus, 1003) for name in names
    ]
    assert [link.transport for link in links if link.stream_ns is None] == ["line"]
    for link in links:
        for name, values in link.replicates.items():
            assert getattr(link, name) == figure_of(values, getattr(link, name).source)
    table = done.stdout.partition("Latency")[2].splitlines()[2:7]
    assert [line.split()[0] for line in table] == names
    assert max(map(len, table)) <= 80


def test_ends_that_sleep_warm_up_and_count_none_of_it(two_cpus, monkeypatch):
    monkeypatch.setattr("cyclebench.links.session.SLEEPERS_WARM_UP_NS", 1e8)
    start_s = time.monotonic()
    (link,) = cb.pong("pipe", count=99).links
    assert time.monotonic() - start_s > 0.8
    assert link.messages == 99


def test_one_message(two_cpus):
    (link,) = cb.pong(count=1).links
    assert link.messages == 1 and link.stream_ns.low is None
    assert "few-replicates" in [notice.code for notice in link.notices]


@pytest.mark.slow
def test_a_sweep_up_to_the_size_of_the_ring(two_cpus, three_replicates):
    result = cb.pong(["ring", "pipe"], sizes="1M,1,57")
    assert [link.size for link in result.links] == [1, 57, 1 << 20] * 2
    for sweep in result.link_summary.sweeps:
        assert sweep.latency_size == 1 and sweep.peak_size > 1 and 1 < sweep.half_peak_size < 1 << 20
    assert len(result.link_summary.sweeps) == 2 and "peak bandwidth" in repr(result)


def test_unpinned_rows_follow_and_nothing_leaks(two_cpus, three_replicates):
    before = os.sched_getaffinity(0), len(os.listdir("/proc/self/fd"))
    result = cb.pong("ring,tcp", unpinned=True, cpus=two_cpus)
    assert [(link.pinned, link.cpus) for link in result.links] == [(True, two_cpus)] * 2 + [(False, None)] * 2
    assert "tcp unpinned" in repr(result)
    assert (os.sched_getaffinity(0), len(os.listdir("/proc/self/fd"))) == before


def test_a_system_that_cannot_pin_says_so(two_cpus, three_replicates, monkeypatch):
    monkeypatch.setenv("CYCLEBENCH_DISABLE", "affinity")
    result = cb.pong()
    assert [link.pinned for link in result.links] == [False]
    assert "cannot pin" in repr(result)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--size", "2M"], "larger than the ring"),
        (["--size", "1025", "--ring-size", "1K"], "larger than the ring"),
        (["--size", "0"], "out of range"),
        (["--transport", "tcp", "--size", "1G"], "out of range"),
        (["--ring-size", "8"], "out of range"),
        (["--transport", "udp"], "not a transport"),
        (["--transport", "mpi,ring"], "cannot share"),
        (["--transport", "mpi"], "mpirun -n 2"),
        (["--count", "0"], "not a count"),
        (["--count", "many"], "--count"),
        (["-o", "no/such/folder.json"], "cannot write"),
    ],
)
def test_bad_input_gets_one_line(cli, options, cause):
    done = cli("pong", *options, status=2)
    assert cause in done.stderr and done.stderr.count("\n") == 1 and not done.stdout


@pytest.mark.parametrize(
    "arguments",
    [{"sizes": []}, {"sizes": 1.5}, {"count": 2.5}, {"count": True}, {"transport": []}, {"ring_size": None}],
)
def test_bad_arguments(arguments):
    with pytest.raises(cb.CyclebenchError):
        cb.pong(**arguments)
