"""Counters never take the descriptors that a record needs."""

import resource

import pytest

import cyclebench as cb

THREADS = """
import threading
everyone = threading.Barrier(500)
def work(number):
    for _ in range(200):
        with cb.region("work"): pass
    with cb.region(f"{number:0500}"): everyone.wait()
threads = [threading.Thread(target=work, args=[number]) for number in range(500)]
for each in threads: each.start()
for each in threads: each.join()
"""


def limit_open_files():
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))


@pytest.mark.parametrize("language", ["C", "Python"])
def test_every_entry_is_counted(cli, build, script, page_faults, tmp_path, language):
    program = [build("many_threads.c", flags=("-O2", "-pthread"))] if language == "C" else script(THREADS)
    events = "page-faults,minor-faults,major-faults,task-clock"
    done = cli("record", "--events", events, "-o", "r.json", "--", *program, preexec_fn=limit_open_files)
    region = next(each for each in cb.load(tmp_path / "r.json").regions if each.name == "work")
    assert region.count == 100_000 and "incomplete" not in done.stderr
    assert any("ulimit -n" in each.message for each in region.notices)
