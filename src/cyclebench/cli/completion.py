"""Shell completion for the options that take a list of known names."""

from collections.abc import Iterable

import click


def complete_list(typed: str, names: Iterable[str]) -> list[str]:
    """Completes the item after the last comma."""
    before, comma, begun = typed.rpartition(",")
    return [f"{before}{comma}{name}" for name in names if name.startswith(begun)]


def complete_events(ctx: click.Context, param: click.Parameter, typed: str) -> list[str]:
    from cyclebench.counters import allocations, usage
    from cyclebench.counters.catalog import PORTABLE

    return complete_list(typed, [*PORTABLE, *usage.EVENTS, *allocations.EVENTS])
