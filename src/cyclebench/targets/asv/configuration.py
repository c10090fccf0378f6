"""Reads the few entries of `asv.conf.json` that we use, and gives the variables that asv sets for a suite."""

import json
import os
import re
import sys
from pathlib import Path

ASV_CONFIGURATIONS = ("asv.conf.json", "asv.conf.jsonc")

_STRING = r'"(?:\\.|[^"\\])*"'
_COMMENT = r"//[^\n]*|/\*.*?\*/"


def text_entry(configuration: Path, key: str) -> str | None:
    """The file is JSON with comments and trailing commas, which `json` cannot read whole."""
    pattern = rf'{_COMMENT}|"{key}"\s*:\s*({_STRING})|{_STRING}'
    found = re.findall(pattern, configuration.read_text("utf-8-sig", "replace"), re.DOTALL)
    values = [json.loads(each, strict=False) for each in found if each]
    return values[-1] if values else None


def benchmark_folder(configuration: Path) -> Path:
    return configuration.parent / (text_entry(configuration, "benchmark_dir") or "benchmarks")


def variables(folder: str) -> dict[str, str]:
    """As asv sets them for an existing environment. `folder` holds the benchmarks."""
    configuration = _configuration_of(Path(folder))
    root = configuration.parent if configuration else Path(folder).parent
    project = text_entry(configuration, "project") if configuration else None
    return {
        "ASV": "true",
        "ASV_CONF_DIR": str(root),
        "ASV_PROJECT": project or root.name,
        "ASV_ENV_TYPE": "existing",
        "ASV_ENV_NAME": "existing-py" + sys.executable.replace(os.sep, "_"),
        "ASV_ENV_DIR": sys.prefix,
    }


def _configuration_of(folder: Path) -> Path | None:
    """The nearest one that names this folder: above it, or in a folder beside it."""
    candidates = [parent / name for parent in folder.parents for name in ASV_CONFIGURATIONS]
    candidates += [each for name in ASV_CONFIGURATIONS for each in sorted(folder.parent.glob(f"*/{name}"))]
    for each in candidates:
        if os.access(each, os.R_OK) and os.path.realpath(benchmark_folder(each)) == os.path.realpath(folder):
            return each
    return None
