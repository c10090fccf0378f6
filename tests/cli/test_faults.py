"""A machine that refuses something gives one line and status 3, and a run leaves nothing behind."""

import os
import subprocess
import sys

import pytest

from cyclebench.machine import scratch

RUN = "run -c pass --budget 0.1"


@pytest.fixture
def shell(tmp_path):
    def run(before, words, program="-m cyclebench"):
        command = ["sh", "-c", f'{before}; exec "$0" {program} {words}', sys.executable]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)

    return run


def patched(code):
    return f"-c '{code}; from cyclebench.cli import main; main()'"


@pytest.mark.parametrize(
    ("before", "words", "said"),
    [
        (":", f"{RUN} >/dev/full", "No space left"),
        (":", f"{RUN} --json >/dev/full", "No space left"),
        (":", "events >/dev/full", "No space left"),
        (":", f"{RUN} >&-", "stdout is closed"),
        ("ulimit -n 8", RUN, "ulimit -n"),
    ],
)
def test_a_refusal_is_one_line(shell, before, words, said):
    done = shell(before, words)
    assert (done.returncode, len(done.stderr.splitlines())) == (3, 1) and said in done.stderr, done.stderr


def test_the_file_is_saved_when_nothing_can_be_printed(shell, cli):
    assert shell(":", f"{RUN} -o r.json >/dev/full 2>&1").returncode == 3
    assert "pass" in cli("report", "r.json").stdout


def test_no_usable_temporary_folder(shell):
    done = shell(":", RUN, patched('import tempfile; tempfile._candidate_tempdir_list = lambda: ["/proc"]'))
    assert (done.returncode, len(done.stderr.splitlines())) == (3, 1) and "TMPDIR" in done.stderr


@pytest.mark.parametrize(("words", "status"), [(RUN, 3), ("record true", 125)])
def test_a_fault_of_ours_is_not_a_tripped_gate(shell, words, status):
    done = shell(
        ":", words, patched("from cyclebench.machine import describe; describe.read_topology = None")
    )
    assert (done.returncode, len(done.stderr.splitlines())) == (status, 1) and "internal error" in done.stderr


def test_a_reader_that_has_left_is_not_a_tripped_gate():
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        done = subprocess.run(
            [sys.executable, "-m", "cyclebench", "--help"], stdout=pipe, stderr=subprocess.PIPE
        )
    assert (done.returncode, done.stderr) == (141, b"")


def test_a_small_file_needs_little_memory(shell, cli):
    cli(*RUN.split(), "-o", "r.json")
    done = shell("ulimit -v 1000000", "report r.json")
    assert done.returncode == 0 and "pass" in done.stdout


@pytest.mark.parametrize("verb", ["run", "compare"])
def test_workers_clean_up_as_python_does(document, write, tmp_path, verb):
    source = """
        import atexit, os, tempfile
        folder, file = tempfile.TemporaryDirectory(), tempfile.NamedTemporaryFile()
        marker = tempfile.mkdtemp()
        atexit.register(os.rmdir, marker)
        def bench_a(): return sum(range(99))
        def bench_b(): return sum(range(99))
    """
    write("tidy.py", source)
    (folder := tmp_path / "temporary").mkdir()
    assert len(document(verb, "tidy.py", env={"TMPDIR": str(folder)})["benchmarks"]) == 2
    assert not list(folder.iterdir())


@pytest.mark.slow
def test_an_exit_hook_that_hangs_is_cut_short(document):
    setup = "import atexit, time; atexit.register(time.sleep, 600)"
    assert document("run", "-c", "pass", "--setup", setup)["benchmarks"][0]["status"] == "ok"


def test_only_what_a_killed_run_left_is_swept(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    left, new, other = (
        tmp_path / name for name in (f"{scratch.PREFIX}left", f"{scratch.PREFIX}new", "other")
    )
    with scratch.temporary_folder() as in_use:
        for folder in (left, new, other):
            (folder / "tree").mkdir(parents=True)
        (link := tmp_path / f"{scratch.PREFIX}link").symlink_to(other)
        for folder in (left, other, in_use):
            os.utime(folder, (0, 0))
        with scratch.temporary_folder():
            assert not left.exists() and all(map(os.path.exists, (new, link / "tree", in_use)))
