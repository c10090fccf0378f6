"""Runs an asv suite in a worker. As under asv, the suite is imported once, and each benchmark gets a fork."""

from __future__ import annotations

import importlib
import itertools
import os
import pickle
import pkgutil
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from asv_runner import discovery
from asv_runner.benchmarks.mark import SkipNotImplemented

from cyclebench import _core
from cyclebench.targets.asv.bodies import Skipped, body_of
from cyclebench.targets.bodies import Context, Ended, Found

if TYPE_CHECKING:
    from cyclebench.targets.bodies import Harness
    from cyclebench.targets.bodies.suite import AsvCase

# The status of a fork that has answered for its case. Any other is the benchmark's own doing.
_FINISHED = 75


class Driver:
    def __init__(self, suite: AsvCase, harness: Harness) -> None:
        self._suite, self._harness = suite, harness
        self._cases: dict[str, tuple[Any, int | None]] = {}
        self._found: list[Found] = []

    def run(self) -> None:
        self._suite.use_temporary_folder(self._suite.scratch)
        discovery.update_sys_path(self._suite.folder)
        self._discover()
        self._harness.offer(self._found)
        while case := self._harness.next_case():
            self._in_fork(lambda: self._run_case(*case))
        self._harness.end_case(Ended())

    def _discover(self) -> None:
        """asv's own walk stops at the first module that fails, so it is given one module at a time."""
        walk = discovery.disc_modules
        try:
            for name, module in self._modules(os.path.basename(self._suite.folder)):
                discovery.disc_modules = lambda *_, module=module, **__: [module]
                try:
                    for benchmark in list(discovery.disc_benchmarks(self._suite.folder)):
                        self._add(benchmark, getattr(module, "__file__", None) or "")
                except Exception as error:
                    self._add_error(name, error)
        finally:
            discovery.disc_modules = walk
        self._suite.note_import("")

    def _modules(self, full_name: str) -> Iterator[tuple[str, Any]]:
        name = full_name.partition(".")[2] or "."
        if name in self._suite.broken:
            self._found.append(Found(name, "none", [], error=self._suite.broken[name]))
            return
        self._suite.note_import(name)
        self._harness.beat()
        try:
            module = importlib.import_module(full_name)
        except BaseException as error:
            self._add_error(name, error)
            return
        yield name, module
        wanted = self._suite.files
        for inner in pkgutil.iter_modules(getattr(module, "__path__", ()), f"{full_name}."):
            file = os.path.join(
                getattr(inner.module_finder, "path", ""), f"{inner.name.rpartition('.')[2]}.py"
            )
            if wanted is None or inner.ispkg or file in wanted or not os.path.exists(file):
                yield from self._modules(inner.name)

    def _add_error(self, name: str, error: BaseException) -> None:
        import traceback

        summary = traceback.format_exception_only(error)[-1].strip()
        frames = [
            frame
            for frame in traceback.extract_tb(error.__traceback__)
            if "importlib" not in frame.filename and frame.filename != __file__
        ]
        detail = "".join(traceback.format_list(frames))
        self._found.append(Found(name, "none", [], error=f"cannot load it: {summary}\n{detail}"))

    def _add(self, benchmark: Any, file: str) -> None:
        unit = None if hasattr(benchmark, "benchmark_timing") else str(benchmark.unit)
        timeouts = benchmark.timeout, benchmark.setup_cache_timeout
        timeout_s = None if timeouts[0] is None else float(max(each or 0 for each in timeouts))
        for index, values in enumerate(itertools.product(*benchmark.params)):
            name = f"{benchmark.name}({', '.join(values)})" if values else benchmark.name
            if name not in self._cases:
                self._cases[name] = benchmark, index if values else None
                self._found.append(Found(name, "none", [], file, unit, timeout_s))

    def _in_fork(self, work: Callable[[], object]) -> None:
        """A fork would lose the threads that the import started, and with them their cost."""
        if sys.platform == "darwin" or threading.active_count() > 1:
            work()
            return
        sys.stdout.flush()
        if not (pid := self._harness.fork()):
            try:
                _core.die_with_parent()
                work()
            finally:
                os._exit(_FINISHED)
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        if status < 0:  # The worker ends as its fork did.
            if -status != signal.SIGKILL:
                signal.signal(-status, signal.SIG_DFL)
            os.kill(os.getpid(), -status)
        if status != _FINISHED:
            os._exit(status % 256)

    def _run_case(self, case: AsvCase, context: Context) -> None:
        try:
            if case.name not in self._cases:
                raise Skipped("this process did not find it, so its name or its parameters vary")
            benchmark, index = self._cases[case.name]
            benchmark.set_cache(self._cache_for(benchmark))
            if index is not None:
                benchmark.set_param_idx(index)
            self._harness.beat()
            if benchmark.do_setup():
                raise Skipped("its set-up raised NotImplementedError, or it skips these parameters")
            try:
                self._harness.measure(body_of(benchmark, context))
            finally:
                benchmark.do_teardown()
        except (Skipped, SkipNotImplemented) as skip:
            self._harness.end_case(Ended(str(skip) or "it raised SkipNotImplemented"))
        except BaseException as error:
            self._harness.fail(error)
        else:
            self._harness.end_case(Ended())

    def _cache_for(self, benchmark: Any) -> object:
        """`setup_cache` runs once for each side, in the folder in which its benchmarks then run."""
        key = benchmark.setup_cache_key
        folder = os.path.join(self._suite.scratch, str(key).replace(os.sep, "_")[-200:])
        os.makedirs(folder, exist_ok=True)
        os.chdir(folder)
        if key is None:
            return None
        if not os.path.exists("cache.pickle"):
            data = pickle.dumps(benchmark.do_setup_cache())
            with open(os.path.join(folder, "cache.pickle"), "wb") as output:
                output.write(data)
        with open(os.path.join(folder, "cache.pickle"), "rb") as file:
            return pickle.load(file)
