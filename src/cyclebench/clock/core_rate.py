"""The rate of the core's own clock, which unlike the timer's moves: read now and then from the reference chains."""

from __future__ import annotations

import math
import os

from cyclebench import _core
from cyclebench.clock import timebase
from cyclebench.stats.chains import multiply_cycles
from cyclebench.stats.location import median
from cyclebench.switches import disabled
from cyclebench.tuning import MIN_UNSEEN_MOVE, UNSEEN_MOVE

CHAIN_STEPS, CHAIN_MIN_NS, CHAIN_MAX_NS = 250, 2_500, 100_000
CHAINS_PER_READING = 15
NOT_WHOLE = (
    "the reference chains do not take whole numbers of cycles, as under an emulator or on a very busy core"
)


class CoreClock:
    """Reads the clock of the core that the calling thread is on."""

    def __init__(self) -> None:
        self.why_not = "the core's clock was not read"
        self._turns = 0
        self._latency: int | None = None

    def read_ghz(self, attempts: int = 1) -> float | None:
        """None, with the reason in `why_not`. An attempt takes about 0.2 ms, and a second is seldom needed."""
        if disabled("chains"):
            self.why_not = "the reference chains are off in CYCLEBENCH_DISABLE"
            return None
        self._turns = self._turns or _choose_turns()
        if not self._turns:
            self.why_not = "there are no reference chains for this architecture"
            return None
        for _ in range(attempts):
            chains = [_core.time_chains(self._turns) for _ in range(CHAINS_PER_READING)]
            adds, multiplies = [each[0] for each in chains], [each[1] for each in chains]
            # Anew each time, as the thread may be on another kind of core. A busy sibling hides it for a while.
            self._latency = multiply_cycles(adds, multiplies, os.uname().machine) or self._latency
            if self._latency and (ticks := median(multiplies)) > 0:
                return self._latency / timebase().to_ns(ticks)
        self.why_not = NOT_WHOLE
        return None


def _choose_turns() -> int:
    """Enough for a chain to span many steps of the timer; 0 if there are no chains."""
    base = timebase()
    multiply_ns = base.to_ns(median(_core.time_chains(64)[1] for _ in range(3)))
    span_ns = min(max(base.to_ns(CHAIN_STEPS * (base.step_ticks or 1)), CHAIN_MIN_NS), CHAIN_MAX_NS)
    return math.ceil(span_ns / (multiply_ns * _core.CHAIN_LENGTH)) if multiply_ns > 0 else 0


class RateHistory:
    """The readings over a stretch of time, in constant space."""

    def __init__(self, start_ns: int) -> None:
        self._start_ns = self._last_ns = start_ns
        self._longest_gap_ns = 0
        self._cycles = self._last_ghz = self._highest_ghz = 0.0
        self._lowest_ghz = math.inf

    def add(self, at_ns: int, ghz: float) -> None:
        gap_ns = max(at_ns - self._last_ns, 0)
        self._cycles += gap_ns * (ghz + (self._last_ghz or ghz)) / 2
        self._longest_gap_ns = max(self._longest_gap_ns, gap_ns)
        self._last_ns, self._last_ghz = self._last_ns + gap_ns, ghz
        self._lowest_ghz, self._highest_ghz = min(self._lowest_ghz, ghz), max(self._highest_ghz, ghz)

    def estimate_ghz(self) -> tuple[float, float, float] | None:
        """The mean over time, and the lowest and highest that the clock may have been at any moment of it.

        Those lie beyond every reading, by a margin that narrows only as the longest gap becomes a small part of the
        whole: a burst of readings says nothing about the hour before it.
        """
        if not self._last_ghz:
            return None
        span_ns = self._last_ns - self._start_ns
        unread_share = self._longest_gap_ns / span_ns if span_ns else 1
        margin = 1 + max(UNSEEN_MOVE * math.sqrt(unread_share), MIN_UNSEEN_MOVE)
        mean = self._cycles / span_ns if span_ns else self._last_ghz
        return mean, self._lowest_ghz / margin, self._highest_ghz * margin
