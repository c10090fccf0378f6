"""Small projects of each shape and build back end, and virtual environments to install them into."""

import json
import os
import subprocess
import sys
import sysconfig
from typing import NamedTuple

TURNS = "20000"
WORK = f"def work():\n    return sum(range({TURNS}))\n"
IGNORED = "build/\ntarget/\n*.egg-info/\n*.so\n__pycache__/\n"

# A division takes as long wherever its loop lies, so two builds differ only by their number of turns.
EXTENSION = f"""
#include <Python.h>
static PyObject *work(PyObject *self, PyObject *unused) {{
    volatile long x = 1;
    for (long turn = 0; turn < {TURNS}; turn++) x = 1000003 / (x | 1);
    return PyLong_FromLong({TURNS});
}}
static PyMethodDef methods[] = {{{{"work", work, METH_NOARGS, NULL}}, {{NULL}}}};
static struct PyModuleDef module = {{PyModuleDef_HEAD_INIT, "NAME", NULL, -1, methods}};
PyMODINIT_FUNC PyInit_NAME(void) {{ return PyModule_Create(&module); }}
"""
INNER = EXTENSION.replace("NAME", "_inner")
WRAPPER = "from pkg._inner import work\n"


def pyproject(backend, *requires, more="", name="pkg"):
    return (
        f"[build-system]\nrequires = {json.dumps(requires)}\nbuild-backend = '{backend}'\n"
        f"[project]\nname = '{name}'\nversion = '1'\n{more}\n"
    )


def setuptools(more="", *requires, **named):
    return pyproject("setuptools.build_meta", "setuptools", *requires, more=more, **named)


def setup_py(arguments, start=""):
    return f"from setuptools import Extension, setup\n{start}\nsetup({arguments})\n"


class Shape(NamedTuple):
    files: dict
    changed: str
    """The file that has the number of turns."""
    module: str = "pkg"
    folder: str = "."


SHAPES = {
    "flat": Shape(
        {"pyproject.toml": setuptools("[tool.setuptools]\npackages = ['pkg']"), "pkg/__init__.py": WORK},
        "pkg/__init__.py",
    ),
    "src": Shape(
        {"pyproject.toml": pyproject("hatchling.build", "hatchling"), "src/pkg/__init__.py": WORK},
        "src/pkg/__init__.py",
    ),
    "mapped": Shape(
        {
            "pyproject.toml": setuptools(
                "[tool.setuptools]\npackages = ['pkg']\npackage-dir = {pkg = 'lib'}"
            ),
            "lib/__init__.py": WORK,
        },
        "lib/__init__.py",
    ),
    "namespace": Shape(
        {
            "pyproject.toml": setuptools("[tool.setuptools.packages.find]\nwhere = ['python']"),
            "python/space/part.py": WORK,
        },
        "python/space/part.py",
        "space.part",
    ),
    "monorepo": Shape(
        {
            "packages/docparse/pyproject.toml": setuptools(name="docparse"),
            "packages/docparse/src/docparse/__init__.py": WORK,
            "packages/other/pyproject.toml": setuptools(name="other"),
            "packages/other/other.py": "",
        },
        "packages/docparse/src/docparse/__init__.py",
        "docparse",
        "packages/docparse",
    ),
    "extension": Shape(
        {
            "pyproject.toml": setuptools(),
            "setup.py": setup_py("packages=[], ext_modules=[Extension('fast', ['fast.c'])]"),
            "fast.c": EXTENSION.replace("NAME", "fast"),
        },
        "fast.c",
        "fast",
    ),
    "cython": Shape(
        {
            "pyproject.toml": setuptools("", "cython"),
            "setup.py": setup_py(
                "packages=['pkg'], ext_modules=cythonize('pkg/_inner.pyx')",
                "from Cython.Build import cythonize",
            ),
            ".gitignore": IGNORED + "*.c\n",
            "pkg/__init__.py": WRAPPER,
            "pkg/_inner.pyx": WORK,
        },
        "pkg/_inner.pyx",
    ),
    "meson-python": Shape(
        {
            "pyproject.toml": pyproject("mesonpy", "meson-python"),
            "meson.build": "project('pkg', 'c')\npy = import('python').find_installation(pure: false)\n"
            "py.extension_module('_inner', 'pkg/inner.c', subdir: 'pkg', install: true)\n"
            "py.install_sources('pkg/__init__.py', subdir: 'pkg')\n",
            "pkg/__init__.py": WRAPPER,
            "pkg/inner.c": INNER,
        },
        "pkg/inner.c",
    ),
    "scikit-build-core": Shape(
        {
            "pyproject.toml": pyproject("scikit_build_core.build", "scikit-build-core"),
            "CMakeLists.txt": "cmake_minimum_required(VERSION 3.18)\nproject(pkg C)\n"
            "find_package(Python COMPONENTS Interpreter Development.Module REQUIRED)\n"
            "python_add_library(_inner MODULE inner.c WITH_SOABI)\ninstall(TARGETS _inner DESTINATION pkg)\n",
            "src/pkg/__init__.py": WRAPPER,
            "inner.c": INNER,
        },
        "inner.c",
    ),
    "maturin": Shape(
        {
            "pyproject.toml": pyproject(
                "maturin",
                "maturin",
                "cffi",
                more="[tool.maturin]\nbindings = 'cffi'\npython-source = 'python'\nmodule-name = 'pkg._inner'",
            ),
            "Cargo.toml": "[package]\nname = 'pkg'\nversion = '1.0.0'\nedition = '2021'\n"
            "[lib]\nname = '_inner'\ncrate-type = ['cdylib']\n",
            "Cargo.lock": "# This file is automatically @generated by Cargo.\n# It is not intended for manual editing.\n"
            'version = 3\n\n[[package]]\nname = "pkg"\nversion = "1.0.0"\n',
            ".gitignore": IGNORED + "_inner/\n",
            "python/pkg/__init__.py": "from pkg._inner import lib\nwork = lib.work\n",
            "src/lib.rs": '#[no_mangle]\npub extern "C" fn work() -> u64 {\n'
            f"    let mut x = 1u64;\n    for _ in 0..{TURNS} {{\n"
            "        x = 1000003 / (unsafe { std::ptr::read_volatile(&x) } | 1);\n    }\n    x\n}\n",
        },
        "src/lib.rs",
    ),
}


def files_of(shape):
    benchmark = f"from {shape.module} import work\n\ndef bench_work():\n    work()\n"
    return {".gitignore": IGNORED, "benchmarks/speed.py": benchmark, **shape.files}


def slower(shape):
    return {shape.changed: shape.files[shape.changed].replace(TURNS, str(3 * int(TURNS)))}


class Venv:
    """An empty environment that also sees the tests' own packages, among them cyclebench and the back ends."""

    def __init__(self, folder):
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
        self.folder, self.python = folder, str(folder / "bin/python")
        (self.packages,) = folder.glob("lib/*/site-packages")
        (self.packages / "tests.pth").write_text(
            f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})"
        )
        tools = os.path.dirname(sys.executable)
        self.variables = {
            "PATH": os.pathsep.join([str(folder / "bin"), tools, os.environ["PATH"]]),
            "VIRTUAL_ENV": str(folder),
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        }

    def run(self, *command, cwd):
        done = subprocess.run(
            command, cwd=cwd, env=os.environ | self.variables, capture_output=True, text=True
        )
        assert not done.returncode, done.stdout + done.stderr
        return done.stdout

    def install(self, way, folder):
        pip, uv = [self.python, "-m", "pip", "install"], ["uv", "pip", "install", "--offline"]
        start = {"editable": [*pip, "-e"], "plain": pip, "uv": uv, "uv-editable": [*uv, "-e"]}[way]
        self.run(*start, ".", "--no-deps", "--no-build-isolation", cwd=folder)

    def snapshot(self):
        files = (path for path in self.folder.rglob("*") if path.is_file() and path.suffix != ".pyc")
        return {path: path.read_bytes() for path in files if not path.is_symlink()}

    def gate(self, repo, *arguments, status, limit="50%", env=None, **more):
        """The environment, as the checkout, must be left as it was."""
        before = self.snapshot()
        variables = self.variables | (env or {})
        done = repo.compare(*arguments, status=status, limit=limit, python=self.python, env=variables, **more)
        assert self.snapshot() == before
        return done
