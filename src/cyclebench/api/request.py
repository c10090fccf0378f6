"""What a user asked `run`, `compare` or `bisect` to do. `new_request` in keywords.py makes it, for every front end."""

import os
from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

from cyclebench.analysis.raw_samples import Criteria
from cyclebench.sampling.plan import Settings
from cyclebench.targets.target import (
    Assembly,
    GoogleProgram,
    Program,
    Statement,
    Suite,
    Target,
    TargetOptions,
)

Named = str | os.PathLike[str] | Callable[..., object]
"""A target as the Python interface takes it: the command line's text, or a live callable."""

AnyTarget = Named | Statement | Assembly | Suite | Program | Target

Verb = Literal["run", "compare", "bisect"]


class Emit(NamedTuple):
    """Where to write a kernel module's source for another machine, and which CPU to use there."""

    folder: str
    cpu: int | None


class Request(NamedTuple):
    """Every value has been parsed and checked, and the options are known to go together."""

    verb: Verb
    named: tuple[AnyTarget, ...]
    target_options: TargetOptions
    call_settings: Mapping[str, object]
    """The settings for live callables, which override those of `@cb.case`."""
    settings: Settings
    label: str | None

    revisions: tuple[str, ...]
    build: str | None
    pythons: tuple[str, ...]
    toolchains: tuple[str, ...]

    criteria: Criteria | None
    """How the sides are judged. None for `run`."""
    has_default_metric: bool
    fail_unresolved: bool

    simulate: bool
    kernel: bool
    kernel_headers: str | None
    emit: Emit | None

    @property
    def programs(self) -> list[GoogleProgram]:
        return [each for each in self.named if isinstance(each, GoogleProgram)]

    @property
    def has_sides(self) -> bool:
        """True if each target is compared with itself across revisions, interpreters, toolchains or programs."""
        repeated = max(len(self.pythons), len(self.toolchains), len(self.programs))
        return self.verb != "run" and (bool(self.revisions) or repeated > 1)
