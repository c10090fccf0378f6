"""Runs the loader, and sees to it that the module is unloaded whatever happens here."""

import contextlib
import errno
import os
import signal
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from cyclebench.errors import BenchmarkError, MachineError
from cyclebench.runners.kernel import status
from cyclebench.switches import debug

POLL_S = 0.1
UNLOAD_S = 15.0

# insmod tells its errno only as text. The numbers are Linux's, whichever system this is imported on.
_ENOKEY, _EKEYREJECTED = 126, 129
_REFUSALS = {
    _ENOKEY: ("this kernel loads only signed modules", status.SIGNING_REMEDY),
    _EKEYREJECTED: ("this kernel loads only signed modules", status.SIGNING_REMEDY),
    errno.EPERM: (
        "the kernel does not permit loading the module",
        "look in dmesg for lockdown or a security module; in a container, run it on the host",
    ),
}


def run_loader(folder: Path, samples: Path, patience_s: float, tick: Callable[[int], None]) -> None:
    """Run `folder`'s load.sh. It is given up when no round has ended for `patience_s`.

    `tick` is told now and then how many rounds have ended.
    The loader has a session of its own and unloads the module itself, so even killing us leaves none behind.
    """
    messages = samples.with_name("messages.txt")
    debug(f"running {folder}/load.sh")
    with messages.open("wb") as log:
        loader = subprocess.Popen(
            ["/bin/sh", str(folder / "load.sh"), str(samples)],
            env={"PATH": status.tool_path()},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        finished = _wait(loader, samples, patience_s, tick)
    finally:
        _stop(loader, messages)
    if not finished:
        raise BenchmarkError(f"a round did not end within {patience_s:.0f} s", "raise --timeout")
    if loader.returncode:
        raise _failure(messages.read_text(errors="replace"))


def _wait(
    loader: subprocess.Popen[bytes], samples: Path, patience_s: float, tick: Callable[[int], None]
) -> bool:
    size, rounds, since = 0, 0, time.monotonic()
    while time.monotonic() - since < patience_s:
        with contextlib.suppress(subprocess.TimeoutExpired):
            loader.wait(POLL_S)
            return True
        with contextlib.suppress(FileNotFoundError), samples.open("rb") as file:
            file.seek(size)
            if added := file.read():
                size, rounds, since = size + len(added), rounds + added.count(b"\nend "), time.monotonic()
        tick(rounds)
    return False


def _stop(loader: subprocess.Popen[bytes], messages: Path) -> None:
    if loader.poll() is not None:
        return
    with contextlib.suppress(ProcessLookupError):
        os.killpg(loader.pid, signal.SIGTERM)
    deadline = time.monotonic() + UNLOAD_S
    while loader.poll() is None and time.monotonic() < deadline:
        # A second Ctrl-C does not cut the unloading short.
        with contextlib.suppress(KeyboardInterrupt):
            time.sleep(POLL_S / 5)
    if loader.returncode is None:
        raise BenchmarkError(
            "a call has not returned, and kernel code cannot be killed",
            "the module is unloaded if it ever does; otherwise reboot",
        )
    if loader.returncode == MachineError.exit_status and "still loaded" in (
        text := messages.read_text(errors="replace")
    ):
        raise _failure(text)


def _failure(messages: str) -> MachineError:
    lines = messages.splitlines()
    own = [line.removeprefix("load.sh: ") for line in lines if line.startswith("load.sh: ")]
    detail = "\n".join(line for line in lines if not line.startswith("load.sh: "))
    for number, (cause, remedy) in _REFUSALS.items():
        if any(line.startswith("insmod") and os.strerror(number) in line for line in lines):
            return MachineError(cause, remedy, detail)
    cause, _, remedy = (own[-1] if own else "the loader failed").partition("; ")
    return MachineError(cause, remedy, detail)
