"""Reads a project's settings for `cyclebench gate`. Each stands for an option of `compare`."""

import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

import click

from cyclebench.api.suite_search import target_words
from cyclebench.errors import UsageError
from cyclebench.text import did_you_mean
from cyclebench.units import parse_percent

OWN_FILE, SHARED_FILE = "cyclebench.toml", "pyproject.toml"
TARGETS, LIMITS = "targets", "limits"

_PERCENTAGES = ("fail-above", "threshold")


class Setting(NamedTuple):
    parameter: click.Parameter
    key: str
    words: list[str]
    """What it would be on the command line."""
    place: str
    """Its file and line."""


class ProjectSettings(NamedTuple):
    each: list[Setting]
    limits: list[tuple[str, float]]
    """Patterns, each with its limit. The first that matches wins."""


def read_settings(
    texts: Mapping[str, str | None], parameters: Iterable[click.Parameter]
) -> ProjectSettings | None:
    """`texts` has the content of the two files of one folder, by their paths. None if neither has settings."""
    tables = {
        name: table
        for name, text in texts.items()
        if text is not None and (table := _table_in(name, text)) is not None
    }
    if len(tables) > 1:
        raise UsageError(f"both {' and '.join(tables)} have settings", "keep them in one")
    for name, table in tables.items():
        return _File(name, texts[name] or "", parameters).settings(table)
    return None


def text_of(path: Path) -> str | None:
    try:
        return path.read_text("utf-8-sig") if path.is_file() else None
    except UnicodeError:
        raise UsageError(f"{path} is not UTF-8, as TOML must be", "save it again as UTF-8") from None
    except OSError as error:
        raise UsageError(f"cannot read {path} ({error.strerror})", "check its permissions") from None


def _table_in(name: str, text: str) -> dict[str, Any] | None:
    try:
        table: Any = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise UsageError(
            f"{name} is not valid TOML: {error}",
            'retype that line with plain spaces and straight quotes, as in fail-above = "2%"',
        ) from None
    if Path(name).name == OWN_FILE:
        return dict(table)
    tools = table.get("tool", {})
    tools = tools if isinstance(tools, dict) else {}
    # Settings under a mistyped heading would otherwise be passed over in silence.
    for key in (
        each for each in (*table, *tools) if get_close_matches(each.lower(), ["cyclebench"], cutoff=0.88)
    ):
        if key != "cyclebench" or key in table or not isinstance(tools[key], dict):
            raise UsageError(
                f"{name}: {key!r} is not where settings are read", "put them under [tool.cyclebench]"
            )
    return dict(tools["cyclebench"]) if "cyclebench" in tools else None


class _File:
    def __init__(self, name: str, text: str, parameters: Iterable[click.Parameter]) -> None:
        self._name, self._text = name, text
        self._parameters = {
            option.lstrip("-"): (each, option)
            for each in parameters
            for option in each.opts
            if option not in ("--git", "--list")
        }

    def settings(self, table: dict[str, Any]) -> ProjectSettings:
        limits = table.pop(LIMITS, {})
        if not isinstance(limits, dict):
            raise self._error(LIMITS, "limits is not a table", 'under its heading, write "PATTERN" = "10%"')
        return ProjectSettings([self._setting(*each) for each in table.items()], list(self._limits(limits)))

    def _setting(self, key: str, value: object) -> Setting:
        if key not in self._parameters:
            remedies = {
                "tool": f"in {OWN_FILE} the keys stand at the top, with no [tool.cyclebench]",
                "list": "it would switch the gate off, so give --list on the command line",
                "git": "give the revision on the command line, as in `cyclebench gate REV`",
            }
            near = did_you_mean(
                key.lstrip("-"), [*self._parameters, LIMITS], "`cyclebench gate --help` lists the options"
            )
            raise self._error(key, f"there is no setting {key!r}", remedies.get(key, near))
        parameter, option = self._parameters[key]
        if isinstance(parameter, click.Option) and parameter.is_flag:
            if not isinstance(value, bool):
                raise self._error(key, f"{key} is {value!r}", "write true or false, with no quotes")
            return Setting(parameter, key, [option] if value else [], self._place(key))
        takes_several = parameter.multiple or parameter.nargs == -1
        if isinstance(value, dict) and parameter.metavar and "=" in parameter.metavar:
            value = [f"{name}={self._text_of(key, each)}" for name, each in value.items()]
        if isinstance(value, list) and not takes_several:
            raise self._error(
                key, f"{key} takes one value, not a list", "write it as on the command line, in quotes"
            )
        texts = [self._text_of(key, each) for each in (value if isinstance(value, list) else [value])]
        if key == TARGETS:
            return Setting(parameter, key, target_words(texts), self._place(key))
        return Setting(parameter, key, [word for each in texts for word in (option, each)], self._place(key))

    def _text_of(self, key: str, value: object, is_percentage: bool = False) -> str:
        if isinstance(value, bool) or not isinstance(value, str | int | float):
            raise self._error(key, f"{key} cannot be {value!r}", "write it as on the command line, in quotes")
        # 0.05 may be meant as 5%, as it is in Python, or as 0.05%, as it is on the command line.
        if (is_percentage or key in _PERCENTAGES) and not isinstance(value, str):
            raise self._error(
                key, f"{key} is the bare number {value}", 'write a percentage in quotes, such as "5%"'
            )
        return str(value)

    def _limits(self, table: dict[str, Any]) -> Iterator[tuple[str, float]]:
        for pattern, value in table.items():
            if isinstance(value, dict):
                raise self._error(
                    pattern, f"the pattern that starts with {pattern!r} has a dot", "put it in quotes"
                )
            if not pattern.strip():
                raise self._error(
                    LIMITS, "a pattern among the limits is empty", "use fail-above for every benchmark"
                )
            text = self._text_of(pattern, value, is_percentage=True)
            try:
                yield pattern, parse_percent(text)
            except UsageError as error:
                is_setting = pattern in self._parameters
                raise self._error(
                    pattern,
                    error.cause,
                    "move it above the heading of the limits" if is_setting else error.remedy,
                ) from None

    def _error(self, key: str, cause: str, remedy: str) -> UsageError:
        return UsageError(f"{self._place(key)}: {cause}", remedy)

    def _place(self, key: str) -> str:
        """A key's file and line. tomllib keeps no positions, so the key is looked for after our first heading."""
        lines = self._text.split("\n")
        start = next(
            (at for at, line in enumerate(lines) if re.match(r"\s*\[?\s*tool\W+cyclebench", line)), 0
        )
        has_key = re.compile(rf"""(^|[\[.{{,])\s*["']?{re.escape(key)}["']?\s*[=.\]]""").search
        found = (
            at
            for at in (*range(start, len(lines)), *range(start))
            if has_key(lines[at]) and not lines[at].lstrip().startswith("#")
        )
        at = next(found, None)
        return self._name if at is None else f"{self._name}:{at + 1}"
