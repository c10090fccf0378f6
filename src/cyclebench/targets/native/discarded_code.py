"""Keeps the debug information of functions that the linker discarded from hiding that of the others.

A linker leaves such a function at address 0 with its full length, so a large one seems to cover the first real code.
"""

import contextlib
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Collection, Iterator
from typing import Any

from elftools.elf.elffile import ELFFile

# No function is taken to be longer than this. A large library, which is slow to read, has its code further on.
MAX_FUNCTION_BYTES = 1 << 19

_NOWHERE = (1 << 62).to_bytes(8, sys.byteorder)
_SET_ADDRESS = b"\x00\x09\x02"  # The instruction DW_LNE_set_address of a line table.
_RANGE_FROM_ZERO = re.compile(rb"<([0-9a-f]+)> +DW_AT_low_pc *: (?:0x)?0\n *<([0-9a-f]+)> +DW_AT_high_pc")


@contextlib.contextmanager
def without_discarded_code(path: str, addresses: Collection[int]) -> Iterator[str]:
    """The path of a file whose debug information is right at these addresses. It may be a corrected copy."""
    if min(addresses, default=MAX_FUNCTION_BYTES) >= MAX_FUNCTION_BYTES:
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        copy = os.path.join(folder, "library")
        made = subprocess.run(["objcopy", "--decompress-debug-sections", path, copy], capture_output=True)
        yield copy if not made.returncode and _move_discarded_code(copy) else path


def _move_discarded_code(path: str) -> bool:
    """Give it an address that no real code has. Says whether there was any."""
    with open(path, "r+b") as file:
        elf: Any = ELFFile(file)
        lines, entries = map(elf.get_section_by_name, (".debug_line", ".debug_info"))
        sequences = re.finditer(re.escape(_SET_ADDRESS + bytes(8)), lines.data())
        offsets = [lines["sh_offset"] + each.start() + len(_SET_ADDRESS) for each in sequences]
        if not offsets or not entries:
            return False
        offsets += [entries["sh_offset"] + each for each in _ranges_from_zero(path)]
        for offset in offsets:
            file.seek(offset)
            file.write(_NOWHERE)
    return True


def _ranges_from_zero(path: str) -> list[int]:
    """Where each function's or inlined call's first address lies in `.debug_info`, if that address is 0."""
    listing = subprocess.run(["readelf", "--debug-dump=info", path], capture_output=True).stdout
    found = ((int(low, 16), int(high, 16)) for low, high in _RANGE_FROM_ZERO.findall(listing))
    return [low for low, high in found if high - low == len(_NOWHERE)]
