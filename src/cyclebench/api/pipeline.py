"""The one path from a request to its result: request -> sides -> discover -> measure."""

from cyclebench.analysis.gate import judge_gate
from cyclebench.analysis.raw_samples import Criteria
from cyclebench.api.acceptance import Acceptance, acceptance_of
from cyclebench.api.discovered import Discovery
from cyclebench.api.discovery import discover
from cyclebench.api.document import new_result
from cyclebench.api.profiles import add_profiles_to
from cyclebench.api.request import Request
from cyclebench.api.runners import open_runner
from cyclebench.api.saved import compare_saved_into, saved_results
from cyclebench.api.sides import Sides, make_sides
from cyclebench.errors import UsageError, WrongCodeError
from cyclebench.model import Result, notices
from cyclebench.runners.runner import Runner, record_into
from cyclebench.sampling.plan import Progress


def result_for(request: Request) -> Result:
    """An empty result that describes this machine, and notes the options that the runner cannot honour."""
    settings = request.settings
    result = new_result(request.label, settings.seed, list(settings.cpus))
    if request.simulate and settings.budget_s:
        result.notices.append(notices.BUDGET_UNUSED)
    return result


def carry_out(
    result: Result, request: Request, progress: Progress | None = None, only_one: bool = False
) -> None:
    """Does a `run` or a `compare`. What was finished is in `result` even if this raises, and so is the gate.

    With `only_one`, more than one benchmark or comparison is bad usage.
    """
    criteria, is_whole, not_reached = request.criteria, False, tuple[str, ...]()
    acceptance = Acceptance(request.accept)
    try:
        if criteria and (paths := saved_results(request)):
            compare_saved_into(result, *paths, criteria, request.target_options)
        else:
            with open_runner(request, result, progress) as runner:
                sides = make_sides(request, runner)
                acceptance = acceptance_of(request, sides)
                found = acceptance.applied_to(_discover(runner, result, request, sides, only_one))
                not_reached = found.not_reached
                _measure(runner, result, request, found)
        is_whole = True
    finally:
        if criteria and criteria.limit is not None:
            result.gate = judge_gate(
                result,
                criteria.limit,
                request.fail_unresolved,
                is_whole,
                not_reached,
                acceptance.ids_in(result),
            )


def carry_out_with(runner: Runner, result: Result, request: Request, only_one: bool = False) -> None:
    """Takes the steps in order, on a runner that is open already. It judges no gate."""
    found = _discover(runner, result, request, make_sides(request, runner), only_one)
    _measure(runner, result, request, found)


def _discover(runner: Runner, result: Result, request: Request, sides: Sides, only_one: bool) -> Discovery:
    found = discover(request, sides, runner)
    if only_one:
        _check_only_one(request, found)
    if len(sides.each) == 1 and (interpreter := sides.each[0].interpreter):
        result.machine.python = interpreter.description
    return found


def _measure(runner: Runner, result: Result, request: Request, found: Discovery) -> None:
    measure(result, found, runner, request.criteria)
    is_gate = request.criteria and request.criteria.limit is not None
    has_failures = any(each.status != "ok" for each in result.benchmarks)
    if request.has_sides and not (result.comparisons or is_gate or has_failures):
        names = " and ".join(each.name for each in result.sides)
        raise UsageError(f"no benchmark runs on both sides, {names}", "the notices say why")


def measure(
    result: Result, found: Discovery, runner: Runner, criteria: Criteria | None, may_profile: bool = True
) -> None:
    """The last step: samples every plan, adds its figures to `result`, and then takes profiles if they are wanted."""
    result.sides, result.change = list(found.sides), found.change
    result.notices += found.notices
    comparisons, runs, findings = found.comparisons(), found.runs(), []
    try:
        if comparisons:
            findings += record_into(result, runner, comparisons, criteria)
        if criteria and any(each.first_calls or each.may_miss_change for each in found.work):
            from cyclebench.api.first_calls import add_first_calls

            add_first_calls(result, found.work, runner, criteria)
        if runs:
            findings += record_into(result, runner, runs)
        if may_profile:
            limit = criteria.limit if criteria else None
            add_profiles_to(findings, comparisons + runs, runner, limit, found.revisions)
    except WrongCodeError:
        # Figures from the wrong code must not be printed or saved.
        del result.benchmarks[:], result.fits[:], result.comparisons[:]
        raise


def _check_only_one(request: Request, found: Discovery) -> None:
    if request.criteria is None and (count := sum(map(len, found.runs()))) > 1:
        raise UsageError(f"that is {count} benchmarks, and bench() measures one", "use run(), or give size=")
    if sum(len(task.sides) - 1 for plan in found.comparisons() for task in plan) > 1:
        raise UsageError("compare() takes two targets at one size", "use compare_all(), or give size=")
