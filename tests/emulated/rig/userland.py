"""The arm64 guest's disk (Python, gcc, make, kbuild, our dependencies), and the package built for it."""

import os
import shutil
import sys
import tomllib

from emulated.rig.debian import Archive
from emulated.rig.host import PROJECT, cached, call, require
from emulated.rig.kernel import kernel_folder
from emulated.rig.machines import ARM64

_RECIPE = 1
_PACKAGES = (
    *("python3", "gcc", "libc6-dev", "make", "kmod", "libc-bin", "libpfm4"),
    *("bash", "dash", "coreutils", "diffutils", "findutils", "grep", "mawk", "sed", "util-linux"),
)
_FILES = {
    "etc/passwd": "root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/tmp:/bin/sh\n",
    "etc/group": "root:x:0:\nnogroup:x:65534:\n",
    "usr/local/bin/cyclebench": "#!/usr/bin/python3\nfrom cyclebench.cli import main\nmain()\n",
}
# What the packages' install scripts would have linked.
_LINKS = {"cc": "gcc", "awk": "mawk"}


def disk_folder():
    """Holds `disk`, an ext4 image, and `include`, the headers of its Python."""
    dependencies = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]["dependencies"]
    release = (kernel_folder(ARM64) / "release").read_text()
    inputs = (_RECIPE, _PACKAGES, _FILES, dependencies, release)
    return cached("disk", inputs, lambda folder: _build_disk(folder, dependencies, release))


def _build_disk(folder, dependencies, release):
    mke2fs = require("mke2fs", "e2fsprogs")
    scratch = folder / "scratch"
    root, archive = scratch / "root", Archive(ARM64.debian, scratch / "apt")
    archive.unpack([*_PACKAGES, f"linux-headers-{release}"], root, dependencies=True)
    python = (root / "usr/bin/python3").readlink().name
    archive.unpack([f"lib{python}-dev"], scratch / "dev")
    shutil.copytree(scratch / "dev/usr/include", folder / "include")

    site = root / f"usr/local/lib/{python}/dist-packages"
    wheels = ["--only-binary=:all:", "--python-version", python.removeprefix("python")]
    wheels += [f"--platform=manylinux{tag}_aarch64" for tag in ("2014", "_2_28")]
    call(sys.executable, "-m", "pip", "install", "--no-compile", "--target", site, *wheels, *dependencies)
    (site / "project.pth").write_text("/project\n")
    for name, text in _FILES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
        (root / name).chmod(0o755)
    for name, target in _LINKS.items():
        (root / "usr/bin" / name).symlink_to(target)
    for name in ("doc", "man", "locale", "info"):
        shutil.rmtree(root / "usr/share" / name, ignore_errors=True)
    for library in (root / "usr/lib" / python, site):
        _byte_compile(python, library, root, "/")

    call(mke2fs, "-q", "-t", "ext4", "-O", "^has_journal", "-d", root, folder / "disk", "1500M")
    shutil.rmtree(scratch)


def build_package(folder):
    """Puts the working tree's package in `folder`, with its core compiled for the guest."""
    include = disk_folder() / "include"
    python = next(include.glob("python3*")).name
    compiler = require(f"{ARM64.cross_prefix}gcc", "gcc-aarch64-linux-gnu and libc6-dev-arm64-cross")
    folders = [PROJECT / "csrc", PROJECT / "src/cyclebench", PROJECT / "src/cyclebench/include"]
    files = sorted(path for each in folders for path in each.rglob("*.[ch]"))
    flags = ["-O2", "-std=gnu11", "-Wall", "-Wextra", "-Wshadow", "-Werror", "-D_GNU_SOURCE=1", "-DNDEBUG"]
    flags += ["-shared", "-fPIC", "-fvisibility=hidden", "-pthread"]

    def build(output):
        sources = sorted(folders[0].rglob("*.c"))
        paths = [f"-I{path}" for path in (*folders, include / python, include)]
        call(compiler, *flags, *paths, *sources, "-o", output / "_core.so", "-ldl", "-lm")

    core = cached("core", (flags, python, [path.read_bytes() for path in files]), build)
    package = folder / "cyclebench"
    shutil.copytree(PROJECT / "src/cyclebench", package, ignore=shutil.ignore_patterns("__pycache__", "*.so"))
    shutil.copy(core / "_core.so", package)
    _byte_compile(python, package, folder, "/project")
    folder.chmod(0o755)


def _byte_compile(python, folder, host_prefix, guest_prefix):
    """Saves the guest many seconds, if the host has a Python of the same version."""
    ours = f"python{sys.version_info.major}.{sys.version_info.minor}"
    interpreter = sys.executable if ours == python else shutil.which(python, path=os.defpath)
    if interpreter:
        options = ["-q", "--invalidation-mode=unchecked-hash", "-s", host_prefix, "-p", guest_prefix]
        call(interpreter, "-m", "compileall", *options, folder)
