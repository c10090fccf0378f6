"""Workers whose core was shared wait, and try again. The goal is scripted, so the machine's load decides nothing."""

import sys

import pytest
from cyclebench.engine.measurement import Measurement
from cyclebench.engine.plan import Budget, Settings, Task
from cyclebench.engine.replicate import Effort
from cyclebench.engine.session import Session
from helpers import allowed_cpus, is_running

from cyclebench.targets.python import statement_target

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")


class Scripted:
    """Every worker is spoilt, until `goes` have been had."""

    workers_needed, max_workers, minds_sharing = 3, 99, True

    def __init__(self, goes, before_each=lambda places: None):
        self.goes, self.places, self.before_each = goes, [], before_each

    def default_budget(self, task):
        return Budget(600, 600, 600)

    def effort(self, measurement, allowance_s):
        self.before_each(self.places)
        return Effort(8, 0.01)

    def reached(self, measurement, settled):
        self.places.append(measurement.latest)
        return len(self.places) == self.goes

    def lingers(self, measurement):
        return False

    def is_spoilt(self, measurement, worker):
        return True


@pytest.fixture
def measure(tmp_path):
    def run(goal, statement="sum(range(99))", setup=""):
        log = tmp_path / "pids"
        setup = f"import os\nwith open({str(log)!r}, 'a') as log: print(os.getpid(), file=log)\n{setup}"
        measurement = Measurement(Task([statement_target(statement, setup)], None))
        with Session(Settings(allowed_cpus())) as session:
            session.measure([measurement], goal)
            pids = log.read_text().split()
            assert not any(map(is_running, pids))
        return measurement, pids

    return run


def test_spoilt_workers_take_turns_and_replace_their_samples(measure):
    goal = Scripted(goes=8)
    measurement, pids = measure(goal)
    assert goal.places == [0, 1, 2, 0, 1, 2, 0, 1]
    assert len(pids) == len(measurement.workers) == 3
    assert all(len(each.ns) <= 16 for each in measurement.replicates(0))


@pytest.mark.parametrize(
    "setup",
    [
        "import fcntl; lock = open(log.name); fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)",
        "import threading; threading.Thread(target=threading.Event().wait).start()",
        "os.posix_spawnp('sleep', ['sleep', '600'], os.environ)",
        "data = b'x' * (200 << 20)",
    ],
    ids=["lock", "thread", "child", "memory"],
)
def test_a_worker_that_holds_something_ends_before_the_next_starts(measure, setup):
    goal = Scripted(goes=4)
    measurement, pids = measure(goal, setup=setup)
    assert (goal.places, len(pids), measurement.errors) == ([0, 1, 2, 3], 4, {})


def test_a_failure_in_a_later_go_fails_the_benchmark(measure, tmp_path):
    flag = tmp_path / "flag"
    goal = Scripted(goes=8, before_each=lambda places: len(places) == 3 and flag.touch())
    measurement, pids = measure(goal, f"assert not os.path.exists({str(flag)!r}), 'too late'")
    assert "too late" in measurement.errors[0] and len(pids) == 3
