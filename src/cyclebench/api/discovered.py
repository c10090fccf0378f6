"""What discovery hands to measuring. A step between them leaves benchmarks out, or reorders them, with `_replace`."""

from typing import NamedTuple

from cyclebench.model import Notice, SideDescription
from cyclebench.sampling.plan import Plan, merge_suites


class Work(NamedTuple):
    """All that is to be measured for one benchmark, on every side and at every size."""

    id: str
    """Where different targets are compared with each other, that of the baseline."""
    comparison: Plan = ()
    runs: tuple[Plan, ...] = ()
    """For each of its targets that is compared with nothing."""


class Discovery(NamedTuple):
    work: tuple[Work, ...]
    sides: tuple[SideDescription, ...]
    notices: tuple[Notice, ...]

    def comparisons(self) -> list[Plan]:
        """Returns the plans that have sides to compare. The benchmarks of a suite share one."""
        return merge_suites(each.comparison for each in self.work if each.comparison)

    def runs(self) -> list[Plan]:
        """Returns the other plans."""
        return merge_suites(plan for each in self.work for plan in each.runs)
