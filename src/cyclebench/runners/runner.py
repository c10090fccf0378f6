"""What a runner is, and the one path from its recordings into a result."""

import contextlib
import hashlib
import os
from collections.abc import Iterator, Sequence
from typing import Protocol

import msgspec

from cyclebench.analysis.raw_samples import Criteria, RawSamples
from cyclebench.analysis.results import Findings, add_recordings
from cyclebench.model import Result
from cyclebench.model.file import write_atomically
from cyclebench.sampling.plan import Plan
from cyclebench.suites import finish_suites
from cyclebench.switches import raw_samples_folder


class Runner(Protocol):
    def record(self, plans: Sequence[Plan], criteria: Criteria | None) -> Iterator[list[RawSamples]]:
        """Each plan's recordings. With `criteria`, the sides of each task are compared.

        When it is interrupted, it first yields the part of a plan that was finished.
        """


def whole_or_finished(recordings: Iterator[RawSamples]) -> Iterator[list[RawSamples]]:
    """One plan's recordings as a list, which is yielded even if the rest of the plan raises."""
    finished: list[RawSamples] = []
    try:
        finished.extend(recordings)
    except BaseException:
        yield finished
        raise
    yield finished


def record_into(
    result: Result, runner: Runner, plans: Sequence[Plan], criteria: Criteria | None = None
) -> list[Findings]:
    """Add each plan's figures as it finishes, so that an interruption loses only the one under way.

    Returns the findings of each task, in order.
    """
    findings: list[Findings] = []
    if criteria:
        count = sum(len(task.sides) - 1 for plan in plans for task in plan)
        criteria = msgspec.structs.replace(criteria, comparisons=max(count, 1))
    for recordings in runner.record(plans, criteria):
        if folder := raw_samples_folder():
            data = msgspec.json.encode([msgspec.structs.replace(each, summaries=[]) for each in recordings])
            with contextlib.suppress(OSError):  # The write says what is wrong.
                os.makedirs(folder)
            write_atomically(
                os.path.join(folder, f"{hashlib.blake2b(data, digest_size=8).hexdigest()}.json"), data
            )
        earlier = len(result.benchmarks)
        findings += add_recordings(result, recordings)
        finish_suites(result, result.benchmarks[earlier:])
    return findings
