import json
import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")

pytest_plugins = ["pytester"]


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keeps the tests out of the user's cache. The emulated rig has a cache of its own."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CYCLEBENCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session", autouse=True)
def interruptible_children():
    """A background job has SIGINT ignored, and nohup SIGHUP. Every child would inherit that."""
    for number, handler in ((signal.SIGINT, signal.default_int_handler), (signal.SIGHUP, lambda *_: None)):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, handler)


@pytest.fixture
def cli(tmp_path):
    """Runs the real command in `tmp_path`, and checks its exit status unless `status` is None."""

    def run(*args, status=0, env=None, cwd=tmp_path, timeout=180, python=sys.executable, **more):
        done = subprocess.run(
            [python, "-m", "cyclebench", *map(str, args)],
            cwd=cwd,
            env={**os.environ, **(env or {})},
            capture_output=True,
            encoding="utf-8",
            timeout=timeout,
            **more,
        )
        assert status is None or done.returncode == status, (
            f"{done.returncode}\n{done.stdout[-3000:]}\n{done.stderr}"
        )
        return done

    return run


@pytest.fixture
def document(cli):
    """Runs a measuring verb with a short budget, and gives its result document."""

    def run(verb, *args, budget=0.3, **more):
        def refuse(constant):
            raise AssertionError(f"{constant} is not strict JSON")

        limit = ["--budget", budget] if budget else []
        return json.loads(cli(verb, "--json", *limit, *args, **more).stdout, parse_constant=refuse)

    return run


@pytest.fixture
def write(tmp_path):
    """Writes a file under `tmp_path`, with its indentation removed."""

    def put(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text), encoding="utf-8")
        return path

    return put


@pytest.fixture(scope="session")
def shared_data():
    """Public CPU dumps and latency matrices, which live beside the checkout and not in it."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data is not beside this checkout")
    return folder
