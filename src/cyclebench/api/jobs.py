"""What `run` and `compare` share: their settings, and finding their targets."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypedDict

from cyclebench.counters.syntax import split_events
from cyclebench.errors import UsageError
from cyclebench.machine.affinity import choose_cpus
from cyclebench.model import Result, notices
from cyclebench.runners.process import ProcessRunner
from cyclebench.sampling.plan import DEFAULT_TIMEOUT_S, Progress, Settings
from cyclebench.suites import SUITES, suite_targets
from cyclebench.targets.bodies.statement import StatementCode
from cyclebench.targets.python import live_target
from cyclebench.targets.resolve import pick, resolve
from cyclebench.targets.target import Assembly, Statement, Target, TargetOptions
from cyclebench.text import did_you_mean
from cyclebench.units import to_sizes

Named = str | os.PathLike[str] | Callable[..., object]
"""A target as the Python interface takes it: the command line's text, or a live callable."""

AnyTarget = Named | Statement | Assembly | Target


class Options(TypedDict, total=False):
    """The keywords that `bench`, `run`, `compare` and `compare_all` all take."""

    args: Sequence[object]
    kwargs: Mapping[str, object]
    setup: Callable[..., object]
    fresh: bool
    events: str | Iterable[str]
    budget: float | None
    timeout: float | None
    trials: int | None
    cpus: str | Iterable[int] | None
    seed: int | None
    cc: str | None
    cflags: str | Sequence[str]
    ldflags: str | Sequence[str]
    signature: str | None
    arguments: Mapping[str, object]
    expect: object
    jobs: int | None
    simulate: bool
    kernel: bool
    kernel_headers: str | os.PathLike[str] | None


class Job(NamedTuple):
    """One call of `run` or `compare`, from any front end."""

    named: Sequence[AnyTarget]
    options: Mapping[str, Any]
    """The keywords of `Options`."""
    target_options: TargetOptions
    progress: Progress | None = None


_LIVE = ("args", "kwargs", "setup", "fresh")


def settings_from(options: Mapping[str, Any], also_count: Sequence[str] = ()) -> Settings:
    unknown = [name for name in options if name not in Options.__annotations__]
    if unknown:
        remedy = did_you_mean(unknown[0], Options.__annotations__, "pass the target's own with kwargs={...}")
        raise UsageError(f"there is no keyword {unknown[0]!r}", remedy)
    if options.get("simulate") and options.get("kernel"):
        raise UsageError("--simulate and --kernel are different runners", "choose one")
    if options.get("kernel_headers") and not options.get("kernel"):
        raise UsageError("--kernel-headers is for --kernel", "add that flag")
    events = options.get("events") or ()
    names = [
        name for text in ([events] if isinstance(events, str) else events) for name in split_events(text)
    ]
    timeout_s = options.get("timeout")
    return Settings(
        cpus=choose_cpus(options.get("cpus")),
        events=list(dict.fromkeys([*names, *also_count])),
        budget_s=options.get("budget"),
        timeout_s=DEFAULT_TIMEOUT_S if timeout_s is None else timeout_s,
        trials=options.get("trials"),
        seed=options.get("seed") or 0,
        jobs=options.get("jobs"),
    ).check()


def target_options_from(options: Mapping[str, Any], sizes: Iterable[int] | int | str | None) -> TargetOptions:
    expect = options.get("expect")
    return TargetOptions(
        sizes=None if sizes is None else to_sizes(sizes),
        cc=options.get("cc"),
        cflags=_words(options.get("cflags")),
        ldflags=_words(options.get("ldflags")),
        signature=options.get("signature"),
        arguments={name: str(value) for name, value in (options.get("arguments") or {}).items()},
        expect=None if expect is None else str(expect),
    )


def _words(flags: str | Sequence[str] | None) -> list[str]:
    if isinstance(flags, str):
        from cyclebench.targets.native.compiler import split_flags

        return split_flags(flags)
    return list(flags or ())


def _live_settings(options: Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(options.get("args", ()), tuple | list):
        raise UsageError("args is not a tuple", "write args=(value,)")
    return {name: options[name] for name in _LIVE if options.get(name) is not None}


def open_runner(job: Job, also_count: Sequence[str] = ()) -> ProcessRunner:
    """The runner for any job but the kernel's. `also_count` are the events that the job itself needs."""
    if job.options.get("simulate"):
        from cyclebench.api.simulate import open_simulator

        return open_simulator(job, also_count)
    return ProcessRunner(settings_from(job.options, also_count), job.progress)


def find_targets(job: Job, runner: ProcessRunner) -> list[Target]:
    """Resolve and compile everything before anything is measured, so that bad input fails at once."""
    named, options, live = job.named, job.target_options, _live_settings(job.options)
    if live and not any(map(callable, named)):
        raise UsageError(
            f"{next(iter(live))}= is for callables", "for a target named by text, use @cb.case in its file"
        )
    found: list[Target] = []
    for each in named:
        if isinstance(each, Target):
            found.append(each)
        elif callable(each):
            found.append(live_target(each, live))
        elif isinstance(each, Statement | Assembly):
            found += resolve(each, options, runner.inspect)
        elif not isinstance(each, str | os.PathLike):
            raise UsageError(
                f"a {type(each).__name__} is not a target", "pass the function itself, not its result"
            )
        elif (text := os.fspath(each)) in SUITES:
            found += suite_targets(text, options, runner.settings.cpus)
        else:
            found += resolve(text, options, runner.inspect)
    if job.options.get("simulate") and any(each.provider.is_live for each in found):
        raise UsageError(
            "a callable cannot be simulated, since Valgrind needs a new process",
            "name it as 'file.py:function'",
        )
    targets = pick(found, options.pattern)
    check_options_apply(targets, options)
    if options.disassemble:
        from cyclebench.targets.listing import with_listing

        targets = [with_listing(target) for target in targets]
    return targets


def check_options_apply(targets: Sequence[Target], options: TargetOptions) -> None:
    """An option that nothing uses is a mistake, and ignoring it would time something else than was meant."""
    parameters = {name for target in targets for name in target.parameters}
    for name in options.arguments:
        if name not in parameters:
            known = (
                f"choose from {', '.join(sorted(parameters))}" if parameters else "it is for native functions"
            )
            raise UsageError(f"--arg {name}: no function has a parameter of that name", known)
    if options.expect is not None and not any(target.call for target in targets):
        raise UsageError(
            "--expect has no native function to check", "in Python, assert in the benchmark's set-up"
        )
    if options.setup and not any(isinstance(target.provider, StatementCode) for target in targets):
        raise UsageError("--setup is for statements given with -c", "for a function, use @cb.case(setup=...)")


def note_sizes(result: Result, targets: Sequence[Target], options: TargetOptions) -> None:
    if options.sizes and all(target.size_use in ("none", "fixed") for target in targets):
        result.notices.append(notices.SIZE_UNUSED)
