"""How the loader is run and stopped. It is a stand-in that loads nothing."""

import errno
import os

import pytest

from cyclebench.errors import BenchmarkError, MachineError
from cyclebench.runners.kernel import loading

WAITS = """
trap 'sleep 0.2; touch "$1.unloaded"; exit 130' TERM
printf 'round 0\\nend 0\\n' > "$1"
sleep 60 & wait
"""


def run(folder, script, patience_s=60, tick=lambda rounds: None):
    (folder / "load.sh").write_text(script)
    loading.run_loader(folder, folder / "samples", patience_s, tick)


def test_ctrl_c_waits_until_the_module_is_unloaded(tmp_path):
    def tick(rounds):
        if rounds:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, WAITS, tick=tick)
    assert (tmp_path / "samples.unloaded").exists()


def test_a_round_that_does_not_end_is_given_up(tmp_path):
    with pytest.raises(BenchmarkError, match="raise --timeout"):
        run(tmp_path, WAITS, patience_s=1)
    assert (tmp_path / "samples.unloaded").exists()


def test_a_call_that_cannot_be_stopped_is_reported(tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "UNLOAD_S", 0.1)
    script = """trap '' TERM; echo > "$1"; for _ in $(seq 600); do [ -e "$1.done" ] || sleep 0.1; done"""
    with pytest.raises(BenchmarkError, match="cannot be killed"):
        run(tmp_path, script, patience_s=1)
    (tmp_path / "samples.done").touch()


@pytest.mark.parametrize(
    ("number", "message"),
    [
        (129, "only signed modules; .*sign-file"),
        (errno.EPERM, "lockdown"),
        (errno.ENOEXEC, "refused; build it"),
    ],
)
def test_a_refusal_by_the_kernel_gets_its_remedy(tmp_path, number, message):
    script = f"echo 'insmod: ERROR: {os.strerror(number)}'; echo 'load.sh: refused; build it' >&2; exit 3"
    with pytest.raises(MachineError, match=message) as caught:
        run(tmp_path, script)
    assert os.strerror(number) in caught.value.detail
