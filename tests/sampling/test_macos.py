"""What differs on macOS, with stand-ins for its calls. No Mac has run these."""

import ctypes
import subprocess
import sys
from pathlib import Path

from cyclebench.machine.cpuinfo import CpuInfo
from cyclebench.machine.describe import name_cpu

CORE = Path(__file__).parents[2] / "csrc"


def test_an_involuntary_switch_counts_as_a_sleep(write, tmp_path):
    source = """
        #include <sys/resource.h>
        #include "sampling/thread_time.h"
        int getrusage(int who, struct rusage *usage) { return *usage = (struct rusage){.ru_nivcsw = 3}, 0; }
        int main(void) { cb_switches seen = cb_switches_open(); cb_switches_read(&seen); return (int)seen.sleeps; }
    """
    sources, program = [write("main.c", source), CORE / "sampling/thread_time.c"], tmp_path / "program"
    for flags, sleeps in (([], 0), (["-D__APPLE__"], 3)):
        subprocess.run(["cc", *flags, f"-I{CORE}", *sources, "-o", program], check=True)
        assert subprocess.run([program]).returncode == sleeps


def test_the_cpu_is_named(write, tmp_path, monkeypatch):
    source = """
        #include <stdio.h>
        #include <string.h>
        int sysctlbyname(const char *name, char *old, size_t *size, void *new, size_t new_size) {
            if (strcmp(name, "machdep.cpu.brand_string") || new || new_size) return -1;
            return *size = snprintf(old, *size, "Apple M3") + 1, 0;
        }
    """
    subprocess.run(
        ["cc", "-shared", "-fPIC", write("system.c", source), "-o", tmp_path / "system.so"], check=True
    )
    system = ctypes.CDLL(tmp_path / "system.so")
    monkeypatch.setattr(ctypes, "CDLL", lambda name: system)
    monkeypatch.setattr(sys, "platform", "darwin")
    assert name_cpu(CpuInfo(), None) == "Apple M3"
