"""Whether this machine can load a module, why not, and how to get there. Nothing here loads or builds one."""

import os
import shutil
from pathlib import Path

from cyclebench.errors import CyclebenchError, MachineError
from cyclebench.machine.check import Check
from cyclebench.machine.files import read_int, read_text
from cyclebench.runners.kernel.headers import find_headers
from cyclebench.switches import disabled

ROOT = Path("/")

_CAP_SYS_MODULE = 16
_ELSEWHERE = "write the module for another machine with --emit DIR"
SIGNING_REMEDY = (
    "write it with --emit DIR, run make there, sign cyclebench.ko with the kernel's scripts/sign-file "
    "and an enrolled key, and run load.sh"
)


def kernel_status() -> list[Check]:
    """Everything that `run --kernel` needs."""
    return _checks(None)


def require_loadable(headers: str | None) -> None:
    """Raise the first obstacle. Those that nothing on this machine can cure come first."""
    for check in _checks(headers):
        if not check.works:
            raise MachineError(f"--kernel cannot run here: {check.detail}", check.remedy)


def tool_path() -> str:
    """PATH, with the folders that `su` leaves out."""
    return os.pathsep.join([*os.get_exec_path(), str(ROOT / "usr/sbin"), str(ROOT / "sbin")])


def _checks(headers: str | None) -> list[Check]:
    if os.uname().sysname != "Linux":
        return [Check("kernel modules", False, "kernel mode is for Linux", _ELSEWHERE)]
    support = _support()
    if not support.works:
        return [support]
    return [support, _policy(), _permission(), _headers(headers), _tools()]


def _read(path: str) -> str:
    return read_text(str(ROOT / path)) or ""


def _support() -> Check:
    subject = "kernel modules"
    if disabled("modules"):
        return Check(subject, False, "modules are off in CYCLEBENCH_DISABLE", "take `modules` out of it")
    if not (ROOT / "proc/modules").exists():
        remedy = f"boot one with CONFIG_MODULES, or {_ELSEWHERE}"
        return Check(subject, False, "this kernel has no module support", remedy)
    if read_int(str(ROOT / "proc/sys/kernel/modules_disabled")):
        return Check(subject, False, "kernel.modules_disabled is 1", "reboot without that setting")
    if "debugfs" not in _read("proc/filesystems").split():
        remedy = "boot one with CONFIG_DEBUG_FS, and without debugfs=off"
        return Check(subject, False, "this kernel has no debugfs, through which the samples come", remedy)
    return Check(subject, True, "this kernel loads modules, and has debugfs")


def _policy() -> Check:
    subject = "unsigned modules"
    lockdown = _read("sys/kernel/security/lockdown").partition("[")[2].partition("]")[0]
    if lockdown not in ("", "none"):
        cause = f"the kernel is locked down ({lockdown}), which bars unsigned modules and debugfs"
        return Check(subject, False, cause, "turn off Secure Boot, or boot without lockdown=")
    if _read("sys/module/module/parameters/sig_enforce") == "Y":
        return Check(subject, False, "this kernel loads only signed modules", SIGNING_REMEDY)
    return Check(subject, True, "no lockdown, and no signature is required")


def _permission() -> Check:
    subject = "permission to load"
    if os.geteuid() != 0:
        remedy = "run the command as root, if you trust the code with the whole machine"
        return Check(subject, False, "only root may load a module", remedy)
    fields = dict(line.split(":", 1) for line in _read("proc/self/status").splitlines() if ":" in line)
    if "CapEff" in fields and not int(fields["CapEff"], 16) >> _CAP_SYS_MODULE & 1:
        cause = "root lacks CAP_SYS_MODULE here, as in a container"
        return Check(subject, False, cause, f"run it on the host, or {_ELSEWHERE}")
    return Check(subject, True, "running as root")


def _headers(given: str | None) -> Check:
    subject, release = "kernel headers", os.uname().release
    try:
        headers = find_headers(given, ROOT)
    except CyclebenchError as error:
        return Check(subject, False, error.cause, error.remedy)
    if headers.release != release:
        cause = f"the headers are for Linux {headers.release}, and {release} is running"
        return Check(subject, False, cause, f"give the running kernel's, or {_ELSEWHERE}")
    return Check(subject, True, str(headers.folder))


def _tools() -> Check:
    subject = "tools for modules"
    for tool, package in (("make", "make"), ("insmod", "kmod"), ("rmmod", "kmod")):
        if not shutil.which(tool, path=tool_path()):
            return Check(subject, False, f"{tool} is missing", f"install {package}")
    return Check(subject, True, "make, insmod and rmmod are installed")
