"""`%cyclebench` and `%%cyclebench`."""

import re
from collections.abc import Callable
from typing import Any

from IPython.core.error import UsageError as MagicError
from IPython.core.magic import needs_local_scope, no_var_expand
from IPython.display import display

from cyclebench.api.benchmarks import raise_if_failed
from cyclebench.api.keywords import new_request
from cyclebench.api.pipeline import carry_out
from cyclebench.errors import CyclebenchError, UsageError
from cyclebench.model import Benchmark, Result
from cyclebench.targets.kinds.named import Resolved
from cyclebench.targets.python import statement_target
from cyclebench.units import parse_seconds

_VALUED: dict[str, Callable[[str], object]] = {
    "size": str,
    "events": str,
    "cpus": str,
    "budget": parse_seconds,
    "timeout": parse_seconds,
    "trials": int,
}
_FLAGS = re.compile(r"\s*-([oq]+)(?:\s+|$)")
_OPTION = re.compile(r"\s*--([a-z]+)(?:=|\s+|$)(\S*)\s*")
_TIMEIT_COUNT = re.compile(r"\s*-[nr] ?\d+\s+[^-+*/%@&|^<>=!\s]|\s*-[nr] ?\d+\s+-[nroq]|\s*-[nr] ?\d+\s*$")


def parse_line(line: str) -> tuple[str, dict[str, Any], str]:
    """The flags, the options and the code. The code is never split into words, so its quotes stay as they are."""
    flags, options = "", {}
    while True:
        if found := _FLAGS.match(line):
            flags += found[1]
        elif found := _OPTION.match(line):
            name, text = found.groups()
            if name not in _VALUED:
                raise UsageError(f"there is no option --{name}", f"use -o, -q, --{', --'.join(_VALUED)}")
            try:
                options[name] = _VALUED[name](text)
            except ValueError as error:
                raise UsageError(f"--{name} cannot be {text!r}", str(error)) from None
        elif _TIMEIT_COUNT.match(line):
            raise UsageError(
                "-n and -r are %timeit's; the counts are chosen for you", "use --budget or --trials"
            )
        else:
            return flags, options, re.sub(r"^\s*--\s", "", line).strip()
        line = line[found.end() :]


def measure(statement: str, setup: str, namespace: dict[str, Any], options: dict[str, Any]) -> Result:
    if not statement.strip():
        raise UsageError("there is no statement to measure", "write it as %cyclebench sorted(data)")
    result, target = Result(), statement_target(statement.strip("\n"), setup, namespace)
    carry_out(result, new_request("run", [Resolved(target)], sizes=options.pop("size", None), **options))
    raise_if_failed(result)
    return result


def register(shell: Any) -> None:
    def cyclebench(
        line: str, cell: str | None = None, local_ns: dict[str, Any] | None = None
    ) -> Benchmark | Result | None:
        """Measure the cycles and the time of a statement, or of a cell.

            %cyclebench [OPTIONS] STATEMENT

            %%cyclebench [OPTIONS] [UNTIMED SET-UP]
            CODE

        The code sees your variables. What it assigns is its own.

        -o                 Return the Benchmark; with several sizes, the Result.
        -q                 Print nothing.
        --size LIST        Measure with the variable `size` at each value, such as 64,1K or 64..64K.
        --events LIST      Count events too, such as instructions,page-faults.
        --budget SECONDS   Wall time for each size.
        --timeout SECONDS  Give up on a call after this.
        --trials N         Time N single calls, for percentiles.
        --cpus LIST        The CPUs to use.
        --                 Ends the options, before a statement that looks like one.
        """
        try:
            flags, options, code = parse_line(line)
            statement, setup = map(shell.transform_cell, (code, "") if cell is None else (cell, code))
            result = measure(statement, setup, {**shell.user_global_ns, **(local_ns or {})}, options)
        except CyclebenchError as error:
            # IPython prints this one without a traceback, which would show only our own frames.
            raise MagicError(str(error)) from None
        shown = result.benchmarks[0] if len(result.benchmarks) == 1 else result
        if "q" not in flags:
            display(shown)
        return shown if "o" in flags else None

    shell.register_magic_function(no_var_expand(needs_local_scope(cyclebench)), "line_cell")
