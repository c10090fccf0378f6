"""Keeps account of which benchmarks a `run` or a `compare` has finished, and keeps its file up to date.

Until the last is finished, the file says that the run was cut short and names the rest. So a run may be killed at any
moment: its file cannot pass a gate, and another run can go on from it.
"""

import contextlib
import math
import os
import time
from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from cyclebench import signals
from cyclebench.analysis.gate import judge_gate, place_of
from cyclebench.analysis.raw_samples import Criteria
from cyclebench.analysis.results import Findings
from cyclebench.api.acceptance import Acceptance
from cyclebench.api.discovered import Discovery, Work
from cyclebench.api.document import handing_over
from cyclebench.api.first_calls import needs_first_calls
from cyclebench.api.merging import add_part, finished_in, put_in_order
from cyclebench.api.progress import Progress
from cyclebench.api.request import Request
from cyclebench.api.resuming import check_resumable, check_same_environment, earlier_result
from cyclebench.api.shards import Shard
from cyclebench.api.sides import Sides
from cyclebench.errors import UsageError
from cyclebench.model import Assignment, Comparison, Notice, Result, notices
from cyclebench.model.file import can_be_replaced
from cyclebench.targets.patterns import check_count, matches

# After a save, measuring goes on for this many times what the save took.
WORK_PER_SAVE = 20


class Ledger:
    def __init__(self, result: Result, request: Request, progress: Progress) -> None:
        self._result, self._request, self.progress = result, request, progress
        self._shard, self._output = request.shard or Shard(1, 1), None if request.lists else request.output
        self.acceptance = Acceptance(request.accept)
        self.criteria = request.criteria
        """Once the work is known, it counts the comparisons of the whole suite."""
        self._ids, self._own, self._kept = list[str](), list[str](), set[str]()
        """Those of every shard, those of this one, and those of this one that an earlier run has finished."""
        self._finished, self._not_reached = set[str](), list[str]()
        self._work, self._steps_left = dict[str, Work](), Counter[str]()
        self._earlier: Result | None = None
        self._may_save, self._has_saved, self._has_news, self._next_save_s = True, False, False, 0.0

    def open(self) -> None:
        """Before anything is built. Raises UsageError if the file to resume is of other settings."""
        request = self._request
        if request.lists or not (request.output or request.shard):
            return
        from cyclebench.api.identity import settings_digests

        self._result.assignment = Assignment(
            shards=[self._shard.number],
            shard_count=self._shard.of,
            settings=settings_digests(request),
            fail_unresolved=request.fail_unresolved,
        )
        if request.resumes and request.output:
            self._earlier = earlier_result(request.output, self._result.assignment)
            self._may_save = self._earlier is None  # Until it is known to be of the same sides.
        # Another run's verdict must not be taken for this one's, should this one be killed.
        if self.is_judged and self._output and os.path.exists(self._output):
            self._save_so_far()

    @property
    def is_judged(self) -> bool:
        return bool(self._request.shard) or self._request.has_limit

    def choose(self, sides: Sides, listed: Sequence[str]) -> set[str]:
        """Given the ids of the whole suite, returns those that are to be measured now."""
        request, result = self._request, self._result
        self._ids = list(dict.fromkeys(listed))
        check_count(len(self._ids))
        # Targets that are compared with each other cannot be parted.
        is_one_piece = bool(request.criteria) and len(sides.each) == 1
        if is_one_piece:
            self._own = self._ids if self._shard.number == 1 else []
        else:
            self._own = self._shard.part_of(self._ids) if self._shard.of > 1 else self._ids
        if assignment := result.assignment:
            from cyclebench.api.identity import code_digests, programs_digest

            assignment.code, assignment.programs = code_digests(request, sides), programs_digest(request)
            assignment.ids = self._ids
        if self._earlier and assignment and request.output:
            check_resumable(request.output, self._earlier, assignment)
            # Whatever killed that run may have killed a worker first.
            failed = {each.id for each in self._earlier.benchmarks if each.status == "failed"}
            self._kept = finished_in(self._earlier).intersection(self._own) - failed
            if is_one_piece and len(self._kept) < len(self._own):
                self._kept = set()
        if self._output and (self.is_judged or not os.path.exists(self._output)):
            self._save_so_far()
        self.progress.begin("trying out")
        return set() if request.lists else set(self._own) - self._kept

    def expect(self, found: Discovery) -> None:
        """The work is known, and none of it is measured yet."""
        result = self._result
        result.sides, result.change = list(found.sides), found.change
        result.notices += [*found.notices, *self._unmatched(found)]
        self._not_reached = list(found.not_reached)
        count = sum(len(task.sides) - 1 for each in found.work for task in each.comparison)
        # Each shard gets the share of the error rate that it has of the benchmarks.
        count = math.ceil(count * len(self._ids) / max(len(self._own), 1))
        if self._earlier and self._earlier.assignment and self._kept:
            count = max(count, self._earlier.assignment.comparisons or 1)
            self._keep(self._earlier)
        if self.criteria:
            self.criteria = replace(self.criteria, comparisons=max(count, 1))
            if result.assignment:
                result.assignment.comparisons = self.criteria.comparisons
        for work in found.work:
            self._work |= dict.fromkeys(work.ids, work)
            self._steps_left[work.id] += len(work.comparison) + sum(map(len, work.runs))
        self._finished = {*self._kept, *self._not_reached}
        self._may_save, self._has_news = True, self._has_saved
        self.progress.begin("measuring")
        self._count()

    def _unmatched(self, found: Discovery) -> list[Notice]:
        """A notice for each of the gate's patterns that matches nothing in the whole suite, as a mistyped one would."""
        request = self._request
        patterns = [("accepted pattern", each) for each in self.acceptance.patterns]
        if request.rules and request.target_options.pattern is None:
            patterns += [("limit for", each) for each, _ in request.rules.limits.own]
        # Another shard's benchmarks are known only by their ids, which mostly end in their names.
        texts = [*self._ids, *(task.sides[-1].name for each in found.work for task in each.comparison)]
        return [
            notices.unmatched(what, pattern)
            for what, pattern in dict.fromkeys(patterns)
            if not any(matches(each, each, f"*{pattern}") or pattern in each for each in texts)
        ]

    def _keep(self, earlier: Result) -> None:
        """Copies what an earlier run has finished into the result.

        Its account of the sides and of the change is used too, since it tried out more of the benchmarks.
        """
        result = self._result
        check_same_environment(self._request.output or "", earlier, result)
        names = [each.name for each in result.sides or earlier.sides]
        result.sides = [replace(each, name=name) for each, name in zip(earlier.sides, names, strict=False)]
        result.change = earlier.change
        add_part(result, earlier, self._kept)
        result.machines.append(result.machine)
        self._not_reached += earlier.gate.not_reached if earlier.gate else ()
        self._earlier = None
        if self._request.settings.profile and earlier.missing:
            result.notices.append(
                notices.no_profile("it is taken last, so what an earlier run measured has none")
            )

    def add(self, findings: Findings) -> None:
        """One task's figures are in the result."""
        work = self._work[findings.sides[0].id]
        for benchmark in findings.sides if self._result.machines else ():
            benchmark.machine = len(self._result.machines) - 1
        for comparison in findings.comparisons.values():
            self._steps_left[work.id] += needs_first_calls(work, comparison)
            self._announce(comparison)
        self._end_step(work)

    def add_first_calls(self, comparison: Comparison) -> None:
        self._announce(comparison)
        self._end_step(self._work[comparison.candidate])

    def _announce(self, comparison: Comparison) -> None:
        limit = self.criteria.limit if self.criteria else None
        is_slower = (
            comparison.verdict == "slower" if limit is None else place_of(comparison, limit) == "above"
        )
        tasks = self._work[comparison.baseline].comparison
        if is_slower and len(self._steps_left) > 1 and not all(each.is_accepted for each in tasks):
            self.progress.found(comparison)

    def _end_step(self, work: Work) -> None:
        self._steps_left[work.id] -= 1
        if not self._steps_left[work.id]:
            self._finished.update(work.ids)
            self._has_news = True
            self._count()

    def _count(self) -> None:
        self.progress.count(len(self._finished), len(self._own) - len(self._finished))

    def step(self, name: str) -> None:
        """The runner calls this often. Saves what has been finished, unless that would take too much of the time."""
        self.progress.step(name)
        if self._has_news and time.monotonic() >= self._next_save_s:
            self._save_so_far()

    def _save_so_far(self) -> None:
        self._has_news, start_s = False, time.monotonic()
        if self._output and self._may_save and can_be_replaced(self._output):
            draft = replace(self._result, notices=[*self._result.notices, notices.INTERRUPTED])
            self._sum_up(draft, is_whole=False)
            with contextlib.suppress(UsageError):  # The last save says what is wrong, if that lasts.
                self._has_saved = True
                draft.save(self._output)
        self._next_save_s = time.monotonic() + WORK_PER_SAVE * (time.monotonic() - start_s)

    def _sum_up(self, result: Result, is_whole: bool) -> None:
        result.missing = [each for each in self._own if each not in self._finished]
        criteria: Criteria | None = self.criteria
        if criteria and criteria.limit is not None and not self._request.lists:
            accepted = self.acceptance.ids_in(result)
            result.gate = judge_gate(
                result, criteria.limit, self._request.fail_unresolved, is_whole, self._not_reached, accepted
            )

    def close(self, is_whole: bool, cause: Notice | None = None, is_wanted: bool = False) -> None:
        """Judge the gate and save. With nothing to save, an earlier file stays, unless this one `is_wanted` anyway."""
        result = self._result
        result.notices += [cause] if cause else []
        if not is_whole:  # Figures may have been withdrawn.
            self._finished &= {*(each.id for each in result.benchmarks), *self._not_reached}
        if len(self._steps_left) > 1 or self._kept:
            put_in_order(result, self._ids)
        self._sum_up(result, is_whole)
        if (
            self._output
            and self._may_save
            and (is_whole or is_wanted or result.benchmarks or self._has_saved)
        ):
            with handing_over(result), signals.uninterrupted():
                result.save(self._output)
