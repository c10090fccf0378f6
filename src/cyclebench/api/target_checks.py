"""Checks that need the targets themselves. An option that none of them uses is a mistake, and is refused."""

from collections.abc import Sequence

from cyclebench.errors import UsageError
from cyclebench.targets.kinds.named import Named
from cyclebench.targets.target import Target, TargetOptions


def check_options_apply(targets: Sequence[Target], options: TargetOptions) -> None:
    parameters = {name for target in targets for name in target.parameters}
    known = f"choose from {', '.join(sorted(parameters))}" if parameters else "it is for native functions"
    for flag, names in (("arg", options.arguments), ("data", options.data), ("length", options.lengths)):
        for name in names:
            if name not in parameters:
                raise UsageError(f"--{flag} {name}: no function has a parameter of that name", known)
    if options.expect is not None and not any(target.call for target in targets):
        raise UsageError(
            "--expect has no native function to check", "in Python, assert in the benchmark's set-up"
        )
    if options.inputs in ("varied", "cold") and not any(target.call for target in targets):
        raise UsageError(
            "--inputs is for native functions", "in Python, use @cb.case(inputs=[...]) or fresh=True"
        )
    for name in options.sweeps:
        if not any(name in target.swept or target.error for target in targets):
            raise UsageError(
                f"--sweep {name}: no target has a parameter or a variable of that name", "check the name"
            )


def check_interpreted(targets: Sequence[Target]) -> None:
    """Raises unless --python changes every target."""
    for target in targets:
        if not target.provider.interpreted:
            raise UsageError(
                f"{target.name} is {'a program' if target.provider.launches else 'native code'}, "
                "which --python does not change",
                "leave one of them out",
            )


def check_compiled(targets: Sequence[Target], sources: Sequence[Named]) -> None:
    """Raises unless --toolchain changes every target."""
    names = [each.name for each in targets if not each.build]
    names += [each.library for each in sources if each.library]
    if names:
        raise UsageError(
            f"--toolchain does not compile {names[0]}, so the sides would be the same", "name a source file"
        )
