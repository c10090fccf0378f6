"""sysfs trees, whole and garbled."""

import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cyclebench.machine.topology import alike_cpus, read_caches, read_cpu_list, read_topology
from cyclebench.model import Cache
from cyclebench.units import format_cpus

CACHES = [
    Cache(1, "data", 48 << 10, 64, 12),
    Cache(1, "instruction", 32 << 10, 64, 8),
    Cache(3, "unified", 32 << 20, 64, 16),
]


def machine(sockets, cores, threads):
    """Its files, its cores and its sockets. As on x86, siblings are numbered far apart."""
    count = sockets * cores
    siblings = [list(range(core, count * threads, count)) for core in range(count)]
    packages = [
        sorted(cpu for each in siblings[at : at + cores] for cpu in each) for at in range(0, count, cores)
    ]
    files = {f"node/node{at}/cpulist": format_cpus(each) for at, each in enumerate(packages)}
    for at, core in enumerate(siblings):
        for cpu in core:
            own = {
                "topology/thread_siblings_list": format_cpus(core),
                "topology/core_siblings_list": format_cpus(packages[at // cores]),
            }
            for index, cache in enumerate(CACHES):
                fields = {
                    "level": cache.level,
                    "type": cache.kind.title(),
                    "size": f"{cache.size_bytes >> 10}K",
                    "coherency_line_size": cache.line_bytes,
                    "ways_of_associativity": cache.ways,
                    "shared_cpu_list": format_cpus(packages[at // cores] if cache.level == 3 else core),
                }
                own |= {f"cache/index{index}/{name}": value for name, value in fields.items()}
            files |= {f"cpu/cpu{cpu}/{name}": value for name, value in own.items()}
    return files, siblings, packages


def write(root, files):
    for name, value in files.items():
        path = Path(root, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(value if isinstance(value, bytes) else f"{value}\n".encode())
    return str(root)


@settings(max_examples=10)
@given(st.integers(1, 2), st.integers(1, 3), st.integers(1, 2))
def test_a_whole_tree_reads_as_it_was_built(sockets, cores, threads):
    files, siblings, packages = machine(sockets, cores, threads)
    with tempfile.TemporaryDirectory() as root:
        found = read_topology(list(range(sockets * cores * threads)), write(root, files))
    assert (found.cores, found.caches) == (siblings, CACHES)
    assert found.packages == found.nodes == found.last_level_caches == packages


@pytest.mark.parametrize("content", [b"", b"\n", b"(null)\n", b"\0\0\0\0", b"ff,ffffffff", b"\xff"])
def test_a_list_that_says_nothing_is_unknown(tmp_path, content):
    files, _, packages = machine(1, 2, 1)
    found = read_topology(
        [0, 1], write(tmp_path, files | {"cpu/cpu1/topology/thread_siblings_list": content})
    )
    assert (found.cores, found.packages) == (None, packages)


def test_padding_after_a_list_is_ignored(tmp_path):
    assert read_cpu_list(write(tmp_path, {"list": b"0-2,8\n\0\0\0"}) + "/list") == [0, 1, 2, 8]


def test_no_sysfs_is_unknown_and_a_node_of_memory_is_no_group(tmp_path):
    found = read_topology([0], str(tmp_path))
    assert (found.cores, found.packages, found.nodes, found.last_level_caches, found.caches) == (
        *[None] * 4,
        [],
    )
    assert read_topology(
        [0], write(tmp_path, {"node/node0/cpulist": "0", "node/node1/cpulist": ""})
    ).nodes == [[0]]


def test_a_last_level_cache_with_no_size_is_still_the_last(tmp_path):
    files, _, packages = machine(1, 2, 1)
    root = write(tmp_path, {name: value for name, value in files.items() if not name.endswith("index2/size")})
    assert read_topology([0, 1], root).last_level_caches == packages
    assert read_caches(0, root) == CACHES[:2]


FILES = machine(1, 2, 1)[0]


@settings(max_examples=40)
@given(
    st.dictionaries(
        st.sampled_from(sorted(FILES)),
        st.binary(max_size=6) | st.text("0123456789-,K", max_size=4),
        min_size=5,
    )
)
def test_garbled_files_give_no_nonsense(garbled):
    with tempfile.TemporaryDirectory() as root:
        found = read_topology([0, 1], write(root, FILES | garbled))
    assert all(
        min(each.level, each.size_bytes, each.line_bytes or 1, each.ways or 1) > 0 for each in found.caches
    )
    assert all(groups is None or all(groups) for groups in (found.cores, found.packages, found.nodes))


def test_the_fast_cores_of_a_hybrid_cpu_are_chosen(tmp_path):
    write(
        tmp_path,
        {"intel/cpu_core/cpus": "0-1", "intel/cpu_atom/cpus": "2-3", "intel/system/cpu/online": "0-3"},
    )
    assert alike_cpus([0, 1, 2, 3], f"{tmp_path}/intel/system") == [0, 1]
    assert alike_cpus([2, 3], f"{tmp_path}/intel/system") == [2, 3]
    for cpu, (kind, capacity) in enumerate([("0xd46", 280), ("0xd4e", 1024), ("0xd4e", 1000)]):
        write(
            tmp_path / f"arm/cpu/cpu{cpu}", {"regs/identification/midr_el1": kind, "cpu_capacity": capacity}
        )
    assert alike_cpus([0, 1, 2], f"{tmp_path}/arm") == [1, 2]


def test_a_third_kind_of_intel_core_is_not_taken_for_the_fastest(tmp_path):
    lists = {"cpu_core/cpus": "0-1", "cpu_atom/cpus": "2-3", "cpu_lowpower/cpus": "4-5"}
    write(tmp_path, {**lists, "system/cpu/online": "0-5"})
    chosen = [alike_cpus(list(range(first, 6)), f"{tmp_path}/system") for first in (0, 2, 4)]
    assert chosen == [[0, 1], [2, 3], [4, 5]]


def test_dense_cores_are_told_by_their_clock(tmp_path):
    for cpu, khz in enumerate([3_300_000, 5_200_000, 4_900_000, 3_300_000]):
        write(tmp_path / f"cpu/cpu{cpu}", {"cpufreq/cpuinfo_max_freq": khz})
    assert alike_cpus([0, 1, 2, 3], str(tmp_path)) == [1, 2]
