"""Checks that the current folder does not hide the very package in which two environments differ."""

import json
import os
import subprocess
from collections.abc import Collection, Sequence
from pathlib import Path

from cyclebench.errors import UsageError
from cyclebench.targets.target import Interpreter
from cyclebench.worker.messages import Reported

_FIND = """
import importlib.util, json, sys
found = {name: importlib.util.find_spec(name) for name in sys.argv[1:]}
print(json.dumps({name: spec.origin for name, spec in found.items() if spec and spec.has_location}))
"""


def check_not_hidden(sides: Sequence[tuple[Interpreter, Sequence[Reported]]]) -> None:
    """Raise if every side imported a package from one place, though their own copies of it differ."""
    loaded = [{path for each in reports for path in each.modules} for _, reports in sides if reports]
    common = set.intersection(*loaded) if len(loaded) > 1 else set()
    names = {name for _, reports in sides for each in reports for name in each.packages}
    origins = {
        name: path for path in sorted(common, key=len, reverse=True) if (name := _name_of(path)) in names
    }
    installed = [_installed(interpreter, origins) for interpreter, _ in sides] if origins else []
    for name, origin in origins.items():
        place = _place_of(origin)
        files = [Path(each).relative_to(place) for each in sorted(common) if Path(each).is_relative_to(place)]
        copies = [_place_of(each.get(name, origin)) for each in installed]
        if len({tuple(_content(copy / file) for file in files) for copy in copies}) > 1:
            raise UsageError(
                f"every side imports {name} from {place}, which hides the copies that the environments have",
                f"run from a folder that does not hold {place.name}, with the benchmarks outside it too; "
                "or uninstall those copies",
            )


def _installed(interpreter: Interpreter, names: Collection[str]) -> dict[str, str]:
    """Where an environment itself has these top-level modules."""
    done = subprocess.run(
        [interpreter.executable, "-B", "-I", "-c", _FIND, *filter(str.isidentifier, names)],
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    found: dict[str, str] = json.loads(done.stdout.splitlines()[-1]) if done.returncode == 0 else {}
    return found


def _place_of(origin: str) -> Path:
    """A package's folder, or a module's file."""
    return Path(origin).parent if os.path.basename(origin).startswith("__init__.") else Path(origin)


def _name_of(origin: str) -> str:
    return _place_of(origin).name.partition(".")[0]


def _content(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None
