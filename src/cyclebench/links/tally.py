"""Collects the replicates of a link, and turns them into its figures."""

from dataclasses import dataclass, field

from cyclebench.clock import timebase
from cyclebench.links.session import PERCENTILES, STREAMED, Replicate
from cyclebench.model import Figure, Link, notices
from cyclebench.stats.intervals import figure_of

# Each starts afresh, with new memory. With nine, the interval ignores the highest and the lowest.
REPLICATES = 9
# The fewest that give an interval.
MIN_CLEAN_REPLICATES = 3


def share_of(count: int | None, replicate: int) -> int | None:
    """One replicate's part of exactly `count` messages."""
    return None if count is None else count // REPLICATES + (replicate < count % REPLICATES)


@dataclass(slots=True)
class Tally:
    transport: str
    size: int | None
    cpus: tuple[int, int] | None
    ranks: tuple[int, int] | None = None
    replicates: list[Replicate] = field(default_factory=list)

    def link(self) -> Link:
        link = Link(
            transport=self.transport,
            cpus=list(self.cpus) if self.cpus else None,
            ranks=list(self.ranks) if self.ranks else None,
            pinned=self.cpus is not None,
            size=self.size,
            messages=sum(each.messages for each in self.replicates),
            max_ns=max((each.max_ns for each in self.replicates if each.max_ns), default=None),
        )
        enough_clean = sum(each.clean_stream for each in self.replicates) >= MIN_CLEAN_REPLICATES
        for each in self.replicates:
            for name, ns in each.values_ns.items():
                if name not in STREAMED or each.clean_stream or not enough_clean:
                    link.replicates.setdefault(name, []).append(ns)
        self._drop_unfounded(link)
        in_kernel = self.transport in ("pipe", "unix", "tcp")
        for name, values in link.replicates.items():
            source = "cpu-time" if name == "inject_ns" and in_kernel else "timed"
            setattr(link, name, figure_of(values, source))
        if link.stream_ns and self.size:
            link.messages_per_s = _per_second(link.stream_ns, 1)
            link.bytes_per_s = _per_second(link.stream_ns, self.size)
        if any(figure and figure.low is None for figure in (link.one_way_ns, link.stream_ns)):
            link.notices.append(notices.FEW_LINK_REPLICATES)
        # Unpinned ends that share a CPU preempt each other, and that is what is being measured.
        if link.pinned and 2 * sum(each.crowded for each in self.replicates) > len(self.replicates):
            link.notices.append(notices.CPUS_TAKEN)
        if any(each.short_stream for each in self.replicates):
            link.notices.append(notices.SHORT_STREAM)
        return link

    def _drop_unfounded(self, link: Link) -> None:
        """Take out the figures that the samples cannot support, and say why."""
        values = link.replicates
        if "inject_ns" in values and min(values["inject_ns"]) <= 0:
            del values["inject_ns"]
            link.notices.append(notices.COARSE_CPU_CLOCK)
        if link.max_ns is None:
            return
        clock = timebase()
        step_ns = clock.to_ns(clock.step_ticks or 0)
        if "p50_ns" in values and (min(values["p50_ns"]) <= 0 or step_ns > max(values["p50_ns"])):
            dropped, notice = list(PERCENTILES), notices.COARSE_TIMER
        else:
            # Only the faster replicates reach a high percentile, so a minority is a biased sample.
            dropped = [name for name in PERCENTILES if 2 * len(values.get(name, ())) <= len(self.replicates)]
            notice = notices.FEW_ROUND_TRIPS
        for name in dropped:
            values.pop(name, None)
        if dropped:
            link.notices.append(notice)


def finished_links(tallies: list[Tally]) -> list[Link]:
    return [tally.link() for tally in tallies if tally.replicates]


def _per_second(each_ns: Figure, amount: int) -> Figure | None:
    scale = amount * 1e9
    if each_ns.value <= 0:
        return None
    if not each_ns.low or not each_ns.high:
        return Figure(scale / each_ns.value, None, None, each_ns.source)
    return Figure(scale / each_ns.value, scale / each_ns.high, scale / each_ns.low, each_ns.source)
