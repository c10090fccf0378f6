"""How reports scale with the number of benchmarks, and how large a result file is."""

import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

from msgspec.structs import replace
from running import runs, scratch
from scorecard import not_measured, part, row, table

import cyclebench as cb
from cyclebench.api.reports import open_files, render

ROOT = Path(__file__).resolve().parents[1]
ROUNDS = runs(3)
FEW, MANY = 100, 1000

DEFAULT_RUNS = {
    "a C function": [ROOT / "examples/hash.c"],
    "a Python statement": ["-c", "sorted(x)", "--setup", "x = list(range(1000))"],
    "an instruction": ["--asm", "nop"],
    "a statement with events": ["-c", "bytes(1000)", "--events", "page-faults,context-switches"],
}


def command(*args):
    subprocess.run([sys.executable, "-m", "cyclebench", *args], check=True, stdout=subprocess.DEVNULL)


def medians_s(action):
    """Return the median time of `action` on the small file and on the large one. They take turns."""
    times = {FEW: [], MANY: []}
    for _ in range(ROUNDS):
        for count, own in times.items():
            start = time.perf_counter()
            action(count)
            own.append(time.perf_counter() - start)
    return [statistics.median(own) for own in times.values()]


def file_sizes(folder):
    results = []
    for what, arguments in DEFAULT_RUNS.items():
        command("run", *arguments, "-o", folder / "one.json")
        results.append(cb.load(folder / "one.json"))
        size_kb = (folder / "one.json").stat().st_size / 1000 / len(results[-1].benchmarks)
        row(f"Result file of a default run: {what}", f"{size_kb:.0f} KB", 1, "under 100 KB", size_kb < 100)
    return results


@part("The page in a browser")
def in_chromium(page, folder):
    what, target = f"The page of {MANY:,} in Chromium", "no error, no request"
    if not (program := shutil.which("chromium")):
        not_measured(what, "needs `chromium`")
        return
    sys.path.append(str(ROOT / "tests"))
    from report.browser import Browser

    browser = Browser(program, folder / "profile")
    try:
        start = time.perf_counter()
        browser.open(page)
        took_s, errors, requests = time.perf_counter() - start, browser.messages(), browser.requests()
    finally:
        browser.close()
    measured = f"opens in {took_s:.1f} s, {len(errors)} console messages, {len(requests)} requests"
    row(what, measured, 1, target, not errors and not requests)


def main(folder):
    results = file_sizes(folder)
    real = [result.benchmarks[0] for result in results]
    for count in (FEW, MANY):
        copies = [
            replace(real[n % len(real)], id=f"suite.py:bench_{n}", name=f"bench_{n}") for n in range(count)
        ]
        replace(results[0], benchmarks=copies).save(folder / f"{count}.json")

    def in_process(count):
        render(open_files([str(folder / f"{count}.json")]), "html")

    in_process(FEW)
    few_s, many_s = medians_s(
        lambda count: command("report", folder / f"{count}.json", "-o", folder / f"{count}.html")
    )
    measured = f"{many_s / few_s:.1f}× ({many_s:.2f} s and {few_s:.2f} s)"
    row(
        f"HTML report of {MANY:,} benchmarks against {FEW}, whole command",
        measured,
        ROUNDS,
        "under 10×",
        many_s < 10 * few_s,
    )
    few_s, many_s = medians_s(in_process)
    row(
        "The same without start-up; 10× is linear",
        f"{many_s / few_s:.1f}× ({many_s:.2f} s and {few_s:.2f} s)",
        ROUNDS,
    )

    page = folder / f"{MANY}.html"
    size_mb = page.stat().st_size / 1e6
    row(f"The page of {MANY:,}", f"{size_mb:.1f} MB", 1, "under 10 MB", size_mb < 10)
    in_chromium(page, folder)


if __name__ == "__main__":
    with table(__file__), scratch() as folder:
        main(folder)
