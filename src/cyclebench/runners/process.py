"""The usual runner: workers that are processes on this machine."""

from collections.abc import Iterator, Sequence
from typing import Self

from cyclebench.analysis.raw_samples import Criteria, RawSamples
from cyclebench.errors import MachineError, UsageError
from cyclebench.runners.runner import whole_or_finished
from cyclebench.sampling.host import Failure, Host
from cyclebench.sampling.plan import Plan, Progress, Settings
from cyclebench.sampling.pool import LocalHost
from cyclebench.sampling.scheduler import Scheduler
from cyclebench.sampling.worker_group import ask
from cyclebench.targets.bodies import Found, Provider
from cyclebench.targets.bodies.project import Project
from cyclebench.targets.target import Target
from cyclebench.text import clean_text
from cyclebench.worker.messages import Inspect, Load, Report, Reported

# A try-out makes this many further calls, as far as its first call says that they fit in this time.
TRIED_LOOPS, TRIED_S = 100, 0.002


class ProcessRunner:
    """Use it in a `with` block, which ends every worker."""

    def __init__(self, settings: Settings, progress: Progress | None = None) -> None:
        self.settings, self._progress = settings, progress
        self.host: Host = LocalHost(settings.cpus)
        self.scheduler = Scheduler(self.host, settings, self.show)
        self._writes: dict[str, set[str]] = {}
        self._plans = self._plans_done = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.scheduler.close()

    def show(self, name: str) -> None:
        if self._progress:
            self._progress(self._plans_done, self._plans, name)

    def record(self, plans: Sequence[Plan], criteria: Criteria | None) -> Iterator[list[RawSamples]]:
        self._plans += len(plans)
        for plan in plans:
            yield from whole_or_finished(self.record_plan(plan, criteria))
            self._plans_done += 1

    def record_plan(self, plan: Plan, criteria: Criteria | None) -> Iterator[RawSamples]:
        if (
            criteria
            and (reason := self.scheduler.events.unavailable.get(criteria.metric.name))
            and not criteria.metric.timed
        ):
            raise MachineError(
                f"cannot judge by {criteria.metric.name}: {reason.rstrip('.')}", "or try --simulate"
            )
        return self.scheduler.record(plan, criteria)

    def _writes_of(self, project: Project | None) -> set[str]:
        """All that a side has been seen to write. A cache is written only by the first process to need it."""
        return self._writes.setdefault(project.root if project else "", set())

    def inspect(self, provider: Provider, shown: str, project: Project | None = None) -> list[Found]:
        target, start_s = Target(shown, shown, provider, project=project), self.host.now_s()
        workers, is_kept = self.host.start({0: target}, self.settings.seed + 1), False
        try:
            inspected = ask(self.host, workers, Inspect(provider), self.settings.timeout_s)
            self._writes_of(project).update(inspected.writes)
            if is_kept := bool(provider.source and not project):
                workers.earlier_s += self.host.now_s() - start_s
                self.host.keep(workers, target)
            return inspected.functions
        except Failure as failure:
            failure.text()
            raised = failure.raised
            raise UsageError(
                raised.cause if raised.is_usage else f"cannot load {shown}: {raised.cause}",
                raised.remedy,
                raised.detail,
            ) from None
        finally:
            if not is_kept:
                workers.close()

    def try_out(self, target: Target, sizes: Sequence[int | None]) -> Reported | str:
        """Load and call a target in a worker that is watched from its start, and never timed. Or say what went wrong."""
        workers, timeout_s = self.host.start({0: target}, self.settings.seed + 1), self.settings.timeout_s
        try:
            for size in sizes:
                loaded = ask(
                    self.host, workers, Load(target.provider, size, self.settings.seed, watch=True), timeout_s
                )
            loops = min(
                int(TRIED_S * self.host.timer()[0] / max(loaded.first_ticks, 1)),
                TRIED_LOOPS,
                loaded.max_loops,
            )
            reported = ask(self.host, workers, Report(loops), timeout_s)
            self._writes_of(target.project).update(reported.writes)
            reported.writes = list(self._writes_of(target.project))
            return reported
        except Failure as failure:
            failure.text()
            return clean_text(failure.raised.cause)
        finally:
            workers.close()
