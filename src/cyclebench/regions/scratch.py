"""The private folder into which a recorded program's processes map their regions."""

import os
import resource
import shutil
import tempfile
from typing import NamedTuple

from cyclebench.errors import MachineError
from cyclebench.faults import refused
from cyclebench.model import Notice, notices
from cyclebench.regions.records import CHUNK, VERSION, Record, add_records, read_records
from cyclebench.regions.sums import RegionSums
from cyclebench.regions.watch import TASKS_FILE

CHUNK_BYTES = 1 << 16
IN_MEMORY = "/dev/shm"
IN_MEMORY_ROOM_BYTES = 1 << 30


class Gathered(NamedTuple):
    sums: dict[str, RegionSums]
    pids: set[int]
    """Of the processes that finished a region."""
    notices: list[Notice]
    ran_tasks: bool


def make_folder() -> str:
    """In memory where possible: writing pages back to a disk makes the program fault on them again."""
    in_memory = (
        "TMPDIR" not in os.environ
        and os.access(IN_MEMORY, os.W_OK)
        and shutil.disk_usage(IN_MEMORY).free > IN_MEMORY_ROOM_BYTES
    )
    if 0 <= resource.getrlimit(resource.RLIMIT_FSIZE)[0] < CHUNK_BYTES:
        raise MachineError("the limit on file size is too low for scratch files", "raise `ulimit -f`")
    try:
        return os.path.abspath(tempfile.mkdtemp(prefix="cyclebench-", dir=IN_MEMORY if in_memory else None))
    except OSError as error:
        raise refused("make a scratch folder", error) from None


def _read_chunk(path: str, stores: dict[tuple[int, int], list[Record]]) -> str | None:
    """Add a file's records to their store. Returns what is wrong with it, if anything."""
    try:
        with open(path, "rb") as file:
            data = file.read()
    except OSError as error:
        return f"a scratch file could not be read ({error.strerror})"
    if not data or len(data) % CHUNK_BYTES:
        return "a process could not finish a scratch file; check that TMPDIR has room"
    try:
        records = read_records(data)
        if first := next(records, None):
            if first.kind != CHUNK or first.numbers[0] != VERSION:
                return "a process uses another version of cyclebench; build it again with this one"
            stores.setdefault((int(first.numbers[1]), int(first.numbers[2])), []).extend(records)
    except ValueError:
        return "a scratch file is damaged, so the program may have written over its own memory"
    return None


def _is_running(pid: int) -> bool:
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            return file.read().rpartition(b")")[2].split()[0] != b"Z"
    except (OSError, IndexError):
        return False


def gather(folder: str) -> Gathered:
    """The regions of every process, added up by name."""
    stores: dict[tuple[int, int], list[Record]] = {}
    try:
        names = os.listdir(folder)
        faults = [_read_chunk(os.path.join(folder, name), stores) for name in names if name != TASKS_FILE]
    except OSError:
        names, faults = [], ["the scratch folder was removed while the program ran"]
    found = [notices.entries_missing(why) for why in dict.fromkeys(faults) if why]

    sums: dict[str, RegionSums] = {}
    pids = {pid for (pid, _), records in stores.items() if add_records(sums, records)}
    if any(map(_is_running, pids)):
        found.append(notices.OUTLIVED)
    return Gathered(sums, pids, found, TASKS_FILE in names)
