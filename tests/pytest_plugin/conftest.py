import pytest

import cyclebench as cb

PRELUDE = """
import gc, os, sys, time
import pytest

def wait(ns=200_000):
    end = time.thread_time_ns() + ns
    while time.thread_time_ns() < end:
        pass
    return ns
"""


@pytest.fixture
def suite(pytester, monkeypatch):
    """Runs pytest on a source with only the named plugins. Gives the run, and the saved result if there is one."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")

    def run(source, *args, plugins=(), save=True):
        pytester.makepyfile(test_it=PRELUDE + source)
        loaded = [word for name in ("cyclebench", *plugins) for word in ("-p", name)]
        saving = ["--cyclebench-json=out.json", "--cyclebench-budget=0.15"] if save else []
        done = pytester.runpytest_subprocess(*loaded, *saving, *args, timeout=120)
        path = pytester.path / "out.json"
        return done, cb.load(path) if path.exists() else None

    return run
