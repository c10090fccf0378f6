"""The runner for --kernel: builds one module for all the targets, loads it, and reads what it measured."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from cyclebench.analysis.raw_samples import Criteria, RawSamples
from cyclebench.errors import CyclebenchError
from cyclebench.machine.topology import alike_cpus
from cyclebench.model import Result
from cyclebench.runners.kernel.inspection import absolute_flags, inspect_source
from cyclebench.runners.kernel.kbuild import build_module, find_toolchain, workshop
from cyclebench.runners.kernel.loading import run_loader
from cyclebench.runners.kernel.plan import ModulePlan, module_plan
from cyclebench.runners.kernel.project import module_files, write_files
from cyclebench.runners.kernel.results import read_capture
from cyclebench.runners.kernel.samples import parse_capture
from cyclebench.runners.kernel.units import Wanted, units_for
from cyclebench.sampling.plan import Plan, Progress, Settings
from cyclebench.targets.native.compiler import Compiler
from cyclebench.targets.target import TargetOptions


class KernelRunner:
    def __init__(
        self, wanted: Sequence[Wanted], options: TargetOptions, settings: Settings, headers: str | None
    ) -> None:
        self._toolchain = toolchain = find_toolchain(headers, options.cc)
        self._settings, self._shown_flags = settings, Compiler((), "").describe(options.cflags).flags
        flags = absolute_flags(options.cflags)
        self.targets, self._units = units_for(
            wanted,
            options._replace(cflags=flags),
            toolchain,
            lambda path, names: inspect_source(path, names, flags, toolchain),
        )
        self.result, self.or_time = Result(), False
        """Where the module's timer is to be noted, and whether to judge by time if there turn out to be no cycles."""
        self.progress: Progress | None = None

    def module(self, plans: Sequence[Plan]) -> tuple[ModulePlan, dict[str, bytes]]:
        plan = module_plan([task for each in plans for task in each], self._settings, self._shown_flags)
        return plan, module_files(self._units, plan.symbols(), self._toolchain)

    def record(self, plans: Sequence[Plan], criteria: Criteria | None) -> Iterator[list[RawSamples]]:
        plan, files = self.module(plans)

        def tick(rounds: int) -> None:
            if self.progress and (group := rounds // plan.rounds) < len(plan.groups):
                self.progress(group, len(plan.groups), plan.groups[group].sides[0].benchmark.name)

        with tempfile.TemporaryDirectory(prefix="cyclebench-kernel-") as scratch:
            with workshop(self._toolchain) as shop:
                write_files(shop / "module", files)
                shutil.copy(build_module(self._toolchain, shop / "module"), scratch)
            Path(scratch, "load.sh").write_bytes(files["load.sh"])
            Path(scratch, "plan.txt").write_bytes(
                plan.text(alike_cpus(list(self._settings.cpus))[-1]).encode()
            )
            path, capture = Path(scratch, "samples.txt"), None
            try:
                try:
                    run_loader(Path(scratch), path, self._settings.timeout_s + plan.longest_round_s(), tick)
                finally:
                    if path.exists() and (data := path.read_bytes()).count(b"\n") >= 2:
                        capture = parse_capture(data, "the module's samples")
                        yield read_capture(self.result, capture, criteria, self.or_time)
            except CyclebenchError:
                # A crash is in the recordings, as a failed benchmark.
                if not (capture and capture.crashed):
                    raise
