"""Seeded mutations of the package `peers/specimen`: which benchmarks each one slows, and which a gate would measure.

`python benchmarks/mutations.py SEED...` prints what those seeds do.
"""

import contextlib
import json
import os
import random
import shutil
import sys
from typing import NamedTuple

from running import PEERS, commit, git, scratch, timed, write

from cyclebench.api.discovery import discover
from cyclebench.api.keywords import new_request
from cyclebench.api.pipeline import result_for
from cyclebench.api.runners import open_runner
from cyclebench.api.sides import make_sides

SUITE_SIZE = 10

# By module: each benchmark's function, and then its arguments. A pytest suite evaluates those in its set-up.
CALLS = {
    "bodies": ["direct", "indirect", "generated", "closure", "anonymous", "by_name, 'start'", "lazily"],
    "constants": ["chosen", "derived", "renamed", "copied", "looked_up", "computed_name, 'HIGH'"],
    "classes": ["inherited", "special", "fields", "members"],
    "defaults": ["positional", "keyword", "named", "bound", "built_at_import"],
    "decorators": ["twice", "bare", "remembered", "untouched"],
    "patterns": ["words", "capitals", "pieces", "inline"],
    "data": ["read_at_import", "read_once", "listed"],
    "registry": ["run_hooks", "run_handlers", "subclasses", "route, 'home'", "from_state"],
    "rare": ["inline", "call", "method", "table", "constant", "file"],
    "caches": [
        *("scan_table", "walk, caches.table()", "scan_memo", "walk, caches.memo()"),
        *("scan_index", "walk, caches.INDEX.keys"),
    ],
}


class Mutation(NamedTuple):
    slows: str
    """The module whose benchmarks it is aimed at. All of those are in the suite."""
    file: str
    old: str
    """Empty to add to the end of the file, which may be a new one."""
    new: str
    """`{n}` stands for a seeded number, larger than any in the package's amounts of work."""


MUTATIONS = {
    "bodies": [
        Mutation("bodies", "bodies.py", "spin(2)", "spin({n})"),
        Mutation("bodies", "bodies.py", "spin(3)", "spin({n})"),
        Mutation("bodies", "bodies.py", "range(4)", "range({n})"),
        Mutation("bodies", "bodies.py", "spin(5)", "spin({n})"),
        Mutation("bodies", "bodies.py", "spin(6)", "spin({n})"),
        Mutation("bodies", "bodies.py", "spin(7)", "spin({n})"),
        Mutation("patterns", "work.py", "in items:", "in [*items, None]:"),
    ],
    "constants": [
        Mutation("constants", "settings.py", "BASE = 2", "BASE = {n}"),
        Mutation("constants", "settings.py", "IMPORTED = 3", "IMPORTED = {n}"),
        Mutation("constants", "settings.py", '"depth": 4', '"depth": {n}'),
        Mutation("constants", "settings.py", "HIGH = 5", "HIGH = {n}"),
        Mutation("constants", "settings.py", "= 1, 2", "= 1, {n}"),
        Mutation("constants", "settings.py", "CHECKED = False", "CHECKED = True"),
        Mutation("bodies", "late.py", "2", "{n}"),
    ],
    "class attributes": [
        Mutation("classes", "classes.py", "turns = 2", "turns = {n}"),
        Mutation("classes", "classes.py", 'label = "child"', "turns = {n}"),
        Mutation("classes", "classes.py", "Child(Base)", "Child(Heavy)"),
        Mutation("classes", "classes.py", "size = 3", "size = {n}"),
        Mutation("classes", "classes.py", "int = 4", "int = {n}"),
        Mutation("classes", "classes.py", "LOW = 5", "LOW = {n}"),
        Mutation("classes", "classes.py", "LOW = 5", "LOW = 5\n    HIGH = {n}"),
    ],
    "defaults": [
        Mutation("defaults", "defaults.py", "turns=2", "turns={n}"),
        Mutation("defaults", "defaults.py", "turns=3", "turns={n}"),
        Mutation("defaults", "defaults.py", "USUAL = 4", "USUAL = {n}"),
        Mutation("defaults", "defaults.py", "size=5", "size={n}"),
        Mutation("defaults", "defaults.py", "spin, 6", "spin, {n}"),
    ],
    "decorators": [
        Mutation("decorators", "decorators.py", "@repeated(2)", "@repeated({n})"),
        Mutation("decorators", "decorators.py", "def bare", "@repeated({n})\ndef bare"),
        Mutation("decorators", "decorators.py", "@functools.cache\n", ""),
        Mutation("decorators", "decorators.py", "return function\n", "return repeated({n})(function)\n"),
        Mutation("decorators", "decorators.py", "range(times)", "range(times + {n})"),
    ],
    "regular expressions": [
        Mutation("patterns", "patterns.py", "[a-z]+", "[a-z]"),
        Mutation("patterns", "patterns.py", "flags=0", "flags=re.IGNORECASE"),
        Mutation("patterns", "patterns.py", 'SEPARATORS = ","', 'SEPARATORS = ", "'),
        Mutation("patterns", "patterns.py", r"\d+", r"\d"),
    ],
    "data files": [
        Mutation("data", "files/config.json", "2", "{n}"),
        Mutation("data", "files/stop.txt", "", "word{n}\n"),
        Mutation("data", "files/second.page", "", "Page {n}\n"),
        Mutation("rare", "files/rare.txt", "2", "{n}"),
    ],
    "registries": [
        Mutation("registry", "plugins.py", "spin(2)", "spin({n})"),
        Mutation("registry", "plugins.py", "def spare", "@registry.hook\ndef spare"),
        Mutation("registry", "plugins.py", "cost = 4", "cost = {n}"),
        Mutation("registry", "plugins.py", "", "class Added(registry.Codec):\n    cost = {n}\n"),
        Mutation("registry", "registry.py", '"home": light', '"home": heavy'),
        Mutation("registry", "registry.py", "HOOKS.append(function)", "HOOKS.extend([function] * {n})"),
    ],
    "import side effects": [
        Mutation("registry", "plugins.py", '"turns"] = 5', '"turns"] = {n}'),
        Mutation("registry", "plugins.py", "", "registry.light = registry.ROUTES['home'] = spare\n"),
        Mutation("registry", "plugins.py", "", "_ = registry.HOOKS.append(spare)\n"),
        Mutation("registry", "__init__.py", "", "from specimen import tuning\n"),
        Mutation("constants", "plugins.py", "", "from specimen import settings\nsettings.DERIVED = {n}\n"),
    ],
    "rare branches": [
        Mutation("rare", "rare.py", "spin(2)", "spin({n})"),
        Mutation("rare", "rare.py", "spin(3)", "spin({n})"),
        Mutation("rare", "rare.py", "spin(4)", "spin({n})"),
        Mutation("rare", "rare.py", "spin(5)", "spin({n})"),
        Mutation("rare", "settings.py", "RARE_TURNS = 6", "RARE_TURNS = {n}"),
        Mutation("rare", "settings.py", "PERIOD = 900", "PERIOD = 300"),
    ],
    "shared caches": [
        Mutation("caches", "caches.py", "range(2)", "range({n})"),
        Mutation("caches", "caches.py", "range(ROWS)", "range(ROWS + {n})"),
        Mutation("caches", "caches.py", "ROWS = 3", "ROWS = {n}"),
        Mutation("caches", "caches.py", "range(4)", "range({n})"),
    ],
}
_IN_TURN = [(kind, each) for kind, own in MUTATIONS.items() for each in own]


class Trial(NamedTuple):
    """One mutation. Its benchmarks are given as the calls that they make."""

    seed: int
    kind: str
    mutation: Mutation
    is_pytest: bool
    slowed: set[str]
    reached: set[str]

    @property
    def left_out(self):
        return self.slowed - self.reached


def choose_calls(module, chance):
    """Return the module's benchmarks and some others, in a seeded order."""
    own = [f"{module}.{call}" for call in CALLS[module]]
    others = [f"{other}.{call}" for other, calls in CALLS.items() if other != module for call in calls]
    return chance.sample(own + chance.sample(others, SUITE_SIZE - len(own)), SUITE_SIZE)


def suite_source(calls, is_pytest):
    lines = [f"from specimen import {', '.join(CALLS)}"]
    for name, call in calls.items():
        function, _, arguments = call.partition(", ")
        lines.append(
            f"def {name}(benchmark):\n    benchmark({call})"
            if is_pytest
            else f"def {name}():\n    {function}({arguments})"
        )
    return "\n".join(lines) + "\n"


def mutate(root, mutation, amount):
    path, new = root / "specimen" / mutation.file, mutation.new.format(n=amount)
    text = path.read_text() if path.exists() else ""
    path.write_text(text.replace(mutation.old, new, 1) if mutation.old else text + new)


def count_work(root):
    environment = {**os.environ, "PYTHONPATH": str(root)}
    return json.loads(timed(sys.executable, "-BPS", PEERS / "count_work.py", env=environment)[0].stdout)


def names_reached(root, is_pytest):
    """Return the benchmarks that a gate against HEAD would measure. Nothing is timed."""
    targets, suite = ((), {"pytest": "speed.py"}) if is_pytest else (("speed.py",), {})
    with contextlib.chdir(root):
        request = new_request("compare", targets, git="HEAD", fail_above="2%", **suite)
        with open_runner(request, result_for(request), None) as runner:
            found = discover(request, make_sides(request, runner), runner)
    return {each.id.rpartition(":")[2] for each in found.work}


def try_mutation(seed):
    """The seeds take the mutations in turn. Each also chooses the amount, and the suite's members and order."""
    chance, (kind, mutation) = random.Random(seed), _IN_TURN[seed % len(_IN_TURN)]
    # Only pytest's benchmarks share a process, and so a cache. Each other mutation meets pytest in one turn of three.
    is_pytest = kind == "shared caches" or (seed // len(_IN_TURN) + seed % len(_IN_TURN)) % 3 == 0
    prefix = "test" if is_pytest else "bench"
    calls = {f"{prefix}_{at}": call for at, call in enumerate(choose_calls(mutation.slows, chance))}
    with scratch() as root:
        shutil.copytree(PEERS / "specimen", root / "specimen")
        write(root, {"speed.py": suite_source(calls, is_pytest)})
        git(root, "init")
        commit(root)
        before = count_work(root)
        mutate(root, mutation, chance.randrange(10, 20))
        after = count_work(root)
        reached = {calls[name] for name in names_reached(root, is_pytest)}
    slowed = {
        call
        for name, call in calls.items()
        if any(new > old for old, new in zip(before[name], after[name], strict=True))
    }
    if not slowed:
        raise RuntimeError(f"seed {seed} slows no benchmark, so it tests nothing: {mutation}")
    return Trial(seed, kind, mutation, is_pytest, slowed, reached)


def describe(trial):
    return (
        f"Seed {trial.seed}, {'pytest' if trial.is_pytest else 'bench file'}, {trial.mutation}: "
        f"{len(trial.slowed)} slowed, {len(trial.reached)} reached, left out {sorted(trial.left_out)}"
    )


if __name__ == "__main__":
    for word in sys.argv[1:]:
        print(describe(try_mutation(int(word))), flush=True)
