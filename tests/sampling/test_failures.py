import json
import signal
import subprocess
import sys

import pytest
from helpers import codes, is_running, only, wait_until

import cyclebench as cb


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("raise KeyError('oops')", ["KeyError: 'oops'", "three.py", "in bench_second"]),
        ("import ctypes; ctypes.string_at(0)", ["SIGSEGV"]),
        ("import os; os._exit(7)", ["status 7"]),
        ("raise SystemExit(0)", ["SystemExit"]),
        ("while True: pass", ["timed out", "--timeout"]),
    ],
)
def test_the_second_of_three_fails_and_the_others_are_reported_and_saved(
    document, write, tmp_path, body, expected
):
    write(
        "three.py",
        f"""
        def bench_first(): return sum(range(99))
        def bench_second():
            print("last words", flush=True)
            {body}
        def bench_third(): return sum(range(99))
    """,
    )
    result = document("run", "three.py", "--timeout", 1.5, "-o", "out.json", budget=0.1, status=3)
    assert [each["status"] for each in result["benchmarks"]] == ["ok", "failed", "ok"]
    failed = result["benchmarks"][1]
    assert (failed["ns"], failed["cycles"]) == (None, None)
    assert all(text in failed["error"] for text in [*expected, "last words"])
    assert json.loads((tmp_path / "out.json").read_text()) == result


def test_what_the_body_prints_stays_out_of_the_json(document):
    result = document("run", "-c", "print('noise'); os.write(1, b'more')", "--setup", "import os")
    assert only(result["benchmarks"])["status"] == "ok"


def test_the_api_raises_its_own_error():
    with pytest.raises(cb.CyclebenchError, match="ZeroDivisionError"):
        cb.bench(lambda: 1 / 0)
    assert only(cb.run(lambda: 1 / 0).benchmarks).status == "failed"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupt_keeps_finished_results_and_leaves_no_worker(write, tmp_path, number):
    write(
        "stuck.py",
        """
        import os, time
        def bench_quick(): return sum(range(99))
        def bench_stuck():
            with open("pid.tmp", "w") as file: file.write(str(os.getpid()))
            os.rename("pid.tmp", "pid")
            time.sleep(600)
    """,
    )
    command = [sys.executable, "-m", "cyclebench", "run", "stuck.py", "--budget", "0.1", "-o", "out.json"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        wait_until((tmp_path / "pid").exists)
        process.send_signal(number)
        assert "bench_quick" in process.communicate(timeout=30)[0]
    assert process.returncode == 130
    saved = cb.load(tmp_path / "out.json")
    assert only(saved.benchmarks).name == "bench_quick" and "interrupted" in codes(saved)
    assert not is_running(int((tmp_path / "pid").read_text()))


def test_an_unwritable_output_is_refused_before_measuring(cli, tmp_path):
    done = cli("run", "-c", "open('ran', 'w')", "-o", "absent/out.json", status=2)
    assert "absent" in done.stderr and not (tmp_path / "ran").exists()
