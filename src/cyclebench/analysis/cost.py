"""The cost of a call, from the replicates' summaries: its mean, without what the host's interruptions added.

The mean is the typical call plus an excess from the slower ones. The typical call is known far more precisely, and
the excess holds both the body's rare costs and the host's interruptions. So the idle loop's loss is taken off the
excess, and what is left is shrunk towards nothing by how doubtful it is (firm shrinkage, Gao and Bruce, 1997). The
figure is a continuous function of the samples.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from cyclebench import tuning
from cyclebench.analysis.summary import HostLoss, Summary
from cyclebench.model import Figure
from cyclebench.stats import means
from cyclebench.stats.intervals import ALPHA, FEWEST_REPLICATES, figure_of
from cyclebench.stats.location import mean, median

# The standard errors of doubt about an excess. One replicate's pause is about one, however long it was.
EXCESS_ERRORS = 1.5


class Cost(NamedTuple):
    figure: Figure
    """With the statistical interval alone."""
    values: list[float]
    """Each worker's own."""
    excess: float = 0.0
    """What a minority of calls adds to the figure, as a share of the typical call."""
    counted_share: float = 0.0
    """How much of the mean's distance from the typical call is in the figure, from 0 to 1."""
    host_share: float = 0.0
    """How much of a mean may be the host's doing although the idle loop does not show it."""
    unexplained: float = 0.0
    """How much of the excess may be the body's although it is not in the figure, as a share of the typical call."""


class _Excess(NamedTuple):
    """What a minority of calls seems to add, as a share of the typical call, with its standard error."""

    value: float
    error: float

    @classmethod
    def of(cls, values: Sequence[float], counts: Sequence[float]) -> "_Excess":
        return cls(
            means.weighted_mean(values, counts), math.sqrt(means.variance(values, counts) / sum(counts))
        )

    def firmness(self, host_share: float) -> float:
        """From 0 if the host or chance explains it, to 1 if it is twice what they explain."""
        return _ramp(abs(self.value) / math.hypot(host_share, EXCESS_ERRORS * self.error))


def has_idle_core(summary: Summary, limit: float) -> bool:
    """The canary's idle level is learnt as the run goes on, so a replicate is judged again by the latest."""
    return summary.quiet_canary <= limit and summary.quiet_canary < math.inf


def counted_workers(summaries: Sequence[Summary], limit: float) -> list[Summary]:
    """The workers that had an idle core, or all of them if none did."""
    return [each for each in summaries if has_idle_core(each, limit)] or list(summaries)


def host_share_of(summaries: Sequence[Summary], limit: float) -> float:
    """How much the host may add to a mean beyond the idle loop's loss, with a hyperthread's bursts between canaries."""
    return _unseen_share(summaries) + tuning.HIDDEN_BURST_SHARE * _busy_share(summaries, limit)


def _unseen_share(summaries: Sequence[Summary]) -> float:
    is_measured = any(each.host_loss for each in summaries)
    return tuning.UNSEEN_INTERRUPT_SHARE if is_measured else tuning.INTERRUPT_SHARE


def _busy_share(summaries: Sequence[Summary], limit: float) -> float:
    idle = sum(each.quiet.samples for each in summaries if has_idle_core(each, limit))
    return 1 - idle / sum(each.whole.samples for each in summaries)


def cost_of(summaries: Sequence[Summary], limit: float, series: str, sees_host: bool = True) -> Cost:
    """`sees_host` is false for a counter that leaves out interrupts. The figure's source is the series."""
    workers, host_share = counted_workers(summaries, limit), host_share_of(summaries, limit)
    typicals, averages = zip(*(_without_host(each, series, sees_host) for each in workers), strict=True)
    counts = [each.quiet.samples for each in workers]
    typical = figure_of(typicals, series)
    average = mean_figure(
        averages, [each.quiet.levels[series].noise for each in workers], counts, counts, series
    )

    # An empty body's excess is weighed against the loop around it, since the host interrupts that too.
    loop_ns = abs(workers[0].stored.overhead_ns or 0) + (workers[0].stored.step_ns or 0)
    scale = abs(typical.value) + loop_ns * (1 if series == "ns" else median(workers[0].rates or [1])) or 1
    excesses = [(whole - usual) / scale for usual, whole in zip(typicals, averages, strict=True)]
    excess = _Excess.of(excesses, counts)
    # The few samples from an idle core may have missed a rare cost that the very slow ones on a shared core show.
    busy = _busy_share(summaries, limit)
    rare = _Excess.of(
        [busy * each.very_slow_excess for each in summaries], [each.whole.samples for each in summaries]
    )
    share = max(excess.firmness(host_share), rare.firmness(host_share))
    missed = max(rare.value - busy * max(share * excess.value, 0), 0)
    added = rare.firmness(host_share) * missed

    reach = math.copysign(abs(excess.value) + 2 * excess.error, excess.value)
    unexplained = (1 - share) * _ramp(abs(excess.value) / _unseen_share(summaries)) * reach
    if missed - added > abs(unexplained):
        unexplained += _ramp(missed / host_share) * (missed - added - unexplained)

    def blend(usual: float, whole: float) -> float:
        return usual + share * (whole - usual) + added * scale

    figure = Figure(blend(typical.value, average.value), None, None, series)
    if len(workers) >= FEWEST_REPLICATES:
        (usual_low, usual_high), (whole_low, whole_high) = _ends(typical), _ends(average)
        # What was added is as doubtful as the very slow samples that it came from.
        doubt = min(added, 2 * rare.error) * scale
        low, high = blend(usual_low, whole_low) - doubt, blend(usual_high, whole_high) + doubt
        figure = Figure(figure.value, low, high, series)
    values = list(map(blend, typicals, averages))
    return Cost(figure, values, share * excess.value + added, share, host_share, unexplained)


def _ends(figure: Figure) -> tuple[float, float]:
    assert figure.low is not None and figure.high is not None
    return figure.low, figure.high


def _ramp(ratio: float) -> float:
    """0 up to a ratio of 1, and rising evenly to 1 at a ratio of 2."""
    return min(max(ratio - 1, 0.0), 1.0)


def _without_host(summary: Summary, series: str, sees_host: bool) -> tuple[float, float]:
    """A worker's typical call and its mean, less the idle loop's loss.

    A call too long to escape interruptions keeps them in its time, since every caller waits for them, and since they
    do not lengthen a call that waits for a deadline.
    """
    level, loss = summary.quiet.levels[series], summary.host_loss
    if not loss or not sees_host:
        return level.typical, level.mean
    if series == "ns":
        awake = 1 - summary.asleep_share
        loss = HostLoss(awake * (1 + loss.mean) / (1 + loss.typical) - awake, 0.0)
    return level.typical / (1 + loss.typical), level.mean / (1 + loss.mean)


def typical_loss(summaries: Sequence[Summary], series: str, counted_share: float) -> float:
    """The share that interruptions may add to a figure through its typical sample, if samples are long.

    `counted_share` of the figure is the mean, whose doubt is `host_share` instead.
    """
    sample_ns = median(each.whole.levels["ns"].typical * each.calls for each in summaries)
    seen, most = 0.0, tuning.INTERRUPT_SHARE
    if losses := [each.host_loss for each in summaries if each.host_loss]:
        seen, idle = mean([each.typical for each in losses]), mean([each.mean for each in losses])
        # A host that seldom interrupts the idle loop seldom interrupts the body.
        most = idle - seen + min(tuning.UNSEEN_INTERRUPT_SHARE, 2 * idle)
    # The middle half leaves out the interrupted samples while they are under a quarter of all. Until they are three
    # quarters, the lower quartile has none, so it shows how much they can have added. After that, nothing does.
    levels = [each.quiet.levels[series] for each in summaries]
    shown = median(each.above_quartile / each.typical if each.typical > 0 else 0.0 for each in levels)
    often, mostly = (
        _ramp(1 + (sample_ns - start) / (end - start))
        for start, end in (tuning.OFTEN_INTERRUPTED_NS, tuning.MOSTLY_INTERRUPTED_NS)
    )
    return max(seen, (1 - counted_share) * max(often * min(shown, most), mostly * most))


def mean_figure(
    values: Sequence[float],
    noises: Sequence[float],
    counts: Sequence[float],
    weights: Sequence[float],
    source: str,
) -> Figure:
    """The weighted mean of the workers' means, each of `counts` samples with the variance in `noises`."""
    value = means.weighted_mean(values, weights)
    if len(values) < FEWEST_REPLICATES:
        return Figure(value, None, None, source)
    within = means.weighted_mean(noises, counts)
    # A long replicate has no less of its process's bias than a short one.
    bias = (
        means.split_variance(values, counts, within).between
        * sum(each**2 for each in weights)
        / sum(weights) ** 2
    )
    half = max(
        means.half_width(values, weights, within / sum(counts), ALPHA),
        means.critical_value(ALPHA, len(values) - 1) * math.sqrt(bias),
    )
    return Figure(value, max(value - half, min(0.0, *values)), value + half, source)
