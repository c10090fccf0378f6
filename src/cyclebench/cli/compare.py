"""`cyclebench compare`."""

from typing import TYPE_CHECKING, Any

import click

from cyclebench.cli.output import delivering, measuring_options
from cyclebench.cli.targets import FAILED, TargetsCommand, job_of, judging_options, status_of, target_options

if TYPE_CHECKING:
    from cyclebench.model import Result

TRIPPED = 1


@click.command("compare", cls=TargetsCommand, short_help="Whether a change made it faster or slower.")
@click.option(
    "--git", multiple=True, metavar="REV", help="Compare the working tree with REV. Twice: two revisions."
)
@judging_options
@click.option("--fail-above", metavar="PERCENT", help="Exit 1 if a slowdown past this is certain.")
@click.option("--fail-unresolved", is_flag=True, help="Exit 1 too if the gate is undecided.")
@target_options
@measuring_options
def command(as_json: bool, output: str | None, label: str | None, **given: Any) -> int:
    """Judge each TARGET against the first, each in a process of its own, taking turns.

    With --git, or --python twice, each is judged against itself on the first side.
    Targets are those of `cyclebench run`. Two saved results compare too, with wider intervals.
    """
    from cyclebench.api.benchmarks import result_for
    from cyclebench.api.comparisons import Question, compare_into
    from cyclebench.cli.progress import progress_line

    job, question = job_of(given), Question(*(given[name] for name in Question._fields))
    result = result_for(job, label)
    with delivering(result, as_json, output), progress_line() as progress:
        compare_into(result, job._replace(progress=progress), question)
    return _status(result, question.fail_unresolved)


def _status(result: "Result", fail_unresolved: bool) -> int:
    if status_of(result):
        return FAILED
    if gate := result.gate:
        return 0 if gate.passed else TRIPPED if gate.outcome == "failed" or fail_unresolved else FAILED
    # A comparison with no figure at all was not made, and must not pass for one that found nothing.
    return FAILED if any(each.difference is None for each in result.comparisons) else 0
