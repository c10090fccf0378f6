"""Prints the engine's figures on the simulated host, so that a change or a heuristic can be judged by them.

Usage, in the tests folder: python -m simulated.scorecard [WORD...]. Only rows whose name has one of the words run.
"""

import sys
from dataclasses import replace
from functools import partial
from statistics import fmean, median

from simulated.host import Body
from simulated.jobs import compare, gate_suite, run
from simulated.noise import KINDS, Noise

RUNS = 20
CHAIN, LOOP, LAUNCH = Body(3200), Body(570_000), Body(60e6, is_command=True)
SKYLAKE, INTERRUPTS = KINDS["skylake idle"], Noise(interrupts_per_s=650)
MIXED = Noise(jitter=0.03, interrupts_per_s=400, process_bias=0.003, odd_processes=0.03)


def slower(body, factor):
    return replace(body, cycles=factor * body.cycles)


def figures(body, noise, runs=RUNS):
    found = [run(body, noise, seed) for seed in range(runs)]
    truth, cycles = body.mean_cycles, [benchmark.cycles for benchmark, _ in found]
    bounded = [each for each in cycles if each.low is not None]
    errors = [each.value / truth - 1 for each in cycles]
    return (
        f"{sum(abs(each) <= 0.005 for each in errors)} of {runs} within 0.5%, median error {median(errors):+.2%}, "
        f"{sum(each.low <= truth <= each.high for each in bounded)} held, "
        f"width {median((each.high - each.low) / truth for each in bounded):.2%}, "
        f"{sum(benchmark.has_notice('uneven') for benchmark, _ in found)} uneven, "
        f"{fmean(host.time_s for _, host in found):.2f} s"
    )


def ratios(found, old, new):
    """How the last comparison of each result holds the true ratio, and the time that it took."""
    truth, figures = new.mean_cycles / old.mean_cycles, [result.comparisons[-1].ratio for result, _ in found]
    figures = [each for each in figures if each.low]
    return (
        f"{sum(each.low <= truth <= each.high for each in figures)} held, "
        f"width {median(each.high - each.low for each in figures):.2%}, "
        f"{fmean(host.time_s for _, host in found):.2f} s"
    )


def verdicts(old, new, noise, runs=RUNS, **options):
    found = [compare(old, new, noise, seed, **options) for seed in range(runs)]
    said = [result.comparisons[0].verdict for result, _ in found]
    return f"{said.count('slower')} slower and {said.count('faster')} faster of {runs}, {ratios(found, old, new)}"


def gates(pairs, noise, runs=RUNS, start_s=0.1, **options):
    found = [gate_suite(pairs, noise, seed, start_s, **options) for seed in range(runs)]
    outcomes = [result.gate.outcome for result, _ in found]
    counts = f"{outcomes.count('passed')} passed and {outcomes.count('failed')} failed of {runs}"
    return f"{counts}, {ratios(found, *pairs[-1])}"


ROWS = {
    "run: chain, Zen 3": partial(figures, CHAIN, KINDS["zen 3"]),
    "run: chain, interrupts": partial(figures, CHAIN, INTERRUPTS),
    "run: command, interrupts": partial(figures, LAUNCH, INTERRUPTS),
    "run: every 10th, Zen 3": partial(figures, Body(570_000, 10, 285_000), KINDS["zen 3"]),
    "run: every 10th, interrupts": partial(figures, Body(570_000, 10, 285_000), INTERRUPTS),
    "run: every 10th, Skylake": partial(figures, Body(150_000, 10, 300_000), SKYLAKE),
    "run: every 2,000th, Zen 3": partial(figures, Body(3200, 2000, 1_280_000), KINDS["zen 3"]),
    "run: every 2,000th, Skylake": partial(figures, Body(3200, 2000, 6_400_000), SKYLAKE),
    "run: loop, Zen 3": partial(figures, LOOP, KINDS["zen 3"]),
    "run: loop, Skylake": partial(figures, LOOP, SKYLAKE),
    "run: loop, rare quiet moments": partial(figures, Body(60_000), Noise(busy_share=0.97, busy_spell_s=0.3)),
    "run: loop, slow start": partial(figures, LOOP, Noise(slow_start_s=0.009)),
    "run: loop, very rare quiet": partial(figures, Body(60_000), Noise(busy_share=0.995, busy_spell_s=0.6)),
    "run: every 2,000th long call": partial(figures, Body(30_000, 2000, 12e6), KINDS["quiet"]),
    "run: loop, mixed": partial(figures, LOOP, MIXED),
    "run: every 10th, busy sibling": partial(
        figures, Body(150_000, 10, 3e6), Noise(busy_share=0.6, busy_spell_s=0.002)
    ),
    "run: slow import": partial(figures, replace(LOOP, load_s=0.4), MIXED),
    "compare: false alarms, Skylake": partial(verdicts, LOOP, LOOP, SKYLAKE, 200, start_s=0.005, budget=0.22),
    "compare: false alarms, mixed": partial(verdicts, LOOP, LOOP, MIXED, 200, start_s=0.005, budget=0.22),
    "compare: 0.5%, Skylake": partial(verdicts, LOOP, slower(LOOP, 1.005), SKYLAKE),
    "compare: 0.5%, mixed": partial(verdicts, LOOP, slower(LOOP, 1.005), MIXED),
    "compare: 3%, commands": partial(verdicts, LAUNCH, slower(LAUNCH, 1.03), SKYLAKE),
    "compare: no change, Skylake": partial(verdicts, LOOP, LOOP, SKYLAKE, 10),
    "compare: unequal sibling": partial(
        verdicts, Body(600_000), Body(720_000, feels_sibling=False), KINDS["busy sibling"], 10
    ),
    "gate: no change": partial(gates, [(LOOP, LOOP)], SKYLAKE),
    "gate: 5%": partial(gates, [(LOOP, slower(LOOP, 1.05))], SKYLAKE),
    "gate: every 10th": partial(gates, [(LOOP, Body(570_000, 10, 285_000))], SKYLAKE),
    "gate: every 2,000th": partial(gates, [(LOOP, Body(570_000, 2000, 228e6))], MIXED, 10),
    "gate: every 10,000th": partial(gates, [(Body(60_000), Body(60_000, 10_000, 150e6))], KINDS["quiet"], 3),
    "gate: slow import": partial(gates, [(replace(LOOP, load_s=0.4),) * 2], MIXED),
    "gate: suite of 10": partial(
        gates, [(LOOP, LOOP)] * 9 + [(LOOP, slower(LOOP, 1.05))], MIXED, 10, collect_s=0.5
    ),
}


def main(words):
    for name, measure in ROWS.items():
        if not words or any(word in name for word in words):
            print(f"{name:32} {measure()}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
