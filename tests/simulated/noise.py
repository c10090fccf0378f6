"""What a simulated machine does to the code that runs on it. Times are in seconds."""

import functools
import gzip
import json
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

RECORDINGS = Path(__file__).parents[1] / "fixtures" / "noise"
ZEN3_RUNS = sorted((RECORDINGS.parent / "raw").glob("zen3-chain-reads-*.json.gz"))

CLEAN_CANARY, BUSY_CANARY = 0.253, 0.45
# The recordings' usual clock, and the most that their canary read on an idle core.
RECORDED_GHZ, RECORDED_CLEAN_LIMIT = 2.4, 0.2655


class Effects(NamedTuple):
    """An entry for each sample."""

    ghz: np.ndarray
    slowdown: np.ndarray
    canary_before: np.ndarray
    canary_after: np.ndarray
    lost_s: np.ndarray
    """Spent waiting for a CPU."""


@dataclass(frozen=True)
class Noise:
    jitter: float = 0.002
    turbo: float = 0.0
    """How far the clock swings each way."""
    interrupts_per_s: float = 0.0
    """Of 50 us each. Neither the canary nor the CPU clock sees them."""
    busy_share: float = 0.0
    busy_slowdown: float = 1.8
    busy_spell_s: float = 0.01
    """A sibling that comes and goes."""
    preemptions_per_s: float = 0.0
    step_ticks: int = 1
    process_bias: float = 0.0
    odd_processes: float = 0.0
    """The share that settle 11% faster or slower."""
    slow_start_s: float = 0.0
    """A body runs three times slower until it has had this much time."""
    recording: Path | None = None
    zen3: bool = False
    """Whether to replay what a uniform chain, and the idle loop beside it, lost on a Zen 3 guest."""


KINDS = {
    "quiet": Noise(),
    "turbo drift": Noise(turbo=0.13),
    "interrupts": Noise(interrupts_per_s=400),
    "bursts": Noise(busy_share=0.05, busy_slowdown=7, busy_spell_s=0.003),
    "busy sibling": Noise(busy_share=0.6),
    "preemption": Noise(preemptions_per_s=100),
    "coarse timer": Noise(step_ticks=83),
    "process bias": Noise(process_bias=0.005, odd_processes=0.03),
    "slow start": Noise(slow_start_s=0.006),
    "skylake idle": Noise(recording=RECORDINGS / "skylake-idle.csv.gz"),
    "skylake loaded": Noise(recording=RECORDINGS / "skylake-loaded.csv.gz"),
    "zen 3": Noise(zen3=True),
}


@functools.cache
def _recorded(path):
    """What happened to each call, in order. The true cost is taken to be that of the typical call on an idle core."""
    table = np.loadtxt(path, delimiter=",", skiprows=1)
    ns, cycles, canary, preempted = (table[:, column : column + 2].ravel() for column in (1, 3, 5, 7))
    true_cycles = np.median(cycles[canary <= RECORDED_CLEAN_LIMIT])
    ghz = np.where(preempted, RECORDED_GHZ, cycles / ns)
    return Effects(
        ghz, cycles / true_cycles, canary, canary, np.maximum(ns - cycles / ghz, 0) / 1e9 * preempted
    )


class Zen3Process(NamedTuple):
    """One recorded worker. Each field has the ends of its stretches of time, and the time lost up to each end."""

    body: tuple[np.ndarray, np.ndarray]
    idle: tuple[np.ndarray, np.ndarray]


@functools.cache
def zen3_processes():
    """The true cost is the median of all the samples. One worker in twenty was 19% slower throughout."""
    runs = [json.loads(gzip.decompress(path.read_bytes()))[0] for path in ZEN3_RUNS]
    workers = [each["0"] for run in runs for each in run["replicates"]]
    hz, true_ticks = runs[0]["calibration"]["hz"], np.median([at for each in workers for at in each["ticks"]])

    def totals(*columns):
        return tuple(np.concatenate([[0], np.cumsum(each)]) / hz for each in columns)

    return [
        Zen3Process(
            totals(np.full(len(each["ticks"]), true_ticks), np.array(each["ticks"]) - true_ticks),
            totals(each["spin_ticks"], each["interrupted_ticks"]),
        )
        for each in workers
    ]


def _replayed_s(recorded, random, spans):
    """The time that consecutive spans lose, from a random place in a recording that repeats for ever."""
    ends, lost = recorded
    stretch_s = ends[-1] / (len(ends) - 1)
    # Whole stretches, so that no interruption is divided between two spans.
    stretches = np.maximum(np.round(spans / stretch_s), 1).astype(int)
    laps, at = np.divmod(random.integers(len(ends)) + np.cumsum([0, *stretches]), len(ends) - 1)
    return np.diff(laps * lost[-1] + lost[at]) * spans / (stretches * stretch_s)


def effects_of(noise, random, start_s, cycles, process):
    """For consecutive samples that would take `cycles` on a quiet machine. `process` picks a recorded worker."""
    count = len(cycles)
    if noise.recording:
        at = 2 * random.integers(len(_recorded(noise.recording)[0]) // 2) + np.arange(count)
        return Effects(*(each.take(at, mode="wrap") for each in _recorded(noise.recording)))

    spans = cycles / 3e9
    ends = np.cumsum(spans)
    ghz = 3 * (1 + noise.turbo * np.sin((start_s + ends) / 0.007))
    slowdown, before, after = random.normal(1, noise.jitter, count), np.zeros(count), np.zeros(count)
    if noise.busy_share:
        spells = int(ends[-1] / noise.busy_spell_s * 3 * noise.busy_share) + 4
        idle_s = noise.busy_spell_s * (1 - noise.busy_share) / noise.busy_share
        busy = np.resize([1, 0] if random.random() < noise.busy_share else [0, 1], 2 * spells)
        lengths = random.exponential(np.where(busy, noise.busy_spell_s, idle_s))
        edges, busy_s = (np.concatenate([[0], np.cumsum(each)]) for each in (lengths, lengths * busy))
        share = (np.interp(ends, edges, busy_s) - np.interp(ends - spans, edges, busy_s)) / spans
        slowdown *= 1 + (noise.busy_slowdown - 1) * share
        before, after = (
            busy.take(np.searchsorted(edges, at, "right") - 1, mode="clip") for at in (ends - spans, ends)
        )
    slowdown += _interrupts_s(noise, random, spans) / spans
    if noise.zen3:
        slowdown += _replayed_s(zen3_processes()[process % len(zen3_processes())].body, random, spans) / spans
    busy_canary = max(BUSY_CANARY, CLEAN_CANARY * noise.busy_slowdown)
    before, after = (np.where(each, busy_canary, CLEAN_CANARY) for each in (before, after))
    return Effects(ghz, slowdown, before, after, 0.003 * random.poisson(noise.preemptions_per_s * spans))


def idle_loss_s(noise, random, spans, process):
    """What interrupts add to the idle loop."""
    if noise.zen3:
        return _replayed_s(zen3_processes()[process % len(zen3_processes())].idle, random, spans)
    return _interrupts_s(noise, random, spans)


def _interrupts_s(noise, random, spans):
    return 50e-6 * random.poisson(noise.interrupts_per_s * spans) if noise.interrupts_per_s else 0 * spans
