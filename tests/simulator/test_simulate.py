import json
import os
import shutil
import subprocess

import pytest

from cyclebench.runners.simulator.status import simulator_status

pytestmark = pytest.mark.skipif(not simulator_status()[0].works, reason="needs Valgrind")

NATIVE = r"""
#include <stddef.h>
#include <stdlib.h>
void loop(size_t n) {
#ifdef __x86_64__
    __asm__ volatile("nop; 1: dec %0; jnz 1b" : "+r"(n) : : "cc");
#else
    __asm__ volatile("nop; 1: subs %0, %0, #1; b.ne 1b" : "+r"(n) : : "cc");
#endif
}
int walk(const volatile char *data, size_t n) {
    int sum = 0;
    for (size_t at = 0; at < n; at += LINE) sum += data[at];
    return sum;
}
void bench_crash(void) { abort(); }
void bench_unknown(void) {
#ifdef __x86_64__
    __asm__ volatile(".byte 0x62, 0xf1, 0x7d, 0x48, 0xef, 0xc0"); /* AVX-512 */
#else
    __asm__ volatile(".inst 0x04a03000"); /* SVE */
#endif
}
"""


@pytest.fixture
def l2():
    from cyclebench.machine.affinity import allowed_cpus
    from cyclebench.machine.topology import alike_cpus, read_caches
    from cyclebench.runners.simulator.geometry import geometry_of

    return geometry_of(read_caches(alike_cpus(allowed_cpus())[0])).shapes["L2"]


@pytest.fixture
def simulate(cli, tmp_path, l2):
    (tmp_path / "native.c").write_text(NATIVE.replace("LINE", str(l2.line_bytes)))
    return lambda verb, *args, **more: json.loads(cli(verb, "--simulate", "--json", *args, **more).stdout)


def values(document, event="instructions"):
    return [each["counters"][event]["value"] for each in document["benchmarks"]]


def codes(benchmark):
    return {each["code"] for each in benchmark["notices"]}


def test_each_turn_of_a_two_instruction_loop_adds_exactly_two(simulate, tmp_path):
    odd = tmp_path / "100%p é"
    odd.mkdir()
    env = {"TMPDIR": str(odd), "VALGRIND_OPTS": "--leak-check=full"}
    document = simulate("run", "native.c:loop", "--size", "3000,3001", env=env)
    assert values(document) == [6001, 6003]
    assert values(document, "branches") == [3000, 3001]
    benchmark = document["benchmarks"][0]
    exact = {"value": 6001, "low": 6001, "high": 6001, "source": "simulated", "scope": "user"}
    assert benchmark["counters"]["instructions"] == exact
    assert (benchmark["runner"], benchmark["ns"], benchmark["cycles"]) == ("simulator", None, None)
    assert "user-only" not in codes(benchmark)
    assert not list(odd.iterdir())


@pytest.mark.slow
def test_a_walk_misses_the_l2_once_a_line_only_when_it_does_not_fit(simulate, l2):
    sizes = l2.size_bytes // 2, l2.size_bytes * 4
    events = "l2-misses,L1-dcache-load-misses,cycles,instructions:k"
    document = simulate("run", "native.c:walk", "--size", ",".join(map(str, sizes)), "--events", events)

    def per_line(event):
        return [
            count * l2.line_bytes / size for count, size in zip(values(document, event), sizes, strict=True)
        ]

    assert per_line("l2-misses") == pytest.approx([0, 1], abs=0.01)
    assert per_line("L1-dcache-load-misses") == pytest.approx([1, 1], abs=0.01)
    benchmark = document["benchmarks"][0]
    assert benchmark["counters"]["cycles"] is benchmark["counters"]["instructions:k"] is None
    assert "unavailable" in codes(benchmark)


@pytest.mark.slow
def test_python_counts_leave_out_the_set_up_and_note_system_calls(simulate, tmp_path):
    (tmp_path / "work.py").write_text(
        "import os, cyclebench as cb\n"
        "@cb.case(setup=lambda: sum(range(300)) and [os.getppid], fresh=True)\n"
        "async def bench_pop(items): items.pop()()\n"
    )
    document = simulate("run", "work.py")
    (pop,) = values(document)
    assert 50 < pop < 6000
    assert "user-only" in codes(document["benchmarks"][0])


@pytest.mark.slow
def test_python_counts_do_not_depend_on_the_holes_in_the_heap(simulate):
    setup = "kept = [float(i) for i in range(size)][::2]"
    clean, holed = values(simulate("run", "-c", "sum(range(1000))", "--setup", setup, "--size", "1,5000"))
    assert holed == pytest.approx(clean, rel=0.0025)


@pytest.mark.slow
def test_failures_are_named_and_the_rest_is_kept(simulate):
    crash, unknown, fine = simulate("run", "native.c", "native.c:loop", "--size", "3000", status=3)[
        "benchmarks"
    ]
    assert "SIGABRT" in crash["error"]
    assert "Valgrind lacks an instruction" in unknown["error"] and "without --simulate" in unknown["error"]
    assert (fine["status"], unknown["status"], unknown["counters"]) == ("ok", "failed", {})


@pytest.mark.slow
def test_compare_is_exact_and_gates(simulate):
    document = simulate(
        "compare", "--asm", "nop; nop", "--asm", "nop; nop; nop", "--fail-above", "40%", status=1
    )
    (comparison,) = document["comparisons"]
    assert (comparison["metric"], comparison["verdict"]) == ("instructions", "slower")
    assert comparison["ratio"] == {"value": 1.5, "low": 1.5, "high": 1.5, "source": "simulated"}
    assert (values(document), comparison["difference"]["value"]) == ([2, 3], 1)


@pytest.mark.slow
def test_compare_with_a_revision_counts_each_sides_own_code(simulate, tmp_path):
    (tmp_path / "library.py").write_text("def work(): return sum(range(100))\n")
    (tmp_path / "bench.py").write_text("import library\ndef bench_work(): library.work()\n")
    identity = "-c", "user.name=test", "-c", "user.email=test@example.com"
    for command in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "Start"]):
        subprocess.run(["git", *command], cwd=tmp_path, check=True)
    (tmp_path / "library.py").write_text("def work(): return sum(range(110))\n")
    (comparison,) = simulate("compare", "--git", "HEAD", "bench.py")["comparisons"]
    assert comparison["verdict"] == "slower"
    assert 1.03 < comparison["ratio"]["value"] < 1.12


@pytest.mark.slow
def test_the_memory_suite_gives_misses_per_load(simulate, l2):
    document = simulate("run", "memory", "--size", f"4K,{l2.size_bytes // 2},{l2.size_bytes * 4}")
    assert values(document, "l1d-misses") == pytest.approx([0, 1, 1], abs=0.01)
    assert values(document, "l2-misses") == pytest.approx([0, 0, 1], abs=0.01)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "--trials", "5"], "--trials"),
        (["run", "--events", "l2-mises"], "l2-misses"),
        (["compare", "-c", "1", "--metric", "cycles"], "cannot judge by cycles"),
        (["compare"], "two targets"),
    ],
)
def test_what_cannot_be_simulated_is_refused(cli, arguments, message):
    assert message in cli(*arguments, "--simulate", "-c", "pass", status=2).stderr


def test_a_valgrind_that_is_missing_or_broken_is_named(cli, tmp_path, monkeypatch):
    arguments = "run", "--simulate", "-c", "pass"
    assert "apt install valgrind" in cli(*arguments, status=3, env={"PATH": str(tmp_path)}).stderr
    broken = tmp_path / "valgrind"
    broken.write_text(f"#!{shutil.which('sh')}\necho no such tool >&2; exit 1\n")
    broken.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    assert "no such tool" in cli(*arguments, status=3).stderr
    (check,) = simulator_status()
    assert not check.works and "no such tool" in check.detail
