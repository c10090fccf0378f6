"""Makes a side's virtual environment, which is empty and lets the user's packages show through."""

import hashlib
import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from cyclebench.machine.cache import cache_folder
from cyclebench.sides.environments import Environment
from cyclebench.worker import layer as layer_module
from cyclebench.worker.layer import FIRST_PTH, LAST_PTH, Layer

MAX_SHEBANG_BYTES = 127

# pip writes the second form when the interpreter's path has a space in it, or is long.
_PYTHON_SCRIPT = re.compile(rb"#!(?:/bin/sh\n'''exec' ([^\n]*python[^\n]*)\n' '''|([^\n]*python[^\n]*))\n")


def plan_layer(
    environment: Environment,
    scratch: Path,
    trees: tuple[str, str],
    apart_from: Collection[str],
    editable_hooks: Collection[str],
) -> Layer:
    """`trees` are the side's root and the user's checkout, or are empty."""
    major, minor, _ = environment.version
    library = f"python{major}.{minor}t" if environment.is_free_threaded else f"python{major}.{minor}"
    prefix = scratch / "env"
    layer = Layer(
        str(prefix),
        str(prefix / "lib" / library / "site-packages"),
        str(scratch.parent / "bytecode"),
        environment.prefix,
        sorted({environment.scripts, os.path.dirname(environment.executable)}),
        [],
        list(editable_hooks),
        *trees,
        list(apart_from),
    )
    layer.user_path = list(map(layer.moved, environment.path))
    return layer


def write_layer(layer: Layer, environment: Environment, left_out: Collection[Path]) -> None:
    """`left_out` are the user's .pth files that belong to the project, for which the side gets its own."""
    prefix, packages = Path(layer.prefix), Path(layer.packages)
    for folder in (packages, prefix / "bin", prefix / "fallbacks", startup_folder(layer)):
        folder.mkdir(parents=True, exist_ok=True)
    major, minor, _ = environment.version
    (prefix / "pyvenv.cfg").write_text(
        f"home = {environment.base_home}\ninclude-system-site-packages = false\n"
        f"version = {'.'.join(map(str, environment.version))}\n"
    )
    (prefix / "lib64").symlink_to("lib")
    (prefix / "bin" / "activate").touch()  # The layer is already active wherever this can be run.
    for name in ("python", "python3", f"python{major}.{minor}"):
        (prefix / "bin" / name).symlink_to(environment.base_executable)
    _add_scripts(layer, environment)
    (packages / FIRST_PTH).write_bytes(
        b"\n".join([*map(os.fsencode, layer.user_path), *_startup_lines(environment, left_out), b""])
    )
    source, made = Path(layer_module.__file__).read_text(), f"Layer(**{arguments_of(layer)!a})"
    (packages / "_cyclebench_layer.py").write_text(f"{source}\n{made}.finish()\n")
    (packages / LAST_PTH).write_text("import _cyclebench_layer\n")
    (startup_folder(layer) / "sitecustomize.py").write_text(f"{source}\nstart_child({made})\n")
    _keep_bytecode_of(environment, Path(layer.bytecode))


def arguments_of(layer: Layer) -> dict[str, Any]:
    return dict(vars(layer))


def startup_folder(layer: Layer) -> Path:
    """It holds the side's `sitecustomize`, and comes first on PYTHONPATH."""
    return Path(layer.prefix, "startup")


def write_script(layer: Layer, script: Path) -> None:
    """Put a program into the layer's `bin`. If it is a Python script, the layer's Python will run it."""
    text, destination = script.read_bytes(), Path(layer.prefix, "bin", script.name)
    if start := _PYTHON_SCRIPT.match(text):
        shebang = os.fsencode(f"#!{layer.prefix}/bin/python")
        if b" " in shebang or len(shebang) > MAX_SHEBANG_BYTES:
            shebang = b"#!/usr/bin/env python"
        text = shebang + b"\n" + text[start.end() :]
    destination.unlink(missing_ok=True)
    destination.write_bytes(text)
    destination.chmod(0o755)


def _add_scripts(layer: Layer, environment: Environment) -> None:
    """A virtual environment's other programs are linked, so that `.venv/bin/NAME` finds them on a side too."""
    folder, python_folder = Path(environment.scripts), os.fsencode(os.path.dirname(environment.executable))
    for script in folder.iterdir() if folder.is_dir() else ():
        own = Path(layer.prefix, "bin", script.name)
        if os.path.lexists(own) or not script.is_file() or not os.access(script, os.R_OK | os.X_OK):
            continue
        with script.open("rb") as file:
            start = _PYTHON_SCRIPT.match(file.read(4096))
        if start and python_folder in start[0]:
            write_script(layer, script)
        elif environment.prefix != environment.base_prefix:
            own.symlink_to(script)


def _startup_lines(environment: Environment, left_out: Collection[Path]) -> Iterator[bytes]:
    """The lines of the user's .pth files that run code. Such a line may ask which folder it came from."""
    for site in environment.sites:
        for file in sorted(Path(site).glob("[!.]*.pth")):
            for line in () if file in left_out else code_lines(file):
                yield line.replace(b"sys._getframe(1).f_locals['sitedir']", ascii(site).encode())


def code_lines(pth_file: Path) -> list[bytes]:
    return [line for line in pth_file.read_bytes().splitlines() if line.startswith((b"import ", b"import\t"))]


def _keep_bytecode_of(environment: Environment, bytecode: Path) -> None:
    """Keep for later commands what is compiled of the user's packages. uv installs them without bytecode."""
    for site in environment.sites:
        link = bytecode / site.lstrip(os.sep)
        if not os.path.lexists(link):
            kept = cache_folder("bytecode") / hashlib.blake2b(os.fsencode(site), digest_size=8).hexdigest()
            for folder in (kept, link.parent):
                folder.mkdir(parents=True, exist_ok=True)
            link.symlink_to(kept)
