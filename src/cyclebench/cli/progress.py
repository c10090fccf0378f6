"""Shows how far a long run has got: a bar on a terminal, and a line now and then in a log.

A thread draws it, since the job may spend minutes waiting for a build or an import.
"""

import contextlib
import shutil
import sys
import threading
import time
from collections.abc import Iterator

from cyclebench.api.progress import Progress
from cyclebench.model import Comparison
from cyclebench.report.blocks import printable

QUIET_S, REDRAW_S, BAR_WIDTH = 1.0, 0.25, 20

# A log gets its first line after FIRST_LINE_S. Each later line waits a tenth of the time so far,
# but at least SOONEST_LINE_S and at most LATEST_LINE_S.
FIRST_LINE_S, SOONEST_LINE_S, LATEST_LINE_S = 5.0, 10.0, 60.0


class ShownProgress(Progress):
    def __init__(self, is_terminal: bool) -> None:
        self._is_terminal, self._start_s = is_terminal, time.monotonic()
        self._stage, self._name, self._drawn_width = "preparing", "", 0
        self._counts: tuple[int, int] | None = None
        self._first_count = self._start_s, 0
        """When measuring began, and how many benchmarks were decided already."""
        self._slower, self._counted_s = 0, self._start_s
        self._writing = threading.Lock()

    def begin(self, stage: str) -> None:
        self._stage, self._name = stage, ""

    def step(self, name: str) -> None:
        self._name = name

    def count(self, decided: int, left: int) -> None:
        if not self._counts:
            self._first_count = time.monotonic(), decided
        if self._counts != (decided, left):
            self._counts, self._counted_s = (decided, left), time.monotonic()

    def found(self, comparison: Comparison) -> None:
        from cyclebench.report.sections.comparisons import change

        self._slower += 1
        what = f"{comparison.candidate}{' (first call)' if comparison.first_call else ''}"
        self.write(f"Slower: {printable(what)}, {change(comparison)}", stays=True)

    def text(self, now_s: float) -> str:
        parts = [f"[{_duration(now_s - self._start_s)}]"]
        if not self._counts or sum(self._counts) < 2:
            parts.append(self._stage)
        else:
            (decided, left), (first_s, earlier) = self._counts, self._first_count
            if self._is_terminal:
                filled = BAR_WIDTH * decided // (decided + left)
                parts.append(f"[{'#' * filled}{'-' * (BAR_WIDTH - filled)}]")
            facts = [f"{decided:,} decided", f"{left:,} left"]
            if self._slower:
                facts.append(f"{self._slower} slower")
            left_s = (now_s - first_s) * left / (decided - earlier) if decided > earlier else 0.0
            # The last benchmarks may be much slower to decide than the others were.
            if left_s > now_s - self._counted_s:
                facts.append(f"about {_duration(left_s)} to go")
            parts.append(", ".join(facts))
        return " ".join(parts) + (f": {printable(self._name)}" if self._name else "")

    def write(self, text: str, stays: bool = False) -> None:
        """On a terminal, the next text replaces one that does not stay. A full log does not end the run."""
        with self._writing, contextlib.suppress(OSError):
            if self._is_terminal:
                # Spaces rather than an escape code, which a dumb terminal would print.
                sys.stderr.write(f"\r{' ' * self._drawn_width}\r")
                self._drawn_width = 0
            if stays or not self._is_terminal:
                sys.stderr.write(f"{text}\n")
            else:
                scale = 1 if text.isascii() else 2
                text = text[: (shutil.get_terminal_size().columns - 1) // scale]
                sys.stderr.write(text)
                self._drawn_width = scale * len(text)
            sys.stderr.flush()

    def draw_until(self, ended: threading.Event) -> None:
        wait_s = QUIET_S if self._is_terminal else FIRST_LINE_S
        while not ended.wait(wait_s):
            self.write(self.text(now_s := time.monotonic()))
            logged_s = min(max((now_s - self._start_s) / 10, SOONEST_LINE_S), LATEST_LINE_S)
            wait_s = REDRAW_S if self._is_terminal else logged_s
        if self._drawn_width:
            self.write("")


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


@contextlib.contextmanager
def shown_progress() -> Iterator[Progress]:
    progress, ended = ShownProgress(sys.stderr.isatty()), threading.Event()
    drawing = threading.Thread(target=progress.draw_until, args=[ended], daemon=True)
    drawing.start()
    try:
        yield progress
    finally:
        ended.set()
        drawing.join()
