"""A run with --cyclebench: stands in for pytest-benchmark, gathers what the tests measured, and reports it."""

import contextlib
from collections.abc import Generator
from pathlib import Path
from typing import Any

import msgspec
import pytest

from cyclebench import signals
from cyclebench.api.document import new_result
from cyclebench.api.keywords import new_request
from cyclebench.counters.planning import plan_events
from cyclebench.errors import CyclebenchError, UsageError
from cyclebench.model import Result, notices
from cyclebench.model.file import check_writable, encode
from cyclebench.pytest_plugin.in_test import InTestFixture
from cyclebench.pytest_plugin.measuring import MEASURED, default_options
from cyclebench.targets.pytests import stand_in
from cyclebench.targets.pytests.fixture import GROUPINGS
from cyclebench.targets.pytests.plugin import Fixtures, is_benchmark
from cyclebench.worker import resources


def take_over(config: pytest.Config) -> None:
    try:
        MeasuringSession(config).replace_originals(config)
    except CyclebenchError as error:
        raise pytest.UsageError(f"cyclebench: {error}") from None


class MeasuringSession(Fixtures):
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._by_test: dict[str, Result] = {}
        self._failed: set[str] = set()
        self._result: Result | None = None
        self._saved = ""
        self._settings = new_request("run", (), **default_options(config)).settings
        plan_events(self._settings.events)
        path = config.getoption("cyclebench_json")
        self._path: Path | None = None if path is None else config.invocation_params.dir / path
        if self._path:
            check_writable(self._path)
        if stand_in.option(config, "compare-fail"):
            raise UsageError(
                "--benchmark-compare-fail would check nothing here",
                "save with --cyclebench-json, then run `cyclebench compare OLD NEW --fail-above 5%`",
            )
        for grouping in (stand_in.option(config, "group-by") or "group").split(","):
            if grouping not in GROUPINGS and not grouping.startswith("param:"):
                raise UsageError(f"cannot group by {grouping!r}", f"use {', '.join(GROUPINGS)} or param:NAME")

    def new_fixture(self, node: pytest.Item) -> InTestFixture:
        return InTestFixture(node, self._own_descriptors)

    @pytest.hookimpl(trylast=True)
    def pytest_sessionstart(self) -> None:
        self._own_descriptors = resources.descriptors()
        handlers = contextlib.ExitStack()
        handlers.enter_context(signals.interrupting())
        self._config.add_cleanup(handlers.close)

    def pytest_collection_modifyitems(self, config: pytest.Config, items: list[pytest.Item]) -> None:
        only = stand_in.option(config, "only")
        for item in items:
            measures = is_benchmark(item) or "cyclebench" in getattr(item, "fixturenames", ())
            if only and not measures:
                item.add_marker(pytest.mark.skip(reason="not a benchmark (--benchmark-only)"))
            elif measures and not only and stand_in.typed(config, "skip"):
                item.add_marker(pytest.mark.skip(reason="a benchmark (--benchmark-skip)"))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, None]:
        """Results travel as text on the last report, which xdist carries from its workers."""
        report = (yield).get_result()
        if report.when == "teardown" and MEASURED in item.stash:
            measured = item.stash[MEASURED]
            del item.stash[MEASURED]
            if hasattr(self._config, "workerinput"):
                for each in measured.benchmarks:
                    each.notices = [*each.notices, notices.XDIST]
            report.cyclebench = encode(measured).decode()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "setup":
            self._failed.discard(report.nodeid)
        if report.failed:
            self._failed.add(report.nodeid)
        if text := getattr(report, "cyclebench", None):
            measured = self._by_test[report.nodeid] = msgspec.json.decode(text, type=Result)
            for each in measured.benchmarks:
                if report.nodeid in self._failed and each.status == "ok":
                    each.notices.append(notices.TEST_FAILED)

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        if hasattr(self._config, "workerinput") or self._config.getoption("collectonly"):
            return
        result = self._result = new_result(None, self._settings.seed, list(self._settings.cpus))
        for measured in self._by_test.values():
            result.benchmarks += measured.benchmarks
            result.comparisons += measured.comparisons
        if exitstatus == pytest.ExitCode.INTERRUPTED:
            result.notices.append(notices.INTERRUPTED)
        if unserved := stand_in.unserved_options(self._config):
            result.notices.append(notices.ignored_options(unserved))
        # An earlier file at that path is worth more than the nothing that a broken run leaves.
        if self._path and (result.benchmarks or exitstatus == pytest.ExitCode.OK):
            try:
                result.save(self._path)
                self._saved = f"Saved to {self._path}"
            except CyclebenchError as error:
                self._saved = f"Not saved: {error}"
                session.exitstatus = exitstatus or pytest.ExitCode.USAGE_ERROR

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        from cyclebench.report.sections import all_blocks
        from cyclebench.report.terminal import to_text

        if self._result is None:
            return
        terminalreporter.section("cyclebench")
        text = to_text(all_blocks(self._result)) if self._result.benchmarks else "Nothing was measured."
        for line in [*text.splitlines(), *filter(None, [self._saved])]:
            terminalreporter.write_line(line)
