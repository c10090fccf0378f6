"""`benchmark.stats`, for tests that assert on their own timing. It has what pytest-benchmark's has."""

import statistics
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cyclebench.targets.pytests.fixture import BenchmarkFixture

_ABOUT = ("group", "name", "fullname", "params", "param", "extra_info", "options")


def _lower_quartile(ordered: Sequence[float]) -> float:
    """By Hazen's rule, which is pytest-benchmark's."""
    at, share = divmod(max(len(ordered) / 4 - 0.5, 0), 1)
    return (1 - share) * ordered[int(at)] + share * ordered[int(at) + (share > 0)]


class Stats:
    """Seconds per call, over the samples."""

    fields = (
        *("min", "max", "mean", "stddev", "rounds", "median", "iqr", "q1", "q3"),
        *("iqr_outliers", "stddev_outliers", "outliers", "ld15iqr", "hd15iqr", "ops", "total"),
    )

    def __init__(self, seconds: Sequence[float]) -> None:
        self.data, self.sorted_data, self.rounds = list(seconds), sorted(seconds), len(seconds)
        self.min, self.max, self.total = min(seconds), max(seconds), sum(seconds)
        self.mean, self.median = statistics.fmean(seconds), statistics.median(seconds)
        several = self.rounds > 1
        self.stddev = statistics.stdev(seconds) if several else 0.0
        self.q1, self.q3 = _lower_quartile(self.sorted_data), _lower_quartile(self.sorted_data[::-1])
        self.iqr = self.q3 - self.q1
        self.ops = 1 / self.mean if self.mean > 0 else float("inf")
        usual = [each for each in seconds if self.q1 - 1.5 * self.iqr <= each <= self.q3 + 1.5 * self.iqr]
        self.ld15iqr, self.hd15iqr = min(usual, default=self.min), max(usual, default=self.max)
        self.iqr_outliers = self.rounds - len(usual)
        self.stddev_outliers = sum(abs(each - self.mean) > self.stddev for each in seconds)
        self.outliers = f"{self.stddev_outliers};{self.iqr_outliers}"

    def as_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.fields}


class Metadata:
    """The benchmark, with its `stats`. `x.mean`, `x.stats.mean` and `x["mean"]` agree."""

    has_error, cprofile_stats = False, None

    def __init__(self, fixture: "BenchmarkFixture", seconds: Sequence[float], iterations: int) -> None:
        self.fixture, self.stats, self.iterations = fixture, Stats(seconds), iterations

    def __getattr__(self, name: str) -> Any:
        return getattr(self.fixture if name in _ABOUT else object.__getattribute__(self, "stats"), name)

    def __getitem__(self, name: str) -> Any:
        return getattr(self, name)

    def get(self, name: str, default: Any = None) -> Any:
        return getattr(self, name, default)

    def as_dict(
        self, include_data: bool = True, flat: bool = False, stats: bool = True, cprofile: object = None
    ) -> dict[str, Any]:
        about = {name: getattr(self, name) for name in _ABOUT}
        figures = self.stats.as_dict() | {"iterations": self.iterations}
        figures |= {"data": self.stats.data} if include_data else {}
        return about | ({} if not stats else figures if flat else {"stats": figures})
