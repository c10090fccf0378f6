"""Real Open MPI, held to shared memory and loopback."""

import itertools
import json
import os
import shutil
import subprocess
import sys

import pytest

import cyclebench as cb

MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
MPIRUN += ["--mca", "pml", "ob1", "--mca", "btl", "self,vader", "--mca", "oob_tcp_if_include", "lo"]
# mpirun listens on every interface whatever it is told, so where possible it gets only loopback.
PRIVATE_NETWORK = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]
PONG = ["-m", "cyclebench", "pong", "--transport", "mpi"]


@pytest.fixture(scope="module")
def launcher(two_cpus):
    if not (shutil.which("mpirun") and shutil.which("mpicc")):
        pytest.skip("needs mpirun and mpicc")
    if "Open MPI" not in subprocess.run(["mpirun", "--version"], capture_output=True, text=True).stdout:
        pytest.skip("needs Open MPI")
    private = shutil.which("unshare") and subprocess.run([*PRIVATE_NETWORK, "true"], capture_output=True)
    return [*PRIVATE_NETWORK, *MPIRUN] if private and private.returncode == 0 else MPIRUN


@pytest.fixture
def mpirun(launcher, tmp_path):
    def run(ranks, *args, status=0, env=None):
        done = subprocess.run(
            [*launcher, "--timeout", "150", "-n", str(ranks), sys.executable, *args],
            cwd=tmp_path,
            env={**os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=180,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run


def test_two_ranks_print_and_save_once(mpirun, two_cpus, cpus_option, tmp_path):
    done = mpirun(2, *PONG, "--size", "8,64K", "--count", "200", "--json", "-o", "out.json", *cpus_option)
    document = json.loads(done.stdout)
    assert document == json.loads((tmp_path / "out.json").read_text())
    for link, size in zip(document["links"], (8, 65536), strict=True):
        assert (link["ranks"], link["cpus"], link["size"], link["messages"]) == ([0, 1], two_cpus, size, 200)
        assert 10 < link["one_way_ns"]["value"] < 1e9 and link["stream_ns"] and link["inject_ns"]
    assert len(document["link_summary"]["sweeps"]) == 1


@pytest.mark.slow
def test_more_ranks_give_a_matrix_in_plain_text(mpirun, tmp_path):
    done = mpirun(3, *PONG, "-o", "out.json", env={"TERM": "xterm-256color"})
    result = cb.load(tmp_path / "out.json")
    assert [tuple(link.ranks) for link in result.links] == list(itertools.combinations(range(3), 2))
    assert all(len(set(link.cpus)) == 2 for link in result.links)
    assert result.link_summary.rank_nodes == [0, 0, 0] and result.link_summary.slow_links is not None
    assert done.stdout.count("between ranks") == 1 and "\x1b" not in done.stdout


@pytest.mark.slow
def test_the_function_twice_in_one_job(mpirun, tmp_path):
    program = """
import os, cyclebench as cb
cb.pong("mpi", count=9)
cb.pong("mpi", count=9, unpinned=True).save(os.environ["OMPI_COMM_WORLD_RANK"])
"""
    mpirun(2, "-c", program)
    links = cb.load(tmp_path / "0").links
    assert links == cb.load(tmp_path / "1").links and [link.pinned for link in links] == [True, False]


@pytest.mark.parametrize(
    ("ranks", "options", "env", "status", "cause"),
    [
        (1, [], {}, 2, "this job has one"),
        (2, ["--size", "0"], {}, 2, "out of range"),
        (2, ["--cpus", "0,60000"], {}, 2, "outside the allowed set"),
        (2, [], {"MPICC": "no-such-mpicc"}, 3, "was not found"),
    ],
)
def test_rank_0_alone_reports_an_error(mpirun, ranks, options, env, status, cause):
    assert mpirun(ranks, *PONG, *options, status=status, env=env).stderr.count(cause) == 1


@pytest.mark.slow
def test_a_stopped_rank_is_an_error(mpirun):
    program = """
import os, signal
from cyclebench.cli import main
from cyclebench.links import session, world
session.DEADLINE_S = 1
if os.environ["OMPI_COMM_WORLD_RANK"] == "1":
    world.World.play = lambda *args: os.kill(os.getpid(), signal.SIGSTOP)
main()
"""
    assert "stopped answering" in mpirun(2, "-c", program, *PONG[2:], status=3).stderr


def test_a_wrapper_script_builds_again_only_when_it_fronts_another_mpi(tmp_path, monkeypatch):
    from cyclebench.links.mpicc import build_loop

    if not shutil.which("mpicc"):
        pytest.skip("needs mpicc")
    wrapper, log = tmp_path / "mpicc", tmp_path / "log"
    wrapper.write_text(
        f'#!/bin/sh\n[ "$1" = -show ] && exec echo "$MPI"\necho "$MPI" >> "{log}"\nexec mpicc "$@"\n'
    )
    wrapper.chmod(0o755)
    monkeypatch.setenv("MPICC", str(wrapper))
    for name in ("first", "first", "second"):
        monkeypatch.setenv("MPI", name)
        assert build_loop().exists()
    assert log.read_text().split() == ["first", "second"]


def test_a_compiler_that_fails_is_quoted(tmp_path, monkeypatch):
    from cyclebench.links.mpicc import build_loop

    wrapper = tmp_path / "my mpicc"
    wrapper.write_text("#!/bin/sh\necho 'mpi.h: No such file' >&2; exit 1\n")
    wrapper.chmod(0o755)
    monkeypatch.setenv("MPICC", str(wrapper))
    with pytest.raises(cb.CyclebenchError, match=r"(?s)cannot build the MPI loop.*mpi\.h: No such file"):
        build_loop()
