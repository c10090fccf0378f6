"""What `run` and `compare` share: opening a runner, and finding their targets."""

import functools
import os
from collections.abc import Sequence

from cyclebench.api.native_options import check_native_options, with_copied_data, with_toolchain
from cyclebench.api.request import Request
from cyclebench.errors import UsageError
from cyclebench.model import Result, notices
from cyclebench.runners.process import ProcessRunner
from cyclebench.sampling.plan import Progress
from cyclebench.suites import SUITES, suite_events, suite_targets
from cyclebench.targets.python import live_targets
from cyclebench.targets.resolve import pick, resolve
from cyclebench.targets.target import (
    Assembly,
    GoogleProgram,
    Interpreter,
    Program,
    Statement,
    Suite,
    Target,
    TargetOptions,
)
from cyclebench.text import clean_text


def interpreters_of(request: Request, runner: ProcessRunner) -> list[tuple[str, Interpreter]]:
    """Each with a label of its own."""
    found: dict[str, Interpreter] = {}
    for number, given in enumerate(request.pythons, 1):
        from cyclebench.sides.interpreters import find_interpreter

        label = clean_text(given)
        found[f"{label} #{number}" if label in found else label] = find_interpreter(
            given, runner.new_folder()
        )
    return list(found.items())


def options_for(request: Request, runner: ProcessRunner) -> TargetOptions:
    options = with_copied_data(request.target_options, runner.new_folder)._replace(scratch=runner.new_folder)
    return with_toolchain(options, request.toolchains[0]) if len(request.toolchains) == 1 else options


def open_runner(request: Request, progress: Progress | None) -> ProcessRunner:
    """The runner for any request but the kernel's."""
    if request.simulate:
        from cyclebench.api.simulate import open_simulator

        return open_simulator(request, progress)
    if request.criteria is None:
        needed = suite_events(request.named)
    else:
        needed = [] if request.criteria.metric.timed else [request.criteria.metric.name]
    events = dict.fromkeys([*request.settings.events, *needed])
    return ProcessRunner(request.settings._replace(events=list(events)), progress)


def find_targets(result: Result, request: Request, runner: ProcessRunner) -> list[Target]:
    """Resolve and compile everything before anything is measured, so that bad input fails at once."""
    label, interpreter = next(iter(interpreters_of(request, runner)), ("", None))
    named, live = request.named, request.call_settings
    options = options_for(request, runner)._replace(interpreter=interpreter)
    inspect = functools.partial(runner.inspect, interpreter=interpreter)
    found: list[Target] = []
    for each in named:
        if isinstance(each, Target):
            found.append(each)
        elif callable(each):
            found += live_targets(each, live, options.sweeps)
        elif isinstance(each, Statement | Assembly | Suite | Program):
            side = clean_text(each.text) if isinstance(each, GoogleProgram) and request.programs[1:] else None
            found += [target._replace(side=side) for target in resolve(each, options, inspect)]
        elif not isinstance(each, str | os.PathLike):
            raise UsageError(
                f"a {type(each).__name__} is not a target", "pass the function itself, not its result"
            )
        elif (text := os.fspath(each)) in SUITES:
            found += suite_targets(text, options, runner.settings.cpus)
        else:
            found += resolve(text, options, inspect)
    if request.simulate and any(each.provider.is_live for each in found):
        raise UsageError(
            "a callable cannot be simulated, since Valgrind needs a new process",
            "name it as 'file.py:function'",
        )
    targets = [each._replace(interpreter=interpreter) for each in pick(found, options.pattern)]
    check_options_apply(targets, options)
    if interpreter:
        check_interpreted(targets)
    if request.toolchains and not any(each.build for each in targets):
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


def note_sizes(result: Result, targets: Sequence[Target], options: TargetOptions) -> None:
    if options.sizes and all(target.size_use in ("none", "fixed") for target in targets):
        result.notices.append(notices.SIZE_UNUSED)
