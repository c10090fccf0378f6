"""Each obstacle to loading has its own message and remedy. The machine is a fake root folder."""

import os
import shutil
import sys

import pytest

from cyclebench.errors import MachineError
from cyclebench.runners.kernel import status

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="kernel mode is for Linux")

BUILD = f"lib/modules/{os.uname().release}/build"
FILES = {
    "proc/modules": "",
    "proc/filesystems": "nodev\tsysfs\nnodev\tdebugfs\n",
    "proc/self/status": "Name:\tpython\nCapEff:\t000001ffffffffff\n",
    "proc/sys/kernel/modules_disabled": "0\n",
    "sys/kernel/security/lockdown": "[none] integrity confidentiality\n",
    "sys/module/module/parameters/sig_enforce": "N\n",
    **dict.fromkeys(("sbin/make", "sbin/insmod", "sbin/rmmod"), ""),
}


@pytest.fixture
def root(tmp_path, monkeypatch, fake_headers):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    fake_headers(tmp_path / BUILD)
    monkeypatch.setattr(status, "ROOT", tmp_path)
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.delenv("CYCLEBENCH_DISABLE")
    return tmp_path


def refusal(headers=None):
    with pytest.raises(MachineError) as caught:
        status.require_loadable(headers)
    assert caught.value.remedy
    return str(caught.value)


def test_a_ready_machine_passes_every_check(root):
    status.require_loadable(None)
    assert [check.works for check in status.kernel_status()] == [True] * 5


@pytest.mark.parametrize(
    ("name", "text", "cause", "remedy"),
    [
        ("proc/modules", None, "no module support", "CONFIG_MODULES"),
        ("proc/sys/kernel/modules_disabled", "1", "modules_disabled", "reboot"),
        ("proc/filesystems", "nodev\tsysfs", "no debugfs", "CONFIG_DEBUG_FS"),
        ("sys/kernel/security/lockdown", "none [integrity] confidentiality", "locked down", "Secure Boot"),
        ("sys/module/module/parameters/sig_enforce", "Y", "only signed", "sign-file"),
        ("proc/self/status", "CapEff:\t00000000a80425fb", "CAP_SYS_MODULE", "on the host"),
        (f"{BUILD}/Makefile", None, "are not installed", "--kernel-headers"),
        ("sbin/insmod", None, "insmod is missing", "kmod"),
        ("sbin/make", None, "make is missing", "install make"),
    ],
)
def test_each_obstacle_is_named(root, name, text, cause, remedy):
    (root / name).unlink() if text is None else (root / name).write_text(text)
    [failed] = [check for check in status.kernel_status() if not check.works]
    assert cause in failed.detail and remedy in failed.remedy
    assert cause in refusal()


def test_a_user_is_told_to_be_root(root, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    assert "only root may load a module; run the command as root" in refusal()


def test_given_headers_replace_the_installed_ones_but_must_be_the_running_kernels(root, fake_headers):
    shutil.rmtree(root / BUILD)
    status.require_loadable(str(fake_headers(root / "same")))
    assert "are for Linux 1.2.3" in refusal(str(fake_headers(root / "other", release="1.2.3")))


def test_a_kernel_that_cannot_unload_is_refused(root, fake_headers):
    fake_headers(root / BUILD, without=["MODULE_UNLOAD"])
    assert "CONFIG_MODULE_UNLOAD" in refusal()
