"""Named regions of a running program. This lives in production code: whatever is heavy is imported on use."""

from __future__ import annotations

from cyclebench import _core
from cyclebench._core import region
from cyclebench.regions import hooks, settings
from cyclebench.regions.settings import configure_regions
from cyclebench.regions.watch import Capture

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cyclebench.regions.status import RegionStatus
    from cyclebench.regions.summary import RegionTable

__all__ = ["configure_regions", "region", "region_stats", "region_status", "reset_regions"]


def region_stats() -> RegionTable:
    """A snapshot of this process's regions, by name. Entries that are still open are not in it."""
    capture = Capture()  # Before the import, whose CPU time would loosen the bounds on cycles.
    from cyclebench.regions.summary import snapshot

    return snapshot(capture)


def reset_regions(name: str | None = None, *, remove: bool = False) -> None:
    """Set the figures of one region, or of all, back to nothing. With `remove`, forget the names too.

    An entry that is open goes on, and is counted in full when it ends.
    """
    settings.reset(None if name is None else hooks.checked_name(name), remove)


def region_status() -> RegionStatus:
    """Whether regions are on, which events they count, and the overhead that is subtracted from each."""
    from cyclebench.regions.status import current_status

    return current_status()


_core.region_install(hooks)
settings.read_environment()
