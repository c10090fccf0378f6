"""`--gbench`: the benchmarks of a Google Benchmark program."""

import os
from collections.abc import Sequence

from cyclebench.errors import LoadError, UsageError
from cyclebench.model import notices
from cyclebench.targets.bodies.google import GoogleBenchmark
from cyclebench.targets.kinds.named import Named
from cyclebench.targets.native.compiler import split_flags
from cyclebench.targets.target import Inspect, Target, TargetOptions, selected

SHARED_ITERATIONS_WITHIN = 4


class GoogleProgram(Named, frozen=True):
    text: str

    option = "--gbench"

    def __str__(self) -> str:
        return self.text

    def resolve(self, options: TargetOptions, inspect: Inspect) -> list[Target]:
        words = [options.move_paths(word) for word in split_flags(self.text)]
        if not words:
            raise UsageError("--gbench is empty", "check the variable that should hold it")
        if os.path.isfile(words[0]):
            words[0] = os.path.join(os.curdir, words[0])
        folder, targets = options.scratch(), []
        listed = {each.name: each for each in inspect(GoogleBenchmark(words, folder), self.text)}
        for name, each in listed.items():
            provider = GoogleBenchmark(words, folder, name)
            target = Target(name, name, provider)
            is_wanted = selected(target.name, target.id, options.pattern)
            try:
                for tried in inspect(provider, target.name) if is_wanted else ():
                    provider.iterations = tried.iterations * each.iterations
                    target = target._replace(absent=tried.skipped and notices.skipped(tried.skipped))
            except LoadError as error:
                target = target._replace(error=str(error))
            targets.append(target)
        return targets

    def aligned(self, sides: Sequence[Target]) -> Sequence[Target]:
        """What an iteration costs can depend on their number, so sides of like cost make the same number."""
        providers = [each.provider for each in sides]
        counts = [
            each.iterations for each in providers if isinstance(each, GoogleBenchmark) and each.iterations > 0
        ]
        if len(counts) < len(sides) or max(counts) > SHARED_ITERATIONS_WITHIN * min(counts):
            return sides
        return [
            each._replace(provider=GoogleBenchmark(**{**vars(each.provider), "iterations": counts[0]}))
            for each in sides
        ]


named = GoogleProgram
