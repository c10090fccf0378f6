"""Decides from a benchmark's footprint whether the change can reach it. When in doubt, it can."""

import functools
import os
from collections.abc import Collection, Iterable, Iterator

from cyclebench.reach.change import Change, SideFiles
from cyclebench.reach.footprints import Footprint
from cyclebench.reach.mentions import WHOLE, Name
from cyclebench.reach.module_changes import Function
from cyclebench.reach.references import References, module_names
from cyclebench.sides.checkout import parents_of
from cyclebench.sides.file_kinds import is_library, is_prose
from cyclebench.worker.messages import INDIRECT_READERS, Activity, Phase, RanCode

OWN_PHASES: tuple[Phase, ...] = ("setup", "first", "later")
CALL_PHASES: tuple[Phase, ...] = ("first", "later")


class Namers:
    """The code that names any of some names."""

    def __init__(self, references: References, names: Collection[Name], only_functions: bool = False) -> None:
        self._references, self._texts = references, {each.text for each in names}
        self._units = {each for each in references.naming(names) if each.is_function or not only_functions}
        self._files = {each.file for each in self._units}

    def ran_in(self, activity: Activity) -> bool:
        return not self._texts.isdisjoint(activity.names) or any(map(self._is_one, activity.code))

    def _is_one(self, code: RanCode) -> bool:
        if code[0] in self._references.unparsed:
            return bool(self._texts)
        return code[0] in self._files and not self._units.isdisjoint(self._references.units_running(code))


class Contact:
    """The change, as one side has it. `loaded` are all the files that its benchmarks were seen to load."""

    def __init__(self, change: Change, files: SideFiles, loaded: Iterable[str]) -> None:
        self._change, self._files = change, files
        self.loaded = frozenset(loaded)
        self.functions = change.functions_on(files)
        """The changed functions, by their files."""

    @functools.cached_property
    def references(self) -> References:
        return References(
            {
                name: self._files.source_of(name)
                for name in self.loaded
                if name.endswith(".py") and name[0] != "/"
            }
        )

    @property
    def changes_only_functions(self) -> bool:
        others = (
            each.values or each.changes_import or each.changes_imported_names
            for each in self._change.modules.values()
        )
        return all(map(is_prose, self._change.files)) and not any(others)

    def changed_libraries(self) -> set[str]:
        """The file names of this side's. A build may leave several copies of each."""
        return {
            os.path.basename(each)
            for each in self._change.files
            if is_library(each) and self._files.has(each)
        }

    def reaches(self, footprint: Footprint) -> bool:
        """True if the benchmark touches the change, or could on a path that it has not yet taken."""
        if self.touches(footprint, OWN_PHASES):
            return True
        if footprint.reported.outcome.is_lazy and not footprint.loaded.isdisjoint(self._change.modules):
            return True  # What it returned has not run yet.
        if self._callers.ran_in(footprint.activity("setup")):
            return True
        return any(self._indirect_callers.ran_in(footprint.activity(phase)) for phase in CALL_PHASES)

    def leaves_no_trace(self, footprint: Footprint) -> bool:
        """For a benchmark that is reached: true if no cache can hold what it got from the change.

        That is so if only its calls met the change, and each later call did just what the first one did.
        """
        if self.touches(footprint, ["setup"]):
            return False
        first, later = footprint.activity("first"), footprint.activity("later")
        if not (self.ran_change(first) or self.ran_change(later)):
            return True
        calls = footprint.reported.watched_calls
        repeated = {key: count * calls for key, count in first.returns.items()}
        return (
            first.code == later.code
            and first.lines.keys() == later.lines.keys()
            and repeated == later.returns
        )

    def touches(self, footprint: Footprint, phases: Collection[Phase]) -> bool:
        """True if it ran, loaded or read something that has changed."""
        if footprint.elsewhere or footprint.lists_changed_folder:
            return True
        if not self._change.files.isdisjoint({*footprint.loaded, *footprint.opened}):
            return True
        return bool(self.unseen_use(footprint)) or any(
            self.ran_change(footprint.activity(each)) for each in phases
        )

    def ran_change(self, activity: Activity) -> bool:
        for code in activity.code:
            if code[0] in self._change.modules and (
                self._changes_import(code[0]) if code[2] == "<module>" else self.functions_running(code)
            ):
                return True
        return self._readers.ran_in(activity)

    def unseen_use(self, footprint: Footprint) -> set[str]:
        """The changed modules of which it may have run any part, in a child or as text."""
        modules, traced = self._change.modules.keys(), footprint.reported.traced
        if traced is None or traced.has_forked:
            return modules & {*footprint.loaded, *footprint.opened}
        imported = {
            file for each in traced.phases.values() for file, _, name in each.code if name == "<module>"
        }
        # A traced worker opens a changed module once, to import it.
        return {
            each for each in modules & footprint.opened.keys() if footprint.opened[each] > (each in imported)
        }

    def functions_running(self, code: RanCode) -> list[Function]:
        """The changed functions that this code object is, or is a part of."""
        near = [
            each for each in self.functions.get(code[0], ()) if each.first_line <= code[1] <= each.last_line
        ]
        if not near or code[2] == "<module>":
            return []
        lines = {each.first_line for each in self.references.units_running(code) if each.is_function}
        return [each for each in near if each.first_line in lines]

    def callers_of(self, file: str, function: Function) -> Namers:
        """The code that could come to call a function."""
        names = [Name(function.called_as, file)] if file in self.loaded else list(self._ways_to_import(file))
        return Namers(self.references, self.references.leading_to(names), only_functions=True)

    def _changes_import(self, file: str) -> bool:
        module = self._change.modules[file]
        return module.changes_import or (module.has_constants and file in self._unnamed_settings)

    @functools.cached_property
    def _unnamed_settings(self) -> set[str]:
        """The modules with a changed constant that a library may read, since none of the project names it.

        Such a module defines no function, or the project does not even import it.
        """
        return {
            file
            for file, module in self._change.modules.items()
            if module.has_constants
            and (module.has_only_values or self.references.files_with(module_names(file)[-1]) <= {file})
            and not all(self.references.naming([Name(each, file)]) for each in module.values)
        }

    @functools.cached_property
    def _readers(self) -> Namers:
        return Namers(self.references, set(self._values()))

    @functools.cached_property
    def _callers(self) -> Namers:
        return Namers(self.references, set(self._callables()), only_functions=True)

    @functools.cached_property
    def _indirect_callers(self) -> Namers:
        changed = {*self._callables(), *self._constants()}
        return Namers(self.references, self.references.leading_to(changed))

    def _constants(self) -> Iterator[Name]:
        loaded = self.loaded.intersection(self._change.modules)
        return (Name(each, file) for file in loaded for each in self._change.modules[file].values)

    def _ways_to_import(self, file: str) -> Iterator[Name]:
        """For a module that was not loaded: its name, and those of its packages that were not loaded either."""
        yield Name(module_names(file)[-1], file)
        for folder in parents_of(file):
            package = f"{folder}/__init__.py"
            if package in self._files.tracked and package not in self.loaded:
                yield Name(os.path.basename(folder), package)

    def _values(self) -> Iterator[Name]:
        """The names whose mere use may now give something else."""
        for file in self.loaded.intersection(self._change.modules):
            module = self._change.modules[file]
            texts = [*module.values]
            if module.has_constants or module.changes_imported_names:
                texts += [WHOLE, WHOLE + module_names(file)[-1]]
            if module.has_constants:
                texts += [
                    *INDIRECT_READERS["constants"],
                    *(WHOLE + each for each in module_names(file)),
                ]
            texts += [WHOLE + each.called_as for each in (*module.old, *module.new) if each.is_on_one_side]
            texts += INDIRECT_READERS["docstrings"] if module.changes_docstrings else ()
            texts += INDIRECT_READERS["annotations"] if module.changes_annotations else ()
            yield from (Name(each, file) for each in texts)
        others = self._change.added_or_removed & self._change.files
        yield from (Name(os.path.basename(each), "") for each in others if not is_prose(each))

    def _callables(self) -> Iterator[Name]:
        """The names of what has changed and does nothing until it is called, imported or opened."""
        for file, module in self._change.modules.items():
            if file in self.loaded:
                yield from (Name(each.called_as, file) for each in (*module.old, *module.new))
            elif module.old or module.new or module.values or module.changes_import:
                yield from self._ways_to_import(file)
        tracked = self._change.files & self._change.tracked
        yield from (Name(os.path.basename(each), "") for each in tracked if not is_prose(each))
