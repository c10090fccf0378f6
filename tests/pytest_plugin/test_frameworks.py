"""Tests that other plugins run, under both `pytest --cyclebench` and `cyclebench run --pytest`."""

import json
import os
import subprocess
import sys

import pytest


@pytest.fixture(params=["plugin", "command"])
def measure(request, tmp_path):
    """Gives each measured test's benchmark, and the text in which failures are reported."""

    def run(source, *plugins, fails=False):
        (tmp_path / "test_it.py").write_text(source)
        arguments = ["test_it.py", "-Werror::RuntimeWarning", *(f"-p{name}" for name in plugins)]
        if request.param == "plugin":
            command = [
                "pytest",
                "-pcyclebench",
                "--cyclebench-json=out.json",
                "--cyclebench-budget=0.1",
                *arguments,
            ]
        else:
            command = ["cyclebench", "run", "-o", "out.json", "--budget=0.1", "--pytest", " ".join(arguments)]
        env = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        done = subprocess.run(
            [sys.executable, "-m", *command],
            cwd=tmp_path,
            env=env,
            capture_output=True,
            text=True,
            timeout=180,
        )
        assert bool(done.returncode) == fails, done.stdout + done.stderr
        assert "never awaited" not in done.stdout
        saved = json.loads((tmp_path / "out.json").read_text())["benchmarks"]
        return {each["name"].rpartition(":")[2] for each in saved if each["ns"]}, " ".join(
            done.stdout.split()
        )

    return run


DJANGO = """
import django, pytest
from django.db import connection
from django.test import SimpleTestCase, TestCase

class TestIt(TestCase):
    def setUp(self):
        self.cursor = connection.cursor()

    @pytest.mark.benchmark
    def test_query(self):
        assert connection.in_atomic_block
        self.cursor.execute("select 1")

class TestSimple(SimpleTestCase):
    @pytest.mark.benchmark
    async def test_async(self): ...

    @pytest.mark.benchmark
    def test_skips(self):
        self.skipTest("not today")
"""


@pytest.mark.slow
def test_a_marked_test_in_a_django_test_case(measure, write, monkeypatch, tmp_path):
    write(
        "settings.py", "DATABASES = {'default': {'ENGINE': 'django.db.backends.sqlite3', 'NAME': ':memory:'}}"
    )
    write("pytest.ini", "[pytest]\nDJANGO_SETTINGS_MODULE = settings\npythonpath = .")
    assert measure(DJANGO, "django")[0] == {"test_query", "test_async"}


ECHO = """
import anyio, pytest

async def echo(requests, replies):
    async for each in requests:
        await replies.send(each)

@{fixture}
async def ask({needs}):
    requests, replies = anyio.create_memory_object_stream(), anyio.create_memory_object_stream()
    async def ask():
        ask.calls += 1
        await requests[0].send(7)
        return await replies[1].receive()
    ask.calls = 0
    {start}
    yield ask
    # If each call had a run and fixtures of its own, their start-up would be in the figure.
    assert ask.calls > 1
    await requests[0].aclose()

@pytest.mark.{marker}
@pytest.mark.benchmark
async def test_marked(ask):
    assert await ask() == 7

@pytest.mark.{marker}
async def test_awaited(benchmark, ask):
    assert await benchmark(ask) == 7
    assert await ask() == 7
"""
ASYNCIO_TASK = "task = __import__('asyncio').create_task(echo(requests[1], replies[0]))"
TRIO_TASK = "__import__('trio').lowlevel.spawn_system_task(echo, requests[1], replies[0])"
LOOPS = {
    "asyncio": ("__import__('pytest_asyncio').fixture", "", ASYNCIO_TASK),
    "trio": ("pytest.fixture", "nursery", "nursery.start_soon(echo, requests[1], replies[0])"),
    "anyio": (
        "pytest.fixture",
        "anyio_backend",
        f"{TRIO_TASK} if anyio_backend == 'trio' else ({ASYNCIO_TASK[7:]})",
    ),
}


@pytest.mark.parametrize("plugin", LOOPS)
@pytest.mark.slow
def test_async_tests_are_timed_in_the_loop_of_their_fixtures(measure, plugin):
    fixture, needs, start = LOOPS[plugin]
    measured, _ = measure(ECHO.format(fixture=fixture, needs=needs, start=start, marker=plugin), plugin)
    suffixes = ["[asyncio]", "[trio]"] if plugin == "anyio" else [""]
    assert measured == {name + suffix for name in ("test_marked", "test_awaited") for suffix in suffixes}


PEDANTIC = """
def test_needs_arguments(benchmark):
    items = []
    benchmark.pedantic(list.pop, args=(items,), setup=lambda items: items.append(1), rounds=3)

def test_needs_none(codspeed_benchmark):
    items = []
    codspeed_benchmark.pedantic(list.pop, args=(items,), setup=lambda: items.append(1), rounds=3)

def test_codspeed_passes_them(codspeed_benchmark):
    seen = []
    codspeed_benchmark.pedantic(lambda n: n, kwargs={"n": 1}, setup=lambda n=0: seen.append(n), rounds=3)
    assert seen == [1] * 3

def test_pytest_benchmark_does_not(benchmark):
    seen = []
    benchmark.pedantic(lambda n: n, kwargs={"n": 1}, setup=lambda n=0: seen.append(n), rounds=3)
    assert seen == [0] * 3
"""


def test_the_setup_of_pedantic_is_called_as_its_plugin_calls_it(measure):
    assert len(measure(PEDANTIC)[0]) == 4


UNMEASURED = """
import pytest

@pytest.mark.benchmark
def test_taken(): ...

class TestHidden:
    @pytest.fixture
    def benchmark(self):
        return lambda function: function()

    def test_hidden(self, benchmark):
        benchmark(int)

def test_unused(benchmark): ...

def test_measured(benchmark):
    benchmark.pedantic(int)
"""


def test_a_benchmark_that_we_do_not_measure_fails(measure, write):
    write(
        "conftest.py",
        "def pytest_pyfunc_call(pyfuncitem):\n    return pyfuncitem.name == 'test_taken' or None",
    )
    measured, output = measure(UNMEASURED, fails=True)
    assert measured == {"test_measured"}
    assert "a plugin runs this test in a way of its own" in output
    assert "another `benchmark` fixture hides ours" in output
