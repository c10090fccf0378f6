"""The options that `run`, `compare` and `bisect` share."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from cyclebench.cli.completion import complete_events
from cyclebench.cli.output import options
from cyclebench.errors import UsageError
from cyclebench.units import parse_seconds

if TYPE_CHECKING:
    from cyclebench.api.jobs import AnyTarget, Job
    from cyclebench.model import Result

FAILED = 3

_ORDER = "cyclebench.order"


class TargetsCommand(click.Command):
    """Remembers the order of the targets, -c and --asm among each other: in a comparison the first is the baseline."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        takes_value = {
            name
            for each in self.params
            if isinstance(each, click.Option) and not each.is_flag
            for name in each.opts
        }
        order: list[str] = []
        words = iter(args)
        for word in words:
            if word == "--":
                order += ["targets" for _ in words]
            elif not word.startswith("-") or word == "-":
                order.append("targets")
            else:
                name = word.partition("=")[0] if word.startswith("--") else word[:2]
                order += {"-c": ["statements"], "--asm": ["snippets"], "--command": ["commands"]}.get(
                    name, []
                )
                if word in takes_value:
                    next(words, None)
        if "targets" in order and sum(isinstance(each, click.Argument) for each in self.params) > 1:
            order.remove("targets")  # bisect's commits.
        ctx.meta[_ORDER] = order
        return super().parse_args(ctx, args)


def _seconds(ctx: click.Context, _: click.Parameter, text: str | None) -> float | None:
    return None if text is None or ctx.resilient_parsing else parse_seconds(text)


def _once(ctx: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> str | None:
    """A second suite would otherwise replace the first, which no gate would then judge."""
    if len(values) > 1 and not ctx.resilient_parsing:
        raise UsageError(f"--{parameter.name} is given twice", "put all that it should hold in one")
    return values[0] if values else None


judging_options: Callable[[Callable[..., Any]], Callable[..., Any]] = options(
    click.option("--build", metavar="COMMAND", help="A shell command that builds each revision."),
    click.option("--metric", metavar="NAME", help="Judge by time (the default), cycles or an event."),
    click.option(
        "--threshold", default="0.25%", metavar="PERCENT", help="Less than this is the same (0.25%)."
    ),
)

target_options: Callable[[Callable[..., Any]], Callable[..., Any]] = options(
    click.argument("targets", nargs=-1, type=click.Path(readable=False), metavar="[TARGET]..."),
    click.option("-c", "statements", multiple=True, metavar="STMT", help="A Python statement. Repeatable."),
    click.option("--setup", multiple=True, metavar="CODE", help="Untimed Python that runs before -c."),
    click.option("--asm", "snippets", multiple=True, metavar="CODE", help="Instructions. Repeatable."),
    click.option("--asm-init", default="", metavar="CODE", help="Untimed instructions before --asm."),
    click.option("--command", "commands", multiple=True, metavar="CMD", help="A whole command. Repeatable."),
    click.option("--shell", is_flag=True, help="Run --command and --prepare in /bin/sh."),
    click.option(
        "--prepare", multiple=True, callback=_once, metavar="CMD", help="Runs untimed before each launch."
    ),
    click.option("--input", type=click.Path(readable=False), metavar="FILE", help="A command's stdin."),
    click.option("--ignore-failure", is_flag=True, help="Accept any exit status of a command."),
    click.option(
        "--gbench", multiple=True, metavar="PROGRAM", help="A Google Benchmark program. Twice: compare them."
    ),
    click.option(
        "--pytest",
        multiple=True,
        callback=_once,
        metavar="ARGS",
        help="The benchmarks that `pytest ARGS` collects.",
    ),
    click.option(
        "--asv",
        multiple=True,
        callback=_once,
        metavar="DIR",
        help="An asv suite's folder, or its asv.conf.json.",
    ),
    click.option(
        "--python",
        multiple=True,
        metavar="EXE",
        help="Another interpreter or environment. Twice: compare them.",
    ),
    click.option("--size", metavar="LIST", help="Sizes, such as 64,1K or 64..64K."),
    click.option(
        "--sweep", multiple=True, metavar="NAME=A,B,C", help="Measure at each value of a parameter."
    ),
    click.option("-k", "pattern", metavar="PATTERN", help="Only the benchmarks whose names match."),
    click.option(
        "--events",
        multiple=True,
        metavar="LIST",
        shell_complete=complete_events,
        help="Events to count; see `cyclebench events`.",
    ),
    click.option("--budget", metavar="SECONDS", callback=_seconds, help="Wall time for each benchmark."),
    click.option(
        "--timeout", metavar="SECONDS", callback=_seconds, help="Give up on a call after this (60)."
    ),
    click.option("--trials", type=int, metavar="N", help="Time N single calls, for percentiles."),
    click.option("--jobs", type=int, metavar="N", help="The most replicates to run at once."),
    click.option("--seed", type=int, metavar="N", help="For input data and the order of samples."),
    click.option("--cc", multiple=True, metavar="COMPILER", help="The compiler for native targets."),
    click.option(
        "--toolchain",
        multiple=True,
        metavar="'CC FLAGS'",
        help="A compiler and its flags. Twice: compare them.",
    ),
    click.option("--cflags", multiple=True, metavar="FLAGS", help="Compiler flags, after -O2."),
    click.option("--ldflags", multiple=True, metavar="FLAGS", help="Libraries and sources to link."),
    click.option("--signature", metavar="PROTOTYPE", help="The C prototype of a library's symbol."),
    click.option("--arg", "arguments", multiple=True, metavar="NAME=VALUE", help="A native argument."),
    click.option("--data", multiple=True, metavar="NAME=FILE", help="The content of a native buffer."),
    click.option("--length", multiple=True, metavar="NAME=EXPR", help="The elements in a native buffer."),
    click.option(
        "--inputs",
        type=click.Choice(["auto", "same", "varied", "cold"]),
        metavar="POLICY",
        help="Native buffers' content: auto, same, varied or cold.",
    ),
    click.option(
        "--expect", metavar="VALUE", help="What a native function must return, or a condition on `result`."
    ),
    click.option(
        "--profile", is_flag=True, help="Each function's own cost, and in a comparison, its change."
    ),
    click.option("--disassemble", is_flag=True, help="Show the instructions that were measured."),
    click.option("--simulate", is_flag=True, help="Exact counts under Valgrind, instead of time."),
    click.option("--kernel", is_flag=True, help="Run in a kernel module, with interrupts off."),
    click.option("--kernel-headers", type=click.Path(), metavar="DIR", help="The kernel's build folder."),
)


def job_of(given: dict[str, Any]) -> "Job":
    from cyclebench.api.jobs import new_job

    if given["asm_init"] and not given["snippets"]:
        raise UsageError("--asm-init has no --asm to prepare for", "add the instructions to measure")
    job = new_job(_named_targets(given), _keywords(given), given["size"])
    targets = job.target_options._replace(
        pattern=given["pattern"],
        setup="\n".join(given["setup"]),
        asm_init=given["asm_init"],
        disassemble=given["disassemble"],
        has_repeated_flags=len(given["cc"]) > 1 or len(given["cflags"]) > 1,
    )
    return job._replace(target_options=targets)


def _named_targets(given: dict[str, Any]) -> "list[AnyTarget]":
    from cyclebench.targets.target import Assembly, Command, Statement

    queues = {
        "targets": iter(given["targets"]),
        "statements": map(Statement, given["statements"]),
        "snippets": map(Assembly, given["snippets"]),
        "commands": map(Command, given["commands"]),
    }
    named = [
        each
        for kind in click.get_current_context().meta[_ORDER]
        if (each := next(queues[kind], None)) is not None
    ]
    if "" in named:
        raise UsageError("a target is empty", "check the variable that should hold it")
    return named


def _keywords(given: dict[str, Any]) -> dict[str, Any]:
    """The flags, as the keywords of the Python interface."""
    from cyclebench.api.jobs import Options

    plain = {
        name: value for name, value in given.items() if name in Options.__annotations__ and name != "setup"
    }
    flags = {name: " ".join(given[name]) or None for name in ("cflags", "ldflags")}
    return {**plain, **flags, "cc": given["cc"][-1] if given["cc"] else None}


def status_of(result: "Result") -> int:
    return FAILED if any(each.status == "failed" for each in result.benchmarks) else 0
