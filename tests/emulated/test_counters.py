"""Hardware counters, on the arm64 guest's PMU. There an instruction takes exactly 2**shift cycles."""

import json
from pathlib import Path

import pytest
from emulated.rig import PROJECT, call, require

pytestmark = pytest.mark.emulated

HERE = Path(__file__).with_name("counters")


def cross_compile(*arguments):
    compiler = require("aarch64-linux-gnu-gcc", "gcc-aarch64-linux-gnu and libc6-dev-arm64-cross")
    call(compiler, "-O2", "-Wall", "-Wextra", "-Werror", *arguments)


def test_a_loop_of_2n_instructions_reads_2n_by_both_paths_and_across_a_wrap(arm64_busybox_guest, tmp_path):
    sources = [HERE / "read_paths.c", HERE / "loop.c", *(PROJECT / "csrc/counters").glob("*.c")]
    includes = [f"-I{PROJECT}/csrc", f"-I{PROJECT}/src/cyclebench/include"]
    cross_compile("-static", "-D_GNU_SOURCE", *includes, *sources, "-o", tmp_path / "read_paths")
    turns, shift = [1000, 100_000, 150_000_000], 4
    assert 2 * turns[-1] << shift > 2**32
    script = f"echo 1 > /proc/sys/kernel/perf_user_access; ./read_paths {' '.join(map(str, turns))}"
    run = arm64_busybox_guest.run(script, {"read_paths": tmp_path / "read_paths"}, icount=shift)
    assert [json.loads(line) for line in run.output.splitlines()] == [
        {"direct": direct, "n": n, "instructions": 2 * n, "cycles": 2 * n << shift}
        for direct in (0, 1)
        for n in turns
    ]


@pytest.fixture(scope="module")
def seen(arm64_guest, tmp_path_factory):
    library = tmp_path_factory.mktemp("loop") / "loop.so"
    cross_compile("-shared", "-fPIC", HERE / "loop.c", "-o", library)
    files = {"loop.so": library, "scenes.py": HERE / "scenes.py"}
    return arm64_guest.run("python3 scenes.py > seen.json", files).json("seen.json")


@pytest.mark.parametrize("path", ["syscall", "direct"])
def test_a_block_counts_its_loop_and_the_cost_of_reading_is_removed(seen, path):
    scene = seen[path]
    assert scene["status"]["works"] == (path == "direct")
    # The call through ctypes is in both, and varies by a few instructions with the state of Python's allocator.
    assert min(scene["loops"][1::2]) - min(scene["loops"][::2]) == pytest.approx(200_000, abs=100)
    assert scene["empty"] < 60
    steps = [after - before for before, after in zip(scene["totals"], scene["totals"][1:], strict=False)]
    assert all(0 < step < 10_000 for step in steps)


def test_the_remedy_for_slow_reads_is_the_sysctl(seen):
    assert "kernel.perf_user_access=1" in seen["syscall"]["status"]["remedy"]


def test_modes_and_ipc(seen):
    values, sources = seen["ipc"]["values"], seen["ipc"]["sources"]
    assert 2_000_000 <= values["instructions:u"] < 2_020_000
    assert values["instructions"] == pytest.approx(
        values["instructions:u"] + values["instructions:k"], abs=100
    )
    assert seen["ipc"]["derived"] == {"ipc:u": pytest.approx(0.5, rel=1e-4)}
    assert list(sources.values()) == [["counted", scope] for scope in ("user", "user", "kernel", "both")]
    assert not seen["ipc"]["notices"]


def test_twelve_events_are_scaled_and_say_so(seen):
    scene = seen["twelve"]
    assert scene["sources"].pop("page-faults") == ["counted", "both"]
    assert list(scene["sources"].values()) == [["scaled", "user"]] * 12
    assert [scene["values"][name] for name in scene["sources"]] == pytest.approx([1e8] * 12, rel=0.01)
    assert list(scene["notices"]) == ["scaled"]


def test_a_group_that_never_ran_is_null(seen):
    values = list(seen["twelve briefly"]["values"].values())
    assert values.count(None) == 6 and 0 not in values
    assert "never got a hardware counter" in seen["twelve briefly"]["notices"]["unavailable"]


def test_twelve_events_are_planned_as_two_passes(seen):
    assert [len(each) for each in seen["passes"]] == [6, 6]


def test_finished_blocks_give_their_counters_up(seen):
    for turn in seen["turns"]:
        assert list(turn["sources"].values()) == [["counted", "user"]] * 6
        assert all(200_000 <= value < 220_000 for value in turn["values"].values())


def test_events_that_the_pmu_lacks_are_flagged(seen):
    scene = seen["lacking"]
    assert scene["values"]["l2-misses"] is None and scene["values"]["r8"] > 2000
    assert "does not list r3." in scene["notices"]["unlisted-event"]
    assert "does not have the event" in scene["notices"]["unavailable"]


def test_a_forked_child_has_its_own_counts(seen):
    child, parent = seen["fork"]["child"], seen["fork"]["parent"]
    assert 2e6 <= child["values"]["instructions:u"] < 3e6 and list(child["notices"]) == ["forked"]
    assert 1e8 <= parent["values"]["instructions:u"] < 1.01e8 and not parent["notices"]


def test_a_thread_counts_only_among_the_children(seen):
    alone, family = seen["threads"]
    assert 1e7 <= family < 1.1e7
    # The outer block also holds the opening of the inner one.
    assert alone < 1e7


def test_a_whole_cpus_count_includes_other_processes(seen):
    assert 1e8 <= seen["whole cpu"]["values"]["shared/event=8/:u"] < 1.1e8


def test_a_user_at_paranoid_1_counts_everything(seen):
    assert None not in seen["paranoid"]["1"]["values"].values()


def test_a_user_at_paranoid_2_counts_user_mode(seen):
    scene = seen["paranoid"]["2"]
    assert 2_000_000 <= scene["values"]["instructions"] < 2_020_000
    assert list(scene["sources"].values()) == [["counted", "user"], None, ["counted", "user"], None]
    assert all("perf_event_paranoid=1" in scene["notices"][code] for code in ("unavailable", "user-only"))


def test_a_user_at_paranoid_3_is_told_the_level_and_the_remedy(seen):
    scene = seen["paranoid"]["3"]
    assert set(scene["values"].values()) == {None}
    assert "perf_event_paranoid is 3" in scene["notices"]["unavailable"]
    assert "sudo sysctl" in scene["notices"]["unavailable"]
