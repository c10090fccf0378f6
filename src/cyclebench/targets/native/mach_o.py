"""The debug information of a Mach-O object file, as macOS's compilers make it. It needs no relocation."""

import inspect
import io
from pathlib import Path
from typing import Any

from elftools.dwarf.dwarfinfo import DebugSectionDescriptor, DwarfConfig, DWARFInfo
from macholib.MachO import MachO


def dwarf_of(path: Path) -> Any:
    """As pyelftools gives it for an ELF file."""
    data, found = path.read_bytes(), {}
    for _, command, sections in MachO(str(path)).headers[0].commands:
        for each in sections if hasattr(command, "nsects") else ():
            name = each.sectname.rstrip(b"\0").decode().removeprefix("__")
            stream = io.BytesIO(data[each.offset : each.offset + each.size])
            found[f"{name}_sec"] = DebugSectionDescriptor(stream, name, each.offset, each.size, each.addr)
    # Each version of pyelftools wants an argument for every section that it knows.
    known = [name for name in inspect.signature(DWARFInfo).parameters if name.endswith("_sec")]
    reader: Any = DWARFInfo
    return reader(DwarfConfig(True, "", 8), **{name: found.get(name) for name in known})
