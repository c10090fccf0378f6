"""`--command`, with real programs. Differences are large or exact, so that a loaded machine still sees them."""

import json
import shlex
import subprocess
import sys

import pytest
from compare.repos import Repo, voided
from helpers import codes, is_running, only

import cyclebench as cb

PYTHON = shlex.quote(sys.executable)

SPIN = """
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
static void *spin(void *turns) {
    unsigned long value = 1;
    for (long left = (long)turns; left; left--) { value *= value + 2; __asm__ volatile("" : "+r"(value)); }
    return NULL;
}
void both(long turns) {
    pthread_t other;
    pthread_create(&other, NULL, spin, (void *)turns);
    spin((void *)turns);
    pthread_join(other, NULL);
}
void one(long turns) { spin((void *)turns); }
int main(int count, char **words) {
    char *block = malloc(atol(words[2]) + 1);
    __asm__ volatile("" : : "r"(memset(block, 1, atol(words[2]))) : "memory");
    (count > 3 ? both : one)(atol(words[1]));
}
"""


@pytest.fixture
def spin(write, tmp_path):
    write("spin.c", SPIN)
    subprocess.run(["cc", "-O2", "-pthread", "spin.c", "-o", "spin"], cwd=tmp_path, check=True)


@pytest.fixture
def run(document):
    def run(command, *args, **more):
        return only(document("run", "--command", command, *args, **{"budget": 0.1, **more})["benchmarks"])

    return run


def value(benchmark, event):
    return benchmark["counters"][event]["value"]


@pytest.mark.slow
def test_a_commands_figures_hold_nothing_of_ours(run, spin):
    small, large = (
        run(f"./spin 1000 {size}", "--events", "page-faults", budget=None) for size in (0, 1 << 25)
    )
    assert small["id"] == "./spin 1000 0" and small["returned"] == "0"
    assert value(small, "peak-bytes") < 4 << 20 < 1 << 25 < value(large, "peak-bytes") < 38 << 20
    assert value(large, "cpu-time") == pytest.approx(
        value(large, "user-time") + value(large, "system-time"), rel=0.3
    )
    if small["counters"]["page-faults"]:
        assert (
            10 < value(small, "page-faults") < 500
            and value(large, "page-faults") > value(small, "page-faults") + 10
        )


def test_a_sleep_is_in_the_time_and_not_in_the_cycles(run):
    benchmark = run("sleep 0.05", budget=0.5)
    assert benchmark["ns"]["value"] > 40e6 > 2 * value(benchmark, "cpu-time") and "off-cpu" in codes(
        benchmark
    )
    assert not benchmark["cycles"] or benchmark["cycles"]["value"] < 40e6


@pytest.mark.slow
def test_threads_and_children_are_summed_and_left_unpinned(run, document, spin):
    turns = 5_000_000
    alone = value(run(f"./spin {turns} 0", budget=0.5), "cpu-time")
    found = [
        run(f"./spin {turns} 0 both", budget=0.5),
        run(f"./spin {turns} 0 & ./spin {turns} 0; wait", "--shell", budget=0.5),
        only(
            document("run", "spin.c:both", "--arg", f"turns={turns}", "--cflags", "-pthread", budget=1)[
                "benchmarks"
            ]
        ),
    ]
    for each in found:
        assert 1.3 < value(each, "cpu-time") / alone < 3.5 and "multi-threaded" in codes(each)
        assert {own.get("cpu") for own in each["samples"]} == {None}
        assert bool(each["cycles"]) == bool(found[0]["cycles"])


@pytest.mark.slow
def test_a_gate_on_commands(document, spin):
    sides = "--command", "./spin 500000 0", "--command", "./spin 5000000 9000000"
    for metric in ("time", "cpu-time", "peak-bytes"):
        result = document("compare", *sides, "--fail-above", "50%", "--metric", metric, budget=None, status=1)
        assert only(result["comparisons"])["verdict"] == "slower"


def test_each_launch_has_its_preparation_its_input_and_an_environment_of_its_own(run, write, tmp_path):
    write("in put", "hello\n")
    command = "read word && test $word = hello && rm ready && env | wc -c >> sizes"
    run(command, "--shell", "--prepare", "touch ready", "--input", "in put", budget=None)
    sizes = (tmp_path / "sizes").read_text().split()
    assert len(set(sizes)) > len(sizes) / 2 > 1


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("sh -c 'echo early >&2; echo the end >&2; exit 7'", ["status 7", "the end"]),
        ("sh -c 'kill -SEGV $$'", ["Segmentation fault"]),
        ("sh -c 'echo >> count; test $(wc -l < count) -lt 4'", ["status 1"]),
    ],
)
def test_a_failure_is_never_timed(run, command, said):
    benchmark = run(command, status=3, budget=None)
    assert benchmark["status"] == "failed" and all(each in benchmark["error"] for each in said)


def test_ignoring_failure_and_a_preparation_that_fails(run):
    assert run("sh -c 'exit 7'", "--ignore-failure")["returned"] == "7"
    assert "--prepare exited" in run("true", "--prepare", "false", "--ignore-failure", status=3)["error"]


def test_a_hang_is_ended_with_its_children(run, tmp_path):
    benchmark = run("setsid sleep 600 & echo $! > pid; sleep 600", "--shell", "--timeout", 1, status=3)
    assert "timed out" in benchmark["error"] and not is_running(int((tmp_path / "pid").read_text()))


def test_much_output_and_reading_stdin_do_no_harm(run):
    assert (
        run("cat; head -c 1000000000 /dev/zero; head -c 200000000 /dev/zero >&2", "--shell")["status"] == "ok"
    )


AWKWARD = ["a b", "$(touch pwned)", "it's", '"', "*", ";touch pwned", "é\\"]


@pytest.mark.parametrize(
    ("shell", "form"), [(False, "{v}"), (False, "'{v}'"), (True, "{v}"), (True, "'{v}'"), (True, '"{v}"')]
)
def test_a_swept_value_stays_one_word_of_text(write, tmp_path, monkeypatch, shell, form):
    monkeypatch.chdir(tmp_path)
    write("note", '#!/bin/sh\nprintf "%s:%s:%s\\n" "$#" "$1" "$2" >> seen').chmod(0o755)
    result = cb.run(
        command=f"./note {form} {{size}}", shell=shell, sweep={"v": AWKWARD}, sizes=[3], budget=0.01
    )
    assert [each.info["parameters"] for each in result.benchmarks] == [{"v": each} for each in AWKWARD]
    assert set((tmp_path / "seen").read_text().splitlines()) == {f"2:{each}:3" for each in AWKWARD}
    assert not (tmp_path / "pwned").exists()


def test_nothing_is_expanded_without_a_shell(run):
    assert run("""sh -c 'test "$0 $1 $2" = "\\$HOME * {x}"' $HOME * {x}""")["status"] == "ok"


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--command", "no-such-program 1"], "not found: no-such-program"),
        (["--command", "no-such-program | cat", "--shell"], "not found: no-such-program"),
        (["--command", "true", "--prepare", "no-such-program"], "not found"),
        (["--command", "./text"], "not executable"),
        (["--command", "A=1 true"], "--shell"),
        (["--command", "true | cat"], "--shell"),
        (["--command", "true>out"], "--shell"),
        (["--command", "echo 'open"], "quotes"),
        (["--command", " "], "empty"),
        (["--command", "cat", "--input", "none"], "--input"),
        (["--command", "true", "--simulate"], "does not work with --simulate"),
        (["-c", "1", "--shell"], "for --command"),
    ],
)
def test_bad_input(cli, write, arguments, said):
    write("text", "")
    assert said in only(cli("run", *arguments, status=2).stderr.splitlines())


@pytest.fixture
def repo(tmp_path, cli):
    return Repo(tmp_path / "project", cli)


@pytest.mark.slow
def test_each_revision_runs_its_own_program(repo):
    repo.commit({"spin.c": SPIN.replace("atol(words[1])", "100000"), ".gitignore": "spin"})
    repo.write({"spin.c": SPIN.replace("atol(words[1])", "9000000")})
    build = "cc -O2 -pthread spin.c -o spin"
    for command in ("./spin 0 0", f"{repo.root}/spin 0 0"):
        assert (
            repo.compare("--command", command, "--build", build, status=1, limit="50%")["gate"]["outcome"]
            == "failed"
        )
    subprocess.run(build, shell=True, cwd=repo.root, check=True)
    assert "--build" in voided(repo.compare("--command", "./spin 0 0", status=3, limit="50%"))


def test_a_build_that_installs_both_sides_to_one_place_passes_no_gate(repo, tmp_path):
    repo.commit({"tool": "#!/bin/sh\n"})
    repo.write({"tool": "#!/bin/sh\nsleep 0.1\n"})
    installed = tmp_path / "tool"
    done = repo.compare("--command", installed, "--build", f"install tool {installed}", status=3)
    assert "outside both sides' copies" in str(done)


@pytest.mark.slow
def test_each_revision_runs_its_own_python_code(repo):
    repo.commit({"src/app/__init__.py": "", "src/app/__main__.py": ""})
    repo.write({"src/app/__main__.py": "import time; time.sleep(0.3)"})
    installed = {"PYTHONPATH": str(repo.root / "src")}
    document = repo.compare("--command", f"{PYTHON} -m app", status=1, limit="50%", env=installed)
    assert "no-project-code" not in codes(only(document["comparisons"]))
    assert repo.compare("--command", f"{PYTHON} -I -c pass", status=3)["gate"]["outcome"] == "undecided"


def test_the_export_for_hyperfines_readers(cli, tmp_path):
    cli("run", "--command", "sh -c 'exit {n}'", "--sweep", "n=0,3", "--ignore-failure", "-o", "r.json")
    results = json.loads(cli("report", "r.json", "--format", "hyperfine").stdout)["results"]
    for each, status in zip(results, (0, 3), strict=True):
        assert each["exit_codes"] == [status] * len(each["times"]) and each["parameters"] == {
            "n": str(status)
        }
        assert 1e-5 < each["min"] <= each["median"] <= each["max"] and each["user"] + each["system"] > 1e-5
    assert set(each) == {
        *[
            "command",
            "mean",
            "stddev",
            "median",
            "user",
            "system",
            "min",
            "max",
            "times",
            "exit_codes",
            "parameters",
        ]
    }


@pytest.mark.slow
def test_a_program_that_git_ignores_is_run_only_while_its_source_is_the_same(repo):
    repo.commit(
        {"spin.c": SPIN, "run": "#!/bin/sh\npwd >> out/log; exec bin/spin 0 0", ".gitignore": "/bin\n/out"}
    )
    for folder in ("bin", "out"):
        (repo.root / folder).mkdir()
    subprocess.run("cc -pthread spin.c -o bin/spin", shell=True, cwd=repo.root, check=True)
    assert repo.compare("--command", "sh run")["gate"]["outcome"] == "passed"
    repo.write({"spin.c": SPIN.replace("atol(words[1])", "9000000")})
    assert "one build of spin" in voided(repo.compare("--command", "sh run", status=3, limit="50%"))


def test_a_list_of_folders_in_a_command_becomes_each_sides_own(repo):
    repo.commit({"bin/text": "#!/bin/sh\nexit 0"})
    repo.write({"bin/text": "#!/bin/sh\nexit 9"})
    command = f"folders={repo.root}/bin:/usr/bin; sh ${{folders%:*}}/text"
    document = repo.compare("--command", command, "--shell", "--ignore-failure", status=3, limit="500%")
    assert [each["returned"] for each in document["benchmarks"]] == ["0", "9"]
    assert "different-status" in codes(only(document["comparisons"]))


@pytest.mark.parametrize("start", ["env PYTHONPATH=.", "env -i"])
def test_a_python_that_is_given_another_path_runs_its_own_side(repo, start):
    repo.commit({"app.py": "raise SystemExit(1)"})
    repo.write({"app.py": "raise SystemExit(2)"})
    command = "--command", f"{start} {PYTHON} -B -m app", "--ignore-failure"
    assert [each["returned"] for each in repo.compare(*command, status=3)["benchmarks"]] == ["1", "2"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux hands orphans to an ancestor")
def test_children_that_it_does_not_wait_for(run, spin):
    orphaned = run("(./spin 0 33554432 &) | cat", "--shell")
    assert value(orphaned, "peak-bytes") > 1 << 25
    daemon = run("sleep 2 &", "--shell", "--events", "cpu-time")
    assert daemon["ns"] and daemon["cycles"] is None and daemon["counters"]["cpu-time"] is None


@pytest.mark.parametrize(
    "source",
    [
        "pool = ProcessPoolExecutor(1)\ndef bench_it(): pool.submit(time.sleep, 0.05).result()",
        "server = get_context('forkserver')\n"
        "def bench_it(): child = server.Process(target=time.sleep, args=[0.05]); child.start(); child.join()",
    ],
    ids=["pool", "fork server"],
)
@pytest.mark.slow
def test_a_body_that_waits_for_children_that_live_on_has_no_cycles(document, write, source):
    imports = "from concurrent.futures import ProcessPoolExecutor; from multiprocessing import get_context"
    write("pool.py", f"import time; {imports}\n{source}")
    benchmark = only(document("run", "pool.py", budget=0.3)["benchmarks"])
    assert benchmark["cycles"] is None and {"multi-threaded", "unavailable"} <= codes(benchmark)
