"""Finds what a multiply costs in cycles, and what the canary reads on an idle core."""

import itertools
import math
from collections.abc import Sequence

from cyclebench import _core, tuning
from cyclebench.analysis.raw_samples import Calibration
from cyclebench.machine.published import BRANCH_A_CYCLE, canary_ceiling
from cyclebench.model import Figure
from cyclebench.sampling.host import Host, Remembered
from cyclebench.stats.chains import multiply_cycles
from cyclebench.stats.location import median, quantile
from cyclebench.switches import debug, disabled

ATTEMPTS = 12
PROBE_STEPS, PROBE_MIN_NS, PROBE_MAX_NS = 250, 2_500, 100_000
LEVEL_MIN_SAMPLES, LEVEL_MAX_SAMPLES, OBSERVED_SAMPLES = 100, 4000, 200


class Calibrator:
    """Gives the calibration as it stands, and learns the canary's level as the samples come in."""

    def __init__(self, host: Host) -> None:
        self._host, self._canaries = host, list[float]()
        self._seen = Remembered()
        self.hz, self._step_ticks = host.timer()
        self.probe_turns = 0
        self._multiply_cycles: int | None = None
        self._why_not = self._find_latency()
        debug(f"a multiply takes {self._multiply_cycles} cycles")
        earlier = host.recall() if self._multiply_cycles else Remembered()
        # Only an idle core shows a loop at full speed, and it matters on a shared one.
        self._loops = {*earlier.loops, *self._seen.loops}
        if host.machine.core in BRANCH_A_CYCLE:
            self._loops.add("branch")
        # The second best, because one run may have read low.
        self._known = [(level, "remembered") for level in sorted(earlier.levels)[:2][-1:] if level > 0.03]
        self._known += [(level, "published") for level in [canary_ceiling(host.machine.core)] if level]

    def _find_latency(self) -> str:
        """Returns why cycles cannot be estimated, if so."""
        if disabled("chains"):
            return "the reference chains are off in CYCLEBENCH_DISABLE"
        host, is_x86 = self._host, self._host.machine.architecture == "x86_64"
        span_ticks = min(
            max(PROBE_STEPS * self._step_ticks, PROBE_MIN_NS * self.hz / 1e9), PROBE_MAX_NS * self.hz / 1e9
        )
        if (multiply := median(each[1] for each in host.time_chains(64, 9))) <= 0:
            return "there are no reference chains for this architecture"
        turns = math.ceil(span_ticks / (multiply * _core.CHAIN_LENGTH))
        deadline_s = host.now_s() + (tuning.X86_PATIENCE_S if is_x86 else 0.0)
        for _ in itertools.takewhile(
            lambda tries: tries < ATTEMPTS or host.now_s() < deadline_s, itertools.count()
        ):
            adds, multiplies, *loops = zip(*host.time_chains(turns, 100), strict=True)
            if latency := multiply_cycles(adds, multiplies, host.machine.architecture):
                self._multiply_cycles, self.probe_turns = latency, turns
                full_speeds = (
                    (("branch", tuning.BRANCH_ALONE), ("jump", tuning.JUMP_PREDICTED)) if is_x86 else ()
                )
                for (name, cycles), ticks in zip(full_speeds, loops, strict=False):
                    if quantile(sorted(ticks), 0.9) <= cycles * median(multiplies) / latency:
                        self._seen.loops.append(name)
                return ""
        return "the reference chains do not take whole numbers of cycles, as under an emulator or on a very busy core"

    @property
    def calibration(self) -> Calibration:
        levels = (
            [*self._known, *((level, "measured") for level in self._seen.levels)]
            if self._multiply_cycles
            else []
        )
        level = Figure(min(levels)[0], None, None, min(levels)[1]) if levels else None
        has_siblings = any(len(core) > 1 for core in self._host.machine.cores)
        return Calibration(
            self.hz, self._step_ticks, self._multiply_cycles, self._why_not, level, has_siblings
        )

    @property
    def loop_weights(self) -> tuple[float, float]:
        """The weights of the branch loop and of the jump loop in the canary.

        They are such that either loop, at its slow speed, lifts the canary past the clean limit.
        """
        limit = self.calibration.clean_limit
        weights = dict.fromkeys(self._loops, limit if limit < math.inf else 0.0)
        return (
            weights.get("branch", 0.0) / tuning.BRANCH_SHARED,
            weights.get("jump", 0.0) / tuning.JUMP_UNPREDICTED,
        )

    def observe(self, canaries: Sequence[float]) -> None:
        self._canaries += canaries
        if len(self._canaries) >= LEVEL_MIN_SAMPLES:
            self._canaries.sort()
            self._seen.levels = [round(quantile(self._canaries, tuning.LEVEL_SHARE), 4)]
            if len(self._canaries) > LEVEL_MAX_SAMPLES:
                del self._canaries[1::2]  # Thinning keeps the quantiles.

    def remember(self) -> None:
        if self._seen.levels or self._seen.loops:
            self._host.remember(self._seen)
