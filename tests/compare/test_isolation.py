"""Each side has a process of its own, so what one does to its process cannot slow the other."""

import os
import platform
import signal
import subprocess
import sys

import pytest
from compare.repos import BENCH, WORK, ratio
from helpers import codes, is_running, only, wait_until

import cyclebench as cb

CHAIN = 'int f(void) {{ int x = 1; for (int i = 0; i < {}; i++) __asm__ volatile("imul %0, %0" : "+r"(x)); return x; }}'
CHAIN = CHAIN if platform.machine() == "x86_64" else CHAIN.replace("imul %0, %0", "mul %w0, %w0, %w0")


def edit(repo, before, after):
    repo.commit({"lib.py": before, "benchmarks/b.py": BENCH})
    repo.write({"lib.py": after})


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it is about glibc's malloc")
def test_one_sides_large_block_does_not_raise_the_others_malloc_thresholds(repo):
    edit(repo, "def work(): bytearray(1 << 20)", "def work(): [bytearray(64 << 10) for _ in range(16)]")
    document = repo.gate("--events", "page-faults")
    assert ratio(document) > 3
    if all(counts := [each["counters"]["page-faults"] for each in document["benchmarks"]]):
        assert counts[0]["value"] < 1 and counts[1]["value"] > 3_000_000 / 4 / os.sysconf("SC_PAGE_SIZE")


def test_a_logging_level_is_one_sides_alone(repo):
    start = "import io, logging\nlog = logging.getLogger('lib')\ndef work(): log.debug('x')\n"
    edit(repo, start, start + "log.setLevel('DEBUG'); log.addHandler(logging.StreamHandler(io.StringIO()))")
    assert ratio(repo.gate()) > 5


@pytest.mark.slow
def test_a_busy_thread_is_its_own_sides_cost(repo):
    spin = "import threading\ndef spin():\n    while True: pass\nthreading.Thread(target=spin, daemon=True).start()\n"
    edit(repo, WORK.format(500), WORK.format(500) + spin)
    document = repo.gate()
    assert ratio(document) > 1.3
    assert ["multi-threaded" in codes(each) for each in document["benchmarks"]] == [False, True]


def test_two_libraries_with_one_symbol(document, tmp_path):
    for name, turns in (("a", 1000), ("b", 10_000)):
        command = ["cc", "-O2", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / f"{name}.so"]
        subprocess.run(command, input=CHAIN.format(turns), text=True, check=True)
    result = document("compare", "./a.so:f", "./b.so:f", "--signature", "int f(void)", budget=None)
    assert 8 < ratio(result) < 12


def test_live_callables_get_a_fork_each(write):
    """In an interpreter of its own, since other tests' libraries start threads, which rule out forking."""
    source = """
        import cyclebench as cb
        owners = {}
        def claim(name):
            assert owners.setdefault("owner", name) == name
        result = cb.compare_all(lambda: claim("old"), lambda: claim("new"), budget=0.2)
        print([each.status for each in result.benchmarks], owners)
    """
    assert (
        subprocess.check_output([sys.executable, write("main.py", source)], text=True) == "['ok', 'ok'] {}\n"
    )


def test_where_forking_is_unsafe_the_sides_share_the_caller_and_say_so(monkeypatch):
    monkeypatch.setenv("CYCLEBENCH_DISABLE", "fork")
    comparison = cb.compare(lambda: sum(range(500)), lambda: sum(range(2000)))
    assert comparison.verdict == "slower" and "single-process" in codes(comparison)


@pytest.mark.parametrize(
    "hold",
    [
        "import fcntl; lock = open('lock', 'w'); fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)",
        "import fcntl; lock = open('lock', 'w'); fcntl.flock(lock, fcntl.LOCK_EX)",
        "import socket; server = socket.socket(socket.AF_UNIX); server.bind(f'\\0{os.getcwd()}')",
    ],
    ids=["lock", "blocking lock", "port"],
)
@pytest.mark.slow
def test_sides_that_cannot_coexist_run_one_after_the_other(document, hold):
    sides = "-c", "sum(range(500))", "-c", "sum(range(5000))", "--setup", f"import os; {hold}"
    comparison = only(document("compare", *sides, budget=None)["comparisons"])
    assert comparison["verdict"] == "slower" and "separate-processes" in codes(comparison)


COUNTING = """
    import mmap, os, subprocess, sys, time
    count = mmap.mmap(os.open("count", os.O_RDWR), 8)
    def watcher():
        before = count[:]
        time.sleep(0.002)
        return before == count[:]
    seen = []
    def old():
        seen.append(watcher())
        # The first calls are made while the other side loads.
        assert len(seen) < 40 or sum(seen[-20:]) > 10, "the other side's child ran in this turn"
    child = None
    def new():
        global child
        if not child:
            spin = "import mmap, os, itertools\\nm = mmap.mmap(os.open('count', os.O_RDWR), 8)\\n"
            spin += "for n in itertools.count(): m[:] = n.to_bytes(8)"
            child = subprocess.Popen([sys.executable, "-c", spin])
            with open("children", "a") as log: print(child.pid, os.getpid(), file=log)
        time.sleep(0.002)
"""


def test_a_sides_child_does_not_run_in_the_others_turn(document, write, tmp_path):
    write("sides.py", COUNTING)
    write("count", "x" * 8)
    result = document("compare", "sides.py:old", "sides.py:new", budget=2)
    assert [each["status"] for each in result["benchmarks"]] == ["ok", "ok"]
    assert not any(map(is_running, (tmp_path / "children").read_text().split()))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_no_stopped_process_is_left_behind(write, tmp_path, number):
    write("sides.py", COUNTING)
    write("count", "x" * 8)

    def processes():
        return (tmp_path / "children").read_text().split() if (tmp_path / "children").exists() else []

    def is_stopped(pid):
        return b") T" in subprocess.run(["cat", f"/proc/{pid}/stat"], capture_output=True).stdout

    command = [
        sys.executable,
        "-m",
        "cyclebench",
        "compare",
        "sides.py:old",
        "sides.py:new",
        "--budget",
        "100",
    ]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL) as process:
        wait_until(lambda: any(map(is_stopped, processes()[-2:])))
        process.send_signal(number)
    wait_until(lambda: not any(map(is_running, processes())))


@pytest.mark.parametrize(
    ("statement", "more"),
    [
        ("sum(range(99))", ("--jobs", 1)),
        ("open('log').close()", ()),
    ],
)
def test_replicates_overlap_only_when_they_cannot_meet(document, tmp_path, statement, more):
    """That they do overlap otherwise depends on timing, and is checked on the simulated host."""
    setup = "import os, time\nwith open('log', 'a') as log: print(os.getppid(), file=log)\ntime.sleep(0.02)"
    document(
        "compare",
        "-c",
        statement,
        "-c",
        statement,
        "--setup",
        setup,
        "--threshold",
        "50%",
        *more,
        budget=None,
    )
    order = (tmp_path / "log").read_text().split()
    assert order[0] == order[1]
    assert order[::2] == order[1::2]


@pytest.mark.slow
def test_a_side_that_is_stopped_while_its_thread_holds_a_lock_does_not_hang_the_other(document, write):
    code = """
        import fcntl, threading, time
        def locked(seconds):
            with open("lock", "w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                time.sleep(seconds)
        def churn():
            while True: locked(0.01); sum(range(30_000))
        threading.Thread(target=churn, daemon=True).start()
        def old(): locked(0)
        new = old
    """
    write("sides.py", code)
    result = document("compare", "sides.py:old", "sides.py:new", "--threshold", "90%", budget=None)
    assert "separate-processes" in codes(only(result["comparisons"]))


def test_a_daemon_that_a_side_starts_is_ended_with_it(document, tmp_path):
    start = "child = subprocess.Popen(['sleep', '600'], start_new_session=True)"
    document(
        "run",
        "-c",
        "pass",
        "--setup",
        f"import subprocess; {start}; print(child.pid, file=open('pids', 'a'))",
    )
    pids = (tmp_path / "pids").read_text().split()
    assert pids and not any(map(is_running, pids))
