"""What `run` and `compare` share: their settings, and finding their targets."""

import functools
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypedDict

from cyclebench.api.native_options import (
    Pairs,
    check_native_options,
    toolchains_of,
    with_copied_data,
    with_native_options,
    words_of,
)
from cyclebench.counters.syntax import split_events
from cyclebench.errors import UsageError
from cyclebench.machine.affinity import choose_cpus
from cyclebench.model import Result, notices
from cyclebench.runners.process import ProcessRunner
from cyclebench.sampling.plan import DEFAULT_TIMEOUT_S, Progress, Settings
from cyclebench.suites import SUITES, suite_targets
from cyclebench.targets.bodies.inline import StatementText
from cyclebench.targets.bodies.statement import StatementCode
from cyclebench.targets.python import live_targets
from cyclebench.targets.resolve import pick, resolve
from cyclebench.targets.sweeps import sweeps_from
from cyclebench.targets.target import (
    Assembly,
    Command,
    GoogleProgram,
    Interpreter,
    Program,
    PytestSuite,
    Statement,
    Suite,
    Target,
    TargetOptions,
)
from cyclebench.text import clean_text, did_you_mean
from cyclebench.units import to_sizes

Named = str | os.PathLike[str] | Callable[..., object]
"""A target as the Python interface takes it: the command line's text, or a live callable."""

AnyTarget = Named | Statement | Assembly | Suite | Program | Target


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
    arguments: Pairs
    inputs: str | Sequence[object] | None
    data: Pairs
    length: Pairs
    sweep: Mapping[str, Iterable[object]] | str | Sequence[str]
    toolchain: str | Sequence[str] | None
    command: str | Sequence[str] | None
    shell: bool
    prepare: str | None
    input: str | os.PathLike[str] | None
    ignore_failure: bool
    gbench: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | None
    expect: object
    jobs: int | None
    profile: bool
    simulate: bool
    kernel: bool
    kernel_headers: str | os.PathLike[str] | None
    pytest: str | Sequence[str] | None
    asv: str | os.PathLike[str] | None
    python: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | None


class Job(NamedTuple):
    """One call of `run` or `compare`, from any front end."""

    named: Sequence[AnyTarget]
    options: Mapping[str, Any]
    """The keywords of `Options`."""
    target_options: TargetOptions
    progress: Progress | None = None


def new_job(
    named: Sequence[AnyTarget], options: Mapping[str, Any], sizes: Iterable[int] | int | str | None
) -> Job:
    """A project's suites, which keywords name, come after the other targets."""
    suites: list[AnyTarget] = []
    if (arguments := options.get("pytest")) is not None:
        suites.append(
            PytestSuite(words_of(arguments if isinstance(arguments, str | list | tuple) else [arguments]))
        )
    if options.get("asv") is not None:
        from cyclebench.targets.project_suites import asv_suite

        suites.append(asv_suite(os.fspath(options["asv"])))
    named = [
        *named,
        *map(Command, texts_of(options, "command")),
        *map(GoogleProgram, texts_of(options, "gbench")),
    ]
    for name in ("shell", "prepare", "input", "ignore_failure"):
        if options.get(name) and not any(isinstance(each, Command) for each in named):
            raise UsageError(f"--{name.replace('_', '-')} is for --command", "add the command to measure")
    for runner in ("simulate", "kernel"):
        if options.get(runner) and any(isinstance(each, Program) for each in named):
            raise UsageError(f"--{runner} cannot run a whole program", "leave it out")
        if suites and options.get(runner):
            raise UsageError(f"--{runner} cannot run a pytest or asv suite", "name bench_* functions instead")
    if pythons_of(options) and options.get("kernel"):
        raise UsageError("--python does not work with --kernel, which runs only C", "leave it out")
    return Job([*named, *suites], options, target_options_from(options, sizes))


def pythons_of(options: Mapping[str, Any]) -> list[str]:
    return texts_of(options, "python")


def texts_of(options: Mapping[str, Any], keyword: str) -> list[str]:
    """Of a repeatable option."""
    given = options.get(keyword)
    return [os.fspath(each) for each in ([given] if isinstance(given, str | os.PathLike) else given or ())]


def interpreters_of(job: Job, runner: ProcessRunner) -> list[tuple[str, Interpreter]]:
    """Each with a label of its own."""
    found: dict[str, Interpreter] = {}
    for number, given in enumerate(pythons_of(job.options), 1):
        from cyclebench.sides.interpreters import find_interpreter

        label = clean_text(given)
        found[f"{label} #{number}" if label in found else label] = find_interpreter(
            given, runner.new_folder()
        )
    return list(found.items())


def options_for(job: Job, runner: ProcessRunner) -> TargetOptions:
    return with_copied_data(job.target_options, runner.new_folder)._replace(
        scratch=runner.new_folder, own_timeouts=job.options.get("timeout") is None
    )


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
        profile=bool(options.get("profile")),
    ).check()


def target_options_from(options: Mapping[str, Any], sizes: Iterable[int] | int | str | None) -> TargetOptions:
    common = TargetOptions(
        sizes=None if sizes is None else to_sizes(sizes),
        sweeps=sweeps_from(options.get("sweep")),
        profile=bool(options.get("profile")),
        shell=bool(options.get("shell")),
        prepare=options.get("prepare"),
        stdin=os.path.realpath(options["input"]) if options.get("input") else None,
        ignore_failure=bool(options.get("ignore_failure")),
    )
    return with_native_options(common, options)


def _live_settings(options: Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(options.get("args", ()), tuple | list):
        raise UsageError("args is not a tuple", "write args=(value,)")
    found = {name: options[name] for name in _LIVE if options.get(name) is not None}
    inputs = options.get("inputs")
    return found if inputs is None or isinstance(inputs, str) else found | {"inputs": list(inputs)}


def open_runner(job: Job, also_count: Sequence[str] = ()) -> ProcessRunner:
    """The runner for any job but the kernel's. `also_count` are the events that the job itself needs."""
    if job.options.get("simulate"):
        from cyclebench.api.simulate import open_simulator

        return open_simulator(job, also_count)
    return ProcessRunner(settings_from(job.options, also_count), job.progress)


def find_targets(result: Result, job: Job, runner: ProcessRunner) -> list[Target]:
    """Resolve and compile everything before anything is measured, so that bad input fails at once."""
    for flag, given in (("python", pythons_of(job.options)), ("toolchain", toolchains_of(job.options))):
        if len(given) > 1:
            raise UsageError(f"several --{flag} are the sides of a comparison", "use compare, or give one")
    label, interpreter = next(iter(interpreters_of(job, runner)), ("", None))
    named, live = job.named, _live_settings(job.options)
    options = options_for(job, runner)._replace(interpreter=interpreter)
    inspect = functools.partial(runner.inspect, interpreter=interpreter)
    if live and not any(map(callable, named)):
        raise UsageError(
            f"{next(iter(live))}= is for callables", "for a target named by text, use @cb.case in its file"
        )
    found: list[Target] = []
    for each in named:
        if isinstance(each, Target):
            found.append(each)
        elif callable(each):
            found += live_targets(each, live, options.sweeps)
        elif isinstance(each, Statement | Assembly | Suite | Program):
            side = (
                clean_text(each.text)
                if isinstance(each, GoogleProgram) and texts_of(job.options, "gbench")[1:]
                else None
            )
            found += [target._replace(side=side) for target in resolve(each, options, inspect)]
        elif not isinstance(each, str | os.PathLike):
            raise UsageError(
                f"a {type(each).__name__} is not a target", "pass the function itself, not its result"
            )
        elif (text := os.fspath(each)) in SUITES:
            found += suite_targets(text, options, runner.settings.cpus)
        else:
            found += resolve(text, options, inspect)
    if job.options.get("simulate") and any(each.provider.is_live for each in found):
        raise UsageError(
            "a callable cannot be simulated, since Valgrind needs a new process",
            "name it as 'file.py:function'",
        )
    targets = [each._replace(interpreter=interpreter) for each in pick(found, options.pattern)]
    check_options_apply(targets, options)
    if interpreter:
        check_interpreted(targets)
    if toolchains_of(job.options) and not any(each.build for each in targets):
        raise UsageError("--toolchain has nothing to compile", "leave it out")
    # Only a test's run says whether it skips, what its group is and whether it fixes its rounds.
    wanted = {
        at: each
        for at, each in enumerate(targets)
        if (each.provider.is_suite or interpreter) and not (each.error or each.absent)
    }
    tried = runner.try_out(list(wanted.values()), lambda each: each.sizes(options.sizes)[:1])
    for at, (target, _) in zip(wanted, tried, strict=True):
        targets[at] = target
    if interpreter:
        from cyclebench.sides.side import Side

        result.sides, result.machine.python = (
            [Side(label, interpreter).describe(tried)],
            interpreter.description,
        )
    if options.disassemble:
        from cyclebench.targets.listing import with_listing

        targets = [with_listing(target) for target in targets]
    return targets


def check_interpreted(targets: Sequence[Target]) -> None:
    for target in targets:
        if target.provider.is_live:
            raise UsageError("a callable cannot move to another interpreter", "name it as 'file.py:function'")
        if not target.provider.interpreted:
            raise UsageError(
                f"{target.name} is {'a program' if target.provider.launches else 'native code'}, "
                "which --python does not change",
                "leave one of them out",
            )


def check_options_apply(targets: Sequence[Target], options: TargetOptions) -> None:
    """An option that nothing uses is a mistake, and ignoring it would time something else than was meant."""
    check_native_options(targets, options)
    for name in options.sweeps:
        if not any(name in target.swept or target.error for target in targets):
            raise UsageError(
                f"--sweep {name}: no target has a parameter or a variable of that name", "check the name"
            )
    if options.setup and not any(
        isinstance(target.provider, StatementCode | StatementText) for target in targets
    ):
        raise UsageError("--setup is for statements given with -c", "for a function, use @cb.case(setup=...)")


def note_sizes(result: Result, targets: Sequence[Target], options: TargetOptions) -> None:
    if options.sizes and all(target.size_use in ("none", "fixed") for target in targets):
        result.notices.append(notices.SIZE_UNUSED)
