"""A recording: all that a runner saw of one task. Nothing else decides a figure."""

from typing import Literal

from msgspec import Struct

from cyclebench.analysis.summary import Summary
from cyclebench.model import Benchmark, Figure, Notice
from cyclebench.model.comparison import DEFAULT_THRESHOLD
from cyclebench.model.metrics import CYCLES, TIME, Metric
from cyclebench.tuning import CLEAN_MARGIN

STORED_SAMPLES = 64

COLUMNS = (
    *(
        "ticks",
        "overhead_ticks",
        "empty_ticks",
        "cpu_ns",
        "overhead_cpu_ns",
        "slept",
        "waited_ns",
        "outside_ticks",
    ),
    *(
        "spin_ticks",
        "interrupted_ticks",
        "multiply_before",
        "canary_before",
        "multiply_after",
        "canary_after",
        "cycle_ticks",
    ),
    *("warming_batches", "warming_ticks", "warming_cpu_ticks"),
    *(
        USAGE_COLUMNS := (
            "process_ns",
            "overhead_process_ns",
            "system_ns",
            "overhead_system_ns",
            "peak_bytes",
        )
    ),
)
"""The fields of `Readings` that the core fills, in the order of `cb_sample`."""


class Calibration(Struct, frozen=True):
    """What the samples were taken under."""

    hz: float
    step_ticks: float
    multiply_cycles: int | None
    why_not_estimated: str = ""
    canary_level: Figure | None = None
    """The canary's cycles per instruction on an idle core, as far as is known."""
    has_own_siblings: bool = False
    """Whether we may use several hyperthreads of one core."""

    @property
    def ns_per_tick(self) -> float:
        return 1e9 / self.hz

    @property
    def clean_limit(self) -> float:
        return self.canary_level.value * CLEAN_MARGIN if self.canary_level else float("inf")


class Counts(Struct):
    """A counter's reading across each batch, and across its control."""

    body: list[float]
    control: list[float]
    calls: int | None = None
    """In each batch, if that is not as in the timed samples."""


class Frame(Struct, frozen=True):
    function: str
    file: str | None = None
    line: int | None = None
    """At or after the function's start."""
    build: str | None = None
    """For a function that is known only by its offset: what tells its library from another build."""


class SourceLine(Struct, frozen=True):
    file: str
    number: int
    text: str


class Stack(Struct):
    frames: tuple[Frame, ...]
    """Outermost first, and never empty."""
    count: float
    """Of the profiler's samples, or under the simulator, of instructions."""
    line: SourceLine | None = None
    """The innermost that is known."""
    listed_at: int | None = None
    """Its instruction's place in the benchmark's disassembly."""
    asleep: float = 0.0
    """Those of the samples that found the thread asleep."""


class Readings(Struct, kw_only=True, omit_defaults=True):
    """One side in one replicate. A list has an entry for each sample, or is empty. The sides' entries line up."""

    calls: int
    """In each sample."""
    cpu: int | None = None
    layout: int | None = None
    """The number of its link layout, if its code was relinked."""
    ticks: list[float] = []
    overhead_ticks: list[float] = []
    empty_ticks: list[float] = []
    cpu_ns: list[float] = []
    overhead_cpu_ns: list[float] = []
    slept: list[float] = []
    waited_ns: list[float] = []
    """For a CPU, during the batch or the `outside_ticks` around it."""
    outside_ticks: list[float] = []
    """Negative if a body that times itself reported more time than passed."""
    has_own_clock: bool = False
    """Whether the body is known to do that, so that the CPU clock says nothing of what its samples lost."""
    is_partly_timed: bool = False
    """Whether the body left much of its work out of its own timing, so that nothing else about it was counted."""
    spin_ticks: list[float] = []
    interrupted_ticks: list[float] = []
    """How long an idle loop ran after the sample, and what interrupts added to that."""
    multiply_before: list[float] = []
    """The probes are in ticks per instruction."""
    canary_before: list[float] = []
    multiply_after: list[float] = []
    canary_after: list[float] = []
    cycle_ticks: list[float] = []
    """By a chain of additions, after the sample."""
    warming_batches: list[float] = []
    """The calls that only warmed the core or the caches for the sample, as a share of a batch."""
    warming_ticks: list[float] = []
    warming_cpu_ticks: list[float] = []
    """What those took with their sleep, and without it. Neither has the time that other processes took."""
    process_ns: list[float] = []
    """The CPU time of every thread and child. Negative where that is not the time of what was measured."""
    overhead_process_ns: list[float] = []
    system_ns: list[float] = []
    overhead_system_ns: list[float] = []
    peak_bytes: list[float] = []
    """A command's resident size."""
    cycles: Counts | None = None
    events: dict[str, Counts] = {}
    """From passes of their own."""
    held_bytes: list[float] = []
    """After each of some calls in a row, from an arbitrary zero. Garbage is collected before the last."""
    stacks: list[Stack] = []
    """Over all the samples, if they were profiled."""
    period_ns: int = 0
    """The profiler's."""
    first_ticks: float | None = None
    """Of the first call, unless that says nothing about the code."""
    first_faults: int = 0
    first_call: str = ""
    """As in `Outcome`."""
    native_call: bool = False
    is_launched: bool = False
    """Whether each sample is a launch that reported its own times. Its control is then all zeros."""
    clean_limit: float | None = None
    """The canary's limit for an idle core when the replicate ended. None stands for the calibration's."""
    returned: str | None = None
    tally: tuple[str, float] | None = None
    value: float | None = None
    """In place of samples, for a benchmark that gives a number."""


class RecordedSide(Struct, kw_only=True):
    benchmark: Benchmark
    """What the target is, with no figures. Its status says whether it failed."""
    interpreted: bool = True
    threaded: bool = False
    form: str = "function"
    is_partly_timed: bool = False
    """Whether any of its `Readings` is."""
    is_whole_process: bool = False
    """This and `form` are as in `Provider`."""


class Criteria(Struct, frozen=True):
    """What a comparison is judged by."""

    metric: Metric = TIME
    threshold: float = DEFAULT_THRESHOLD
    limit: float | None = None
    """The gate's, as a fraction."""
    comparisons: int = 1
    """In the whole command. Every interval is corrected for their number."""
    requires_same_result: bool = False
    has_own_limit: bool = False
    """Whether `limit` is one benchmark's, in place of the whole gate's."""


class RawSamples(Struct, kw_only=True):
    """Several sides are a comparison with the first."""

    sides: list[RecordedSide]
    size: int | None = None
    calibration: Calibration
    replicates: list[dict[int, Readings]] = []
    """The raw readings. The scheduler keeps them only for a profile, or on request."""
    summaries: list[dict[int, Summary]] = []
    """What the figures come from. If a runner leaves this empty, the analysis makes it from `replicates`."""
    cycles_scope: Literal["user", "kernel", "both"] | None = None
    why_not_counted: str = "the counter missed some of the work"
    events: dict[str, Literal["user", "kernel", "both"] | None] = {}
    """Each that was asked for, with its scope if it could be counted."""
    criteria: Criteria = Criteria()
    looks_before: int = 0
    stopped_early: bool = False
    """With the looks that came before the last, this sets the error rate that is left for the verdict."""
    replicate_s: float | None = None
    """What one more replicate would cost, where time limits their number."""
    more_replicates: str = ""
    """How to get more, where it does not."""
    notices: list[Notice] = []
    """For its comparisons."""
    is_cut_short: bool = False
    """Whether the command was interrupted before it had finished with this task."""
    stored_blocks: int = STORED_SAMPLES
    """The most means of samples that the result keeps for each worker."""
    same_results: dict[int, bool | None] = {}
    """By side, whether it gives the same result as the first."""

    @property
    def latency(self) -> bool:
        return self.sides[0].benchmark.mode == "latency"

    @property
    def judged_series(self) -> tuple[str, ...]:
        """The series of a summary that a comparison may be judged by."""
        return ("counted", "estimated") if self.criteria.metric == CYCLES else (self.criteria.metric.name,)

    def summaries_of(self, side: int) -> list[Summary]:
        failed = self.sides[side].benchmark.status == "failed"
        return [] if failed else [each[side] for each in self.summaries if side in each]

    def of_side(self, side: int) -> list[Readings]:
        failed = self.sides[side].benchmark.status == "failed"
        return [] if failed else [each[side] for each in self.replicates if side in each]
