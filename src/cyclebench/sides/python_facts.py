"""Says where a Python keeps its packages. Another interpreter runs this file's text, so it stands alone."""

from __future__ import annotations

import json
import os
import site
import sys
import sysconfig


def facts() -> dict[str, object]:
    sites = {*site.getsitepackages(), site.getusersitepackages()}
    path = [each for each in sys.path if isinstance(each, str)]
    first = next((at for at, each in enumerate(path) if each in sites), len(path))
    added = [each for each in path[first:] if os.path.isabs(each) and os.path.exists(each)]
    return {
        "executable": sys.executable,
        "base_executable": os.path.realpath(sys.executable),
        "base_home": os.path.dirname(os.path.realpath(getattr(sys, "_base_executable", sys.executable))),
        "version": list(sys.version_info[:3]),
        "is_free_threaded": bool(sysconfig.get_config_var("Py_GIL_DISABLED")),
        "prefix": os.path.realpath(sys.prefix),
        "base_prefix": os.path.realpath(sys.base_prefix),
        "scripts": sysconfig.get_path("scripts"),
        "path": added,
        "sites": [each for each in added if each in sites],
    }


if __name__ == "__main__":
    print(json.dumps(facts()))
