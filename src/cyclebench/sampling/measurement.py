"""Everything that is known so far about one task."""

from dataclasses import dataclass, field
from typing import Literal

from cyclebench.analysis.raw_samples import RawSamples, Readings
from cyclebench.model import Notice
from cyclebench.sampling.batch_size import Survey
from cyclebench.sampling.plan import Task
from cyclebench.sampling.worker_group import BatchSizes
from cyclebench.worker.messages import Profiled

Loading = Literal["together", "patiently", "apart"]


@dataclass
class Measurement:
    task: Task
    raw: RawSamples
    surveys: dict[int, Survey] = field(default_factory=dict)
    sizes: BatchSizes | None = None
    loading: Loading = "together"
    """Sides that cannot be loaded at once run `apart`, one after the other. One that is merely slow is waited for."""
    waited_to_load: bool = False
    """Whether they are apart because one took long to load beside the others."""
    start_s: float = 0.0
    """What a replicate costs beside its samples."""
    long_replicate: Literal["wanted", "running", "done", "all"] = "wanted"
    """One replicate makes many calls, to meet a cost that comes only once in thousands."""
    long_s: float = 0.0
    next_look_s: float = 0.0
    profiled: dict[int, list[tuple[Readings, Profiled]]] = field(default_factory=dict)
    """By side. The frames are named once all are in."""
    wants_varied: dict[int, bool] = field(default_factory=dict)
    """For each side that `--inputs auto` has tried out."""
    trying: tuple[int, str] | None = None
    """The side and the policy, while it does."""
    needs_same: bool = False
    is_varied: bool = False
    done: bool = False

    def sides(self) -> list[int]:
        """Those that can still be measured."""
        return [
            side
            for side, each in enumerate(self.task.sides)
            if self.raw.sides[side].benchmark.status == "ok" and not each.absent
        ]

    def fail(self, side: int, error: str) -> None:
        benchmark = self.raw.sides[side].benchmark
        benchmark.status, benchmark.error = "failed", benchmark.error or error
        if self.sizes:
            loops = {each: count for each, count in self.sizes.loops.items() if each != side}
            self.sizes = self.sizes._replace(loops=loops)

    def note(self, side: int, notice: Notice) -> None:
        if notice not in self.raw.sides[side].benchmark.notices:
            self.raw.sides[side].benchmark.notices.append(notice)

    def start_again(self) -> None:
        """The replicates so far were taken in a way that has proved wrong."""
        self.raw.replicates, self.long_replicate, self.next_look_s = [], "wanted", 0

    def load_again(self, loading: Loading, *notices: Notice) -> None:
        self.start_again()
        self.loading, self.waited_to_load, self.raw.notices = loading, False, [*self.task.notices, *notices]
        self.surveys, self.sizes = {}, None
