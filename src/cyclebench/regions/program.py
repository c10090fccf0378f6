"""Runs a program as if the shell had: with our descriptors, our terminal and its own signals."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from cyclebench import _core
from cyclebench.errors import UsageError
from cyclebench.machine.files import read_bytes
from cyclebench.model.regions import Recording
from cyclebench.regions.recorded_cycles import main_thread
from cyclebench.regions.scratch import make_folder
from cyclebench.regions.watch import Usage
from cyclebench.switches import debug

PASSED_ON = {
    signal.SIGHUP,
    signal.SIGINT,
    signal.SIGQUIT,
    signal.SIGABRT,
    signal.SIGUSR1,
    signal.SIGUSR2,
    signal.SIGALRM,
    signal.SIGTERM,
    signal.SIGWINCH,
}
# Python ignores these at start, and an ignored signal would stay so in the program.
_IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)


class Ended(NamedTuple):
    recording: Recording
    status: int
    """The exit status, or minus the signal."""
    pid: int
    usage: Usage


class Launcher:
    def __init__(self, folder: str, mask: set[int], witness: "subprocess.Popen[bytes] | None") -> None:
        self.folder = folder
        self._mask = mask
        self._witness = witness

    def run(self, command: Sequence[str], variables: Mapping[str, str]) -> Ended:
        """Run `command` to its end, with `variables` added to its environment."""
        environment = {**_our_environment(), **variables}
        start_ns = _core.os_clock_ns()
        try:
            pid = os.posix_spawnp(
                command[0], [*command], environment, setsigmask=self._mask, setsigdef=_IGNORED_BY_PYTHON
            )
        except (OSError, ValueError) as error:
            raise _cannot_run(command[0], error) from None
        while True:
            number = signal.sigwait({*PASSED_ON, signal.SIGCHLD})
            if number != signal.SIGCHLD:
                self._pass_on(number, pid)
                continue
            wall_ns = _core.os_clock_ns() - start_ns
            own_cpu_ns, own_switches = main_thread(pid)
            ended, wait_status, usage = os.wait4(pid, os.WNOHANG)
            if ended:
                break
        status = os.waitstatus_to_exitcode(wait_status)
        recording = Recording(
            command=[os.fsencode(word).decode(errors="backslashreplace") for word in command],
            exit_status=status if status >= 0 else None,
            signal=_signal_name(-status) if status < 0 else None,
            wall_ns=wall_ns,
            user_ns=round(usage.ru_utime * 1e9),
            system_ns=round(usage.ru_stime * 1e9),
        )
        switches = usage.ru_nvcsw + usage.ru_nivcsw  # Some sandboxes count none.
        cpu_ns, others = (usage.ru_utime + usage.ru_stime) * 1e9, max(switches - own_switches, 0)
        used = Usage(cpu_ns, switches or None, others, max(wall_ns - own_cpu_ns, 0))
        return Ended(recording, status, pid, used)

    def _pass_on(self, number: int, pid: int) -> None:
        with contextlib.suppress(OSError):
            if not (self._reached_the_group(number) and os.getpgid(pid) == os.getpgrp()):
                debug(f"record: passing on {_signal_name(number)}")
                os.kill(pid, number)

    def _reached_the_group(self, number: int) -> bool:
        witness = self._witness
        if witness and witness.stdin and witness.stdout:
            with contextlib.suppress(OSError):
                witness.stdin.write(bytes([number]))
                return bool(witness.stdout.read(1) == b"\1")
        return False


@contextlib.contextmanager
def launcher() -> Iterator[Launcher]:
    """With a scratch folder that lasts for the block. The signals stay blocked afterwards, so that the one
    which ended the program cannot also cut its report short."""
    signal.signal(signal.SIGCHLD, lambda *_: None)  # While it is ignored, there is no status to wait for.
    mask = {int(each) for each in signal.pthread_sigmask(signal.SIG_BLOCK, {*PASSED_ON, signal.SIGCHLD})}
    folder = make_folder()
    with contextlib.ExitStack() as stack:
        witness = _start_witness(folder)
        if witness:
            stack.enter_context(witness)
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        yield Launcher(folder, mask, witness)


def _start_witness(folder: str) -> "subprocess.Popen[bytes] | None":
    try:
        # Its command line avoids our name, or `pkill -f cyclebench` would look like a signal for the group.
        witness = subprocess.Popen(
            [os.path.realpath(sys.executable), "-I", "-S", "witness.py"],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=os.path.dirname(__file__),
            env={**os.environ, "FOLDER": folder},
        )
    except OSError as error:
        debug(f"record: no witness, so every signal is passed on: {error}")
        return None
    assert witness.stdout
    witness.stdout.read(1)  # Its start-up must not compete with the program.
    return witness


def _our_environment() -> dict[str, str]:
    """As it was given to us: under the C locale, Python sets LC_CTYPE for itself."""
    environment = dict(os.environ)
    given = read_bytes("/proc/self/environ")
    if given and b"\0LC_CTYPE=" not in b"\0" + given:
        environment.pop("LC_CTYPE", None)
    return environment


def _cannot_run(program: str, error: Exception) -> UsageError:
    if program.endswith(".py") and os.path.isfile(program):
        remedy = f"write `python {program}`"
    elif isinstance(error, FileNotFoundError) and os.path.isfile(program):
        remedy = "check its #! line" if os.sep in program else f"write ./{program}"
    else:
        remedy = "check the name, and that it is executable"
    return UsageError(f"cannot run {program!r} ({getattr(error, 'strerror', error)})", remedy)


def _signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"
