"""What the launcher puts down to other processes. Load can only lengthen a sleep, so the bound holds on any machine."""

import os
import subprocess
import sys

import pytest

from cyclebench.targets.bodies.launcher import Launcher

SLEEP_NS = 10_000_000
SOURCE = f"""
    #include <time.h>
    int main(void) {{
        while (clock() < CLOCKS_PER_SEC / 200) {{}}
        return nanosleep(&(struct timespec){{0, {SLEEP_NS}}}, 0);
    }}
"""


@pytest.fixture
def busy_cpu():
    """This process and two that spin, all on one CPU."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(allowed)})
    spinners = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(2)]
    yield
    os.sched_setaffinity(0, allowed)
    for each in spinners:
        each.kill()
        each.wait()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux says how long a process waited for a CPU")
def test_the_launchers_own_wait_is_not_taken_from_a_commands_sleep(write, tmp_path, busy_cpu):
    subprocess.run(["cc", write("main.c", SOURCE), "-o", tmp_path / "main"], check=True)
    launcher = Launcher([str(tmp_path / "main")], "the command")
    launcher.prepare()
    launches = [launcher.launch(0) for _ in range(60)]
    launcher.close()
    assert min(each.elapsed_ns - each.waited_ns - each.first_thread_ns for each in launches) > 0.95 * SLEEP_NS
