"""Makes a thread-local variable cost in our library what it would in a program: no call into the loader."""

import functools
import os
from pathlib import Path
from typing import Any

# glibc has this much room to spare for libraries that are loaded late. Since 2.32, it can be told to keep more.
SPARE_BYTES, MAX_ALIGNMENT = 512, 64


@functools.cache
def direct_access_flags() -> list[str]:
    try:
        version = (os.confstr("CS_GNU_LIBC_VERSION") or "").removeprefix("glibc ").split(".")
        return ["-ftls-model=initial-exec"] if (int(version[0]), int(version[1])) >= (2, 32) else []
    except (ValueError, OSError):
        return []


def room_needed(library: Path) -> int | None:
    """The bytes to ask the loader for: 0 if it has enough, and None if it cannot place them."""
    from elftools.elf.elffile import ELFFile

    with library.open("rb") as file:
        elf: Any = ELFFile(file)
        for segment in elf.iter_segments("PT_TLS"):
            if segment["p_align"] > MAX_ALIGNMENT:
                return None
            return segment["p_memsz"] + 2 * SPARE_BYTES if segment["p_memsz"] > SPARE_BYTES / 4 else 0
    return 0
