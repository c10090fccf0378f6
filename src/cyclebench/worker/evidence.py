"""Gathers what a side loaded and opened, outside its timed samples."""

from __future__ import annotations

import os
import sys

from cyclebench import _core
from cyclebench.worker.redirect import READS_LOG, absolute_paths, files_in_event, is_project_file
from cyclebench.worker.resources import io_calls, read_proc

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from cyclebench.targets.bodies.project import Project
    from cyclebench.worker.messages import Reported

_RESOURCE_EVENTS = ("open", "os.", "socket.", "subprocess.", "sqlite3.", "fcntl.", "shutil.", "_thread.")


class Watcher:
    """An audit hook. Python cannot remove one, and with one `id()` and others are several times slower."""

    def __init__(self, project: Project | None) -> None:
        self.reads: set[str] = set()
        self.writes: set[str] = set()
        self.unchecked_child = False
        self.log = f"{project.scratch}/reads.{os.getpid()}" if project else None
        self._resource_events = 0
        if self.log:
            os.environ[READS_LOG] = self.log
        sys.addaudithook(self._note)

    def _note(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event.startswith(_RESOURCE_EVENTS):
            self._resource_events += 1
            self.reads.update(files_in_event(event, arguments))
        if event == "os.rename" or (event == "open" and arguments[2] & os.O_ACCMODE != os.O_RDONLY):
            self.writes.update(absolute_paths([arguments[event == "os.rename"]]))
        if event == "subprocess.Popen" and "python" in os.path.basename(os.fsdecode(arguments[0])):
            _, words, _, environment = arguments
            flags = map(os.fsdecode, words[1:3] if isinstance(words, list) else ())
            ignores_ours = any(
                flag[:1] == "-" and flag[1:].isalpha() and set(flag) & set("IES") for flag in flags
            )
            ours = os.environ.get("PYTHONPATH", "").partition(os.pathsep)[0]
            self.unchecked_child |= ignores_ours or (
                environment is not None and ours not in environment.get("PYTHONPATH", "")
            )

    def sees_resources(self, calls: Callable[[], object]) -> bool:
        """Native code raises no audit event, so the kernel's count of its reads and writes is looked at too."""
        idle = -io_calls() + io_calls()
        before, events = io_calls(), self._resource_events
        calls()
        return self._resource_events > events or io_calls() - before > idle


def add_evidence(reported: Reported, watcher: Watcher | None, own_descriptors: list[str]) -> None:
    maps = [
        row for line in read_proc("maps") if len(row := line.split(None, 5)) == 6 and row[5].startswith("/")
    ]
    images = absolute_paths(_core.dyld_images())
    reads = {*images, *(row[5] for row in maps)}
    for number in os.listdir("/proc/self/fd") if own_descriptors else ():
        fields = dict(line.split(None, 1) for line in read_proc(f"fdinfo/{number}")[:2])
        if fields and number not in own_descriptors and not int(fields["flags:"], 8) & os.O_WRONLY:
            reads.add(os.path.realpath(f"/proc/self/fd/{number}"))
    if watcher:
        reads |= watcher.reads
        watcher.reads.clear()  # A suite's next test is judged by its own.
        reported.writes, reported.unchecked_child = list(watcher.writes), watcher.unchecked_child
    if watcher and watcher.log and os.path.exists(watcher.log):
        with open(watcher.log, "rb") as log:
            reads.update(os.fsdecode(log.read()).split("\0")[:-1])
    reported.reads = list(reads)
    reported.modules = [path for module in list(sys.modules.values()) if (path := _file_of(module))]
    reported.libraries = list({row[5] for row in maps if "x" in row[1]}) if maps else images or None


def packages(project: Project | None) -> list[str]:
    files = {name: _file_of(module) for name, module in list(sys.modules.items())}
    theirs = {
        name.partition(".")[0]
        for name, path in files.items()
        if path and not (project and is_project_file(path, project.root, project.apart_from))
    }
    return sorted(theirs - {"cyclebench", *sys.stdlib_module_names})


def _file_of(module: object) -> str | None:
    """Without running a lazy module's hooks."""
    try:
        path = object.__getattribute__(module, "__dict__").get("__file__")
    except AttributeError:
        return None
    return os.path.abspath(path) if isinstance(path, str) else None
