"""Finds the code that names something, or that could come to call it, in one side's Python files."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

from cyclebench.reach.mentions import WHOLE, Name, Unit, units_of
from cyclebench.worker.messages import RanCode

# In a large project, a longer chain of names connects nearly everything.
MAX_STEPS = 4

_WORD = re.compile(rb"[\w\x80-\xff]+")


class References:
    """A file is parsed only if it has the word that is looked for."""

    def __init__(self, sources: Mapping[str, bytes]) -> None:
        """`sources` are by the files' names."""
        self._sources = sources
        self._words: dict[str, set[bytes]] = {}
        self._by_module = defaultdict[str, list[str]](list)
        for file in sources:
            self._by_module[module_names(file)[-1]].append(file)
        self.unparsed: set[str] = set()
        """The files that were needed, and could not be parsed."""

    def units_running(self, code: RanCode) -> list[Unit]:
        """The units whose statements this code object runs."""
        file, line, name = code
        units = self._units(file)
        if name == "<module>":
            return [each for each in units if not each.is_function]
        around = [each for each in units if each.first_line <= line <= each.last_line]
        functions = [each for each in around if each.is_function]
        exact = [each for each in functions if each.first_line == line] if name.isidentifier() else []
        return exact or functions or around

    def naming(
        self, names: Collection[Name], test: Callable[[Unit, Name], bool] = Unit.may_name
    ) -> set[Unit]:
        found = set[Unit]()
        for file, own in self._by_file_with(names).items():
            by_text = defaultdict(list)
            for name in own:
                by_text[name.text].append(name)
            for unit in self._units(file):
                texts = (
                    text
                    for part in (unit.own, unit.imported, unit.attributes)
                    for text in part & by_text.keys()
                )
                named = (name for text in texts for name in by_text[text] if test(unit, name))
                if not all(self._means_another(unit, name) for name in named):
                    found.add(unit)
        return found

    def _means_another(self, unit: Unit, name: Name) -> bool:
        """True if the unit takes this name only from other modules, which define a function of that name themselves."""
        if name.text in unit.attributes or (name.file == unit.file and name.text in unit.own):
            return False
        modules = [self._by_module.get(module, []) for text, module in unit.origins if text == name.text]
        return all(
            files
            and name.file not in files
            and all(self._defines_function(each, name.text) for each in files)
            for files in modules
        )

    def _defines_function(self, file: str, text: str) -> bool:
        """True if a `def` at the top of the file is all that gives this name a value there."""
        units = self._units(file)
        defining = [each for each in units if text in each.defines]
        if len(defining) != 2 or defining[0].first_line != (line := defining[1].first_line):
            return False
        return not any(each.first_line < line <= each.last_line for each in units)

    def files_with(self, word: str) -> set[str]:
        return set(self._by_file_with([Name(word, "")]))

    def leading_to(self, names: Collection[Name]) -> set[Name]:
        """These names, and those of the functions and tables through which a call could come to one of them.

        Many classes have methods of one name. So only the first step takes an attribute to be of any class.
        """
        found, latest, units = set(names), set(names), self.naming(names) | self._decorating(names)
        for _ in range(MAX_STEPS):
            texts = {each.text for each in latest}
            latest = {name for unit in units for name in self._handles_of(unit, texts)} - found
            found |= latest
            units = self.naming(latest, Unit.clearly_names)
        return found

    def _decorating(self, names: Collection[Name]) -> set[Unit]:
        """The statements that define these functions, whose decorators may put them into a registry."""
        return {
            unit
            for name in names
            for unit in self._units(name.file)
            if not unit.is_function and name.text in unit.defines
        }

    def _handles_of(self, unit: Unit, texts: set[str]) -> Iterator[Name]:
        """The names by which other code can get at those of `texts` that this unit refers to."""
        yield from (Name(text, unit.file) for text in unit.defines)
        if texts.isdisjoint(unit.handed_on if unit.is_function else unit.handed_on | unit.defines):
            return
        yield from (Name(text, unit.file) for text in unit.stores)
        for registrar in () if unit.is_function else self._functions_called_by(unit):
            inner = (each for each in self._units(registrar.file) if _holds(registrar, each))
            yield from (Name(text, registrar.file) for each in inner for text in each.stores)

    def _functions_called_by(self, statement: Unit) -> Iterable[Unit]:
        yield from (
            each for each in self._units(statement.file) if each.is_function and each.defines & statement.own
        )
        wanted = [Name(text, "") for text in statement.imported if not text.startswith(WHOLE)]
        for file in self._by_file_with(wanted):
            yield from (
                each for each in self._units(file) if each.is_function and each.defines & statement.imported
            )

    def _by_file_with(self, names: Collection[Name]) -> dict[str, list[Name]]:
        """For each file, those of the names whose first word it has."""
        by_word, found = defaultdict(list), defaultdict(list)
        for name in names:
            if word := _WORD.search(name.text.encode(errors="replace")):
                by_word[word[0]].append(name)
            else:
                found[name.file].append(name)
        for file, source in self._sources.items() if by_word else ():
            if file not in self._words:
                self._words[file] = set(_WORD.findall(source))
            for present in self._words[file].intersection(by_word):
                found[file] += by_word[present]
        return found

    def _units(self, file: str) -> tuple[Unit, ...]:
        units = units_of(file, self._sources.get(file, b""))
        if units is None:
            self.unparsed.add(file)
        return units or ()


def _holds(outer: Unit, inner: Unit) -> bool:
    return inner.is_function and outer.first_line <= inner.first_line <= outer.last_line


def module_names(file: str) -> list[str]:
    """A module's own name, after those of the folders that may be its packages."""
    return file.removesuffix(".py").removesuffix("/__init__").split("/")
