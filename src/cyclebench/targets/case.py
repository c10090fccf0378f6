"""`@cb.case`: settings on a benchmark function."""

from __future__ import annotations

from cyclebench.errors import UsageError
from cyclebench.targets.bodies import Found

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping, Sequence
    from typing import Any, TypeVar

    from cyclebench.targets.bodies import SizeUse

    F = TypeVar("F", bound=Callable[..., Any])

ATTRIBUTE = "__cyclebench__"


def case(
    function: Any = None,
    /,
    *,
    setup: Callable[..., object] | None = None,
    fresh: bool = False,
    sizes: Iterable[int] | str | None = None,
    args: Sequence[object] = (),
    kwargs: Mapping[str, object] | None = None,
) -> Callable[[F], F]:
    """Give a benchmark function its settings. The function itself is returned unchanged.

    The value of `setup()` is the first argument, before `args`; with `fresh`, each call gets its own.
    Neither is timed. The function and `setup` get each of `sizes` if they have a `size` parameter.
    """
    settings: dict[str, object] = {
        "setup": setup,
        "fresh": fresh,
        "args": tuple(args),
        "kwargs": dict(kwargs or {}),
    }
    check_setup(setup, fresh)
    if sizes is not None:
        from cyclebench.units import to_sizes

        settings["sizes"] = to_sizes(sizes)

    def attach(benchmark: F) -> F:
        setattr(benchmark, ATTRIBUTE, settings)
        return benchmark

    return attach if function is None else attach(function)


def check_setup(setup: object, fresh: bool) -> None:
    if setup is not None and not callable(setup):
        raise UsageError(f"setup is a {type(setup).__name__}", "give a function that returns the input")
    if fresh and setup is None:
        raise UsageError("fresh=True has no input to renew", "give setup= as well")


def settings_of(function: object) -> dict[str, Any]:
    settings = getattr(function, ATTRIBUTE, None)
    return settings if isinstance(settings, dict) else {}


def size_use(function: object, filled: int = 0) -> str:
    """Whether `function` has a `size` parameter past its first `filled`: none, optional or required."""
    if function is None:
        return "none"
    code = getattr(function, "__code__", None)
    if code and not hasattr(function, "__wrapped__") and "size" not in code.co_varnames:
        return "none"  # The usual case, without importing inspect.
    import inspect

    try:
        parameters = inspect.signature(function).parameters  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return "none"
    size = parameters.get("size")
    if size is None or size.kind not in (size.POSITIONAL_OR_KEYWORD, size.KEYWORD_ONLY):
        return "none"
    if size.kind == size.POSITIONAL_OR_KEYWORD and list(parameters).index("size") < filled:
        return "none"
    return "required" if size.default is size.empty else "optional"


def size_uses(function: object, settings: Mapping[str, Any]) -> tuple[str, str]:
    """How the function, and how its setup, use the size."""
    filled = len(settings.get("args", ())) + (settings.get("setup") is not None)
    given = "size" in settings.get("kwargs", ())
    return "none" if given else size_use(function, filled), size_use(settings.get("setup"))


def describe(name: str, function: object, settings: Mapping[str, Any]) -> Found:
    uses = size_uses(function, settings)
    use: SizeUse = "required" if "required" in uses else "optional" if "optional" in uses else "none"
    return Found(name, use, list(settings.get("sizes", ())))
