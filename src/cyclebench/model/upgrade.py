"""Gives a document that an earlier release saved the fields that are now required."""

from typing import Any

from cyclebench.model.figure import Effect

# The effects of the codes in the releases whose notices did not state one. Every other code informs.
_EARLIER_EFFECTS: dict[str, Effect] = {
    "baseline-failed": "voids",
    "below-resolution": "voids",
    "cached-import": "voids",
    "different-inputs": "voids",
    "different-machines": "voids",
    "different-status": "voids",
    "interrupted": "voids",
    "lazy-result": "voids",
    "not-judged": "voids",
    "same-build": "voids",
    "same-environment": "voids",
    "test-failed": "voids",
    "unchecked-child": "voids",
    "xdist": "voids",
    "may-wait": "widens",
    "separate-processes": "widens",
    "shared-core": "widens",
}


def upgrade(document: dict[str, Any]) -> None:
    """Change the parsed JSON in place. A part of the wrong shape is left for validation to report."""
    parts = [part for value in document.values() for part in _objects_in(value)]
    for owner in (document, *parts):
        for notice in _objects_in(owner.get("notices")):
            notice.setdefault("effect", _EARLIER_EFFECTS.get(str(notice.get("code")), "informs"))
    for benchmark in _objects_in(document.get("benchmarks")):
        _add_conditions(benchmark)


def _add_conditions(benchmark: dict[str, Any]) -> None:
    """Earlier releases stated these only in notices. The first ones gave a busy CPU the same code as a sleep."""
    said = {str(each.get("code")): str(each.get("message")) for each in _objects_in(benchmark.get("notices"))}
    benchmark.setdefault("below_resolution", "below-resolution" in said)
    benchmark.setdefault("waits", "off-cpu" in said)
    benchmark.setdefault(
        "shared_core", "shared-core" in said or said.get("off-cpu", "").startswith("Other work")
    )


def _objects_in(value: object) -> list[dict[str, Any]]:
    """The JSON objects in a list, or the value itself if it is one."""
    items = value if isinstance(value, list) else [value]
    return [item for item in items if isinstance(item, dict)]
