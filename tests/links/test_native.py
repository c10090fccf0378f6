"""The C loops alone: under sanitizers, and over a transport that spoils messages."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from cyclebench.errors import BenchmarkError
from cyclebench.links.session import Status, check_statuses

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
RING = ROOT / "csrc/links/ring.c"
NATIVE = ROOT / "src/cyclebench/links/native"
COMPILE = ["cc", "-std=gnu11", "-O1", "-g", "-pthread", "-D_GNU_SOURCE"]
COMPILE += [
    f"-I{ROOT / folder}" for folder in ("csrc", "csrc/links", "src/cyclebench", "src/cyclebench/include")
]

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")

# Size, ring and count: rings of one slot, a few and many, each lapped again and again.
SESSIONS = [
    (0, 0, 300),
    (1, 128, 300),
    (8, 8192, 3000),
    (29, 1024, 300),
    (240, 65536, 3000),
    (5000, 5000, 50),
]


def run(*command):
    # Older sanitizers cannot map their shadow under the widest address randomisation.
    fixed = ["setarch", os.uname().machine, "-R"]
    usable = shutil.which("setarch") and not subprocess.run([*fixed, "true"], capture_output=True).returncode
    words = [*(fixed if usable else []), *map(str, command)]
    return subprocess.run(words, capture_output=True, text=True, timeout=150)


def build(folder, sanitizer, ring=RING):
    flags = [f"-fsanitize={sanitizer}", "-fno-sanitize-recover=all", "-o", folder / "program"]
    (folder / "empty.c").write_text("int main(void) { return 0; }")
    if run(*COMPILE, *flags, folder / "empty.c").returncode or run(folder / "program").returncode:
        pytest.skip(f"-fsanitize={sanitizer} does not work here")
    others = [
        ROOT / f"csrc/{name}.c" for name in ("links/line", "links/pair", "links/spin", "timers/calibrate")
    ]
    done = run(*COMPILE, *flags, HERE / "two_threads.c", ring, *others, "-lm")
    assert done.returncode == 0, done.stderr
    return folder / "program"


@pytest.mark.parametrize("sanitizer", ["thread", "address,undefined"])
@pytest.mark.slow
def test_ring_and_line_are_clean_under_a_sanitizer(tmp_path, sanitizer):
    program = build(tmp_path, sanitizer)
    for size, ring_bytes, count in SESSIONS:
        done = run(program, size, ring_bytes, count)
        assert (done.returncode, done.stdout, done.stderr) == (0, f"1 1 {count}\n", ""), size


@pytest.mark.parametrize("store", ["++out->count", "in->finished, in->count"])
def test_thread_sanitizer_would_see_either_release_weakened(tmp_path, store):
    source = RING.read_text()
    assert f"{store}, memory_order_release" in source
    weakened = tmp_path / "ring.c"
    weakened.write_text(source.replace(f"{store}, memory_order_release", f"{store}, memory_order_relaxed"))
    assert "data race" in run(build(tmp_path, "thread", weakened), 240, 4096, 300).stderr


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    program = tmp_path_factory.mktemp("faulty") / "program"
    done = run(*COMPILE, f"-I{NATIVE}", HERE / "faulty.c", "-o", program)
    assert done.returncode == 0, done.stderr
    return program


@pytest.mark.parametrize(
    ("fault", "size", "status"),
    [
        ("none", 240, Status.DONE),
        ("drop", 240, Status.LOST),
        ("drop", 1, Status.LOST),
        ("repeat", 8, Status.LOST),
        ("drop-timed", 240, Status.LOST),
        ("tear", 240, Status.TORN),
        ("tear", 13, Status.TORN),
    ],
)
def test_a_spoilt_message_is_caught(faulty, fault, size, status):
    assert int(run(faulty, fault, size).stdout) == status


@pytest.mark.parametrize(("status", "word"), [(Status.LOST, "lost"), (Status.TORN, "torn")])
def test_the_end_that_saw_the_fault_names_the_error(status, word):
    with pytest.raises(BenchmarkError, match=word):
        check_statuses("ring", [Status.SILENT, status])
