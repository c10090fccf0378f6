"""Comparisons on the tests' simulated host: two CPUs, a recorded Skylake's noise, and 100 ms to start a replicate."""

import statistics
import sys
from pathlib import Path

from running import runs
from scorecard import heading, row

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "tests"))

from simulated.host import Body  # noqa: E402
from simulated.jobs import compare, gate_suite, run  # noqa: E402
from simulated.noise import RECORDINGS, Noise  # noqa: E402

# The whole recordings, if they are beside the checkout; the tests keep a third of them.
WHOLE = ROOT.parent / "shared" / "data" / "noise"
LOOP, START_S, GATE = 570_000, 0.1, 0.02
UNEVEN = Body(LOOP, 10, LOOP / 2)


def comparisons(what, state, noise, new, is_right, percent, **options):
    found = [compare(Body(LOOP), new, noise, seed, START_S, **options) for seed in range(runs(100))]
    right = sum(is_right(result.comparisons[0], result.gate and result.gate.outcome) for result, _ in found)
    measured = f"{right} of {len(found)}, in {statistics.median(host.time_s for _, host in found):.1f} s"
    row(f"{what}, {state}", measured, f"{percent} in 100", right >= percent / 100 * len(found))


def holds(figure, truth):
    return figure.low <= truth <= figure.high


def main(state):
    noise = Noise(recording=(WHOLE if WHOLE.is_dir() else RECORDINGS) / f"skylake-{state}.csv.gz")

    def is_found(comparison, _):
        return comparison.verdict == "slower"

    def is_near(comparison, outcome):
        return outcome == "failed" and abs(comparison.ratio.value - 1.05) <= 0.015

    for what, new, is_right, percent, options in (
        (
            "Identical code not called different",
            Body(LOOP),
            lambda each, _: each.verdict in ("same", "unresolved"),
            99,
            {},
        ),
        ("0.5% found, `--budget 8`", Body(1.005 * LOOP), is_found, 90, {"budget": 8}),
        ("0.5% found, no budget", Body(1.005 * LOOP), is_found, 90, {}),
        ("1% found, `--budget 3`", Body(1.01 * LOOP), is_found, 90, {"budget": 3}),
        ("1% found, no budget", Body(1.01 * LOOP), is_found, 90, {}),
        (
            "5% fails a 2% gate",
            Body(1.05 * LOOP),
            lambda _, outcome: outcome == "failed",
            100,
            {"fail_above": GATE},
        ),
        (
            "Unchanged code passes it",
            Body(LOOP),
            lambda _, outcome: outcome == "passed",
            100,
            {"fail_above": GATE},
        ),
        (
            "5% in every 10th call fails it, and reads within 1.5 points",
            UNEVEN,
            is_near,
            90,
            {"fail_above": GATE},
        ),
        ("The ratio's interval holds that 5%", UNEVEN, lambda each, _: holds(each.ratio, 1.05), 93, {}),
    ):
        comparisons(what, state, noise, new, is_right, percent, **options)
    figures = [run(UNEVEN, noise, seed, START_S)[0].cycles for seed in range(runs(100))]
    held = sum(holds(each, UNEVEN.mean_cycles) for each in figures)
    row(
        f"`run`'s interval holds that body's mean, {state}",
        f"{held} of {len(figures)}",
        "93 in 100",
        held >= 0.93 * len(figures),
    )
    suite = [(Body(LOOP), Body(LOOP * (1.05 if number == 37 else 1))) for number in range(100)]
    found = [gate_suite(suite, noise, seed, START_S) for seed in range(runs(10))]
    right = sum(result.gate.tripped == [37] for result, _ in found)
    measured = f"{right} of {len(found)}, in {statistics.median(host.time_s for _, host in found):.0f} s"
    row(
        f"A gate on 100 benchmarks names only the one 5% regression, {state}",
        measured,
        "9 of 10",
        right >= 0.9 * len(found),
    )


if __name__ == "__main__":
    heading("Comparisons on a simulated host")
    main("idle")
    main("loaded")
