"""Builds the MPI loop with the user's compiler wrapper."""

import contextlib
import fcntl
import os
import platform
import shlex
import shutil
from pathlib import Path

from cyclebench.clock import timebase
from cyclebench.errors import MachineError, UsageError
from cyclebench.machine.cache import cache_folder
from cyclebench.targets.native.compiler import Compiler, build_library, run_compiler

SOURCE = Path(__file__).parent / "native" / "mpi.c"
REMEDY = "install an MPI with its headers (libopenmpi-dev on Debian), or name its compiler in MPICC"


def build_loop() -> Path:
    """The shared library, from the build cache if it is there."""
    wrapper = _wrapper()
    flags = ["-O2", "-std=gnu11"]
    if timebase().source == "os-clock":
        flags.append("-DCB_FORCE_OS_CLOCK")
    try:
        # One wrapper may front several MPIs in turn, and nodes of several kinds may share the cache.
        in_force = run_compiler([*wrapper, "-show"]).stdout
        compiler = Compiler(wrapper, f"{platform.machine()} {in_force}", version_covers_command=True)
        with open(cache_folder("native") / "mpi.lock", "w") as lock:
            # One rank compiles for all. Where the file system has no locks, each compiles, and that is safe too.
            with contextlib.suppress(OSError):
                fcntl.flock(lock, fcntl.LOCK_EX)
            return build_library(compiler, "the MPI loop", flags, SOURCE)
    except UsageError as error:
        detail = error.detail or error.cause
        raise MachineError(f"{wrapper[0]} cannot build the MPI loop", REMEDY, detail) from None


def _wrapper() -> tuple[str, ...]:
    given = os.environ.get("MPICC", "").strip() or "mpicc"
    try:
        name, *options = [given] if shutil.which(given) else shlex.split(given)
    except ValueError:
        name, options = given, []
    path = shutil.which(name)
    if not path:
        raise MachineError(f"the MPI compiler {name!r} was not found", REMEDY)
    return (path, *options)
