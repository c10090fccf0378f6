"""What a suite expects of pytest-benchmark and pytest-codspeed besides their fixtures: options, hooks and modules."""

import sys
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, module_from_spec
from typing import Any

import pytest

_BENCHMARK, _CODSPEED = "pytest_benchmark.plugin", "pytest_codspeed.plugin"
REPLACED = ("benchmark", "codspeed")
# Where a suite imports `BenchmarkFixture` from, for its annotations.
_MODULES = ("pytest_benchmark", "pytest_benchmark.fixture", "pytest_codspeed", _CODSPEED)

_FLAGS = ("skip", "only", "disable", "enable", "disable-gc", "autosave", "save-data", "verbose", "quiet")
_MAYBE_VALUED = ("warmup", "compare", "histogram", "netrc", "cprofile-dump")
_VALUED = (
    *("min-time", "max-time", "min-rounds", "precision", "confidence", "timer", "calibration-precision"),
    *("warmup-iterations", "save", "json", "cprofile", "cprofile-loops", "cprofile-top"),
    *("sort", "group-by", "columns", "name", "time-unit", "storage"),
)
_CODSPEED_VALUED = ("mode", "warmup-time", "max-time", "max-rounds")
_WRITE_FILES = ("json", "save", "autosave", "compare", "histogram", "cprofile")


class _Hooks:
    """Never called. pytest refuses a conftest.py that implements a hook which nobody has declared."""

    def pytest_benchmark_scale_unit(
        self, config: Any, unit: Any, benchmarks: Any, best: Any, worst: Any, sort: Any
    ) -> None: ...
    def pytest_benchmark_generate_machine_info(self, config: Any) -> None: ...
    def pytest_benchmark_update_machine_info(self, config: Any, machine_info: Any) -> None: ...
    def pytest_benchmark_generate_commit_info(self, config: Any) -> None: ...
    def pytest_benchmark_update_commit_info(self, config: Any, commit_info: Any) -> None: ...
    def pytest_benchmark_group_stats(self, config: Any, benchmarks: Any, group_by: Any) -> None: ...
    def pytest_benchmark_generate_json(
        self, config: Any, benchmarks: Any, include_data: Any, machine_info: Any, commit_info: Any
    ) -> None: ...
    def pytest_benchmark_update_json(self, config: Any, benchmarks: Any, output_json: Any) -> None: ...
    def pytest_benchmark_compare_machine_info(
        self, config: Any, benchmarksession: Any, machine_info: Any, compared_benchmark: Any
    ) -> None: ...


def _plugin(config: pytest.Config, module: str) -> object | None:
    """Under whatever name it was registered."""
    plugins = config.pluginmanager.get_plugins()
    return next((each for each in plugins if getattr(each, "__name__", None) == module), None)


def unregister(config: pytest.Config, modules: tuple[str, ...] = (_BENCHMARK, _CODSPEED)) -> None:
    for plugin in filter(None, (_plugin(config, each) for each in modules)):
        config.pluginmanager.unregister(plugin)


def declare_missing(config: pytest.Config, parser: pytest.Parser, fixture: type) -> None:
    """For a plugin that is not installed, accept the options and the imports that a project has for it."""
    missing = [name for name in _MODULES if not find_spec(name.partition(".")[0])]
    for name in missing:
        module = sys.modules[name] = module_from_spec(ModuleSpec(name, None, is_package=True))
        vars(module)["BenchmarkFixture"] = fixture
        package, _, last = name.rpartition(".")
        if package:
            setattr(sys.modules[package], last, module)
    if not _plugin(config, _CODSPEED):
        group = parser.getgroup("codspeed", "pytest-codspeed's options, which cyclebench accepts")
        group.addoption("--codspeed", action="store_true")
        for name in _CODSPEED_VALUED:
            group.addoption(f"--codspeed-{name}", metavar="VALUE")
    if _plugin(config, _BENCHMARK):
        return
    for hook in vars(_Hooks).values():
        if callable(hook):
            pytest.hookspec(hook)
    config.pluginmanager.add_hookspecs(_Hooks)
    group = parser.getgroup("benchmark", "pytest-benchmark's options, which cyclebench accepts")
    kinds: list[tuple[tuple[str, ...], dict[str, Any]]] = [
        (_FLAGS, {"action": "store_true"}),
        (_MAYBE_VALUED, {"nargs": "?", "const": True, "metavar": "VALUE"}),
        (_VALUED, {"metavar": "VALUE"}),
        (("compare-fail",), {"nargs": "+", "metavar": "VALUE"}),
    ]
    for names, kind in kinds:
        for name in names:
            group.addoption(f"--benchmark-{name}", **kind)


def option(config: pytest.Config, name: str) -> Any:
    return config.getoption(f"benchmark_{name.replace('-', '_')}", None)


def typed(config: pytest.Config, name: str) -> bool:
    """Whether a flag is on the command line: --cyclebench outranks an `addopts` that turns benchmarks off."""
    return f"--benchmark-{name}" in config.invocation_params.args


def unserved_options(config: pytest.Config) -> list[str]:
    """Those given that ask for an output which only pytest-benchmark makes."""
    return [f"--benchmark-{name}" for name in _WRITE_FILES if option(config, name)]
