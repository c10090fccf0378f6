"""Whether this machine can simulate, and how to get that."""

import os
import shutil
import subprocess
import sys

from cyclebench.errors import MachineError
from cyclebench.machine.affinity import allowed_cpus
from cyclebench.machine.check import Check
from cyclebench.machine.topology import alike_cpus, read_caches
from cyclebench.runners.simulator.geometry import geometry_of
from cyclebench.switches import disabled


def find_valgrind() -> str:
    if sys.platform != "linux" or os.uname().machine not in ("x86_64", "aarch64"):
        raise MachineError("--simulate needs Valgrind on Linux, on x86-64 or arm64", "use a Linux container")
    if disabled("valgrind"):
        raise MachineError("Valgrind is off in CYCLEBENCH_DISABLE", "remove it from that list")
    path = shutil.which("valgrind")
    if path is None:
        raise MachineError(
            "--simulate needs Valgrind, which is not in PATH", "install it, as with `apt install valgrind`"
        )
    return path


def simulator_status() -> list[Check]:
    """Whether Callgrind starts, and with which caches."""
    try:
        command = [find_valgrind(), "--command-line-only=yes", "--tool=callgrind", "--version"]
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", timeout=30
        )
    except MachineError as error:
        return [Check("simulator", False, error.cause, error.remedy)]
    except (OSError, subprocess.TimeoutExpired) as error:
        return [Check("simulator", False, f"Valgrind does not start: {error}", "install it again")]
    if done.returncode:
        reason = done.stderr.strip().partition("\n")[0]
        return [Check("simulator", False, f"Callgrind does not start: {reason}", "install Valgrind again")]
    geometry = geometry_of(read_caches(alike_cpus(allowed_cpus())[0]))
    return [Check("simulator", True, f"{done.stdout.strip()}, with {geometry}")]
