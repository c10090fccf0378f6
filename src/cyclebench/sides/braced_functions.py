"""Finds the changed functions in a language with braces, such as C, C++ or Rust. Comments and formatting are no change."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_TOKEN = re.compile(
    r"""
    (?P<comment> //[^\n]* | /\*.*?\*/ )
    | (?P<directive> ^[ \t]*\#(?:\\\r?\n|[^\n])* )
    | R"(?P<fence>\w*)\(.*?\)(?P=fence)" | "(?:\\.|[^"\\])*" | '(?:\\.[^'\n]*|[^'\\\n])'
    | \w+ | \S
    """,
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
# These hold functions, even if an attribute or a macro puts parentheses before their brace.
_SCOPE = re.compile(r"\b(namespace|mod|impl|trait)\b(?!.*\bfn\b)|\b(class|struct)\b[^)]*$")


class _Function(NamedTuple):
    tokens: tuple[str, ...]
    lines: range


def changed_function_lines(own_source: bytes, other_source: bytes) -> list[range]:
    """The lines of each function of `own_source` that `other_source` lacks, or has in another form."""
    others = {each.tokens for each in _functions(other_source)}
    return [each.lines for each in _functions(own_source) if each.tokens not in others]


def _functions(source: bytes) -> Iterator[_Function]:
    """A function is an outermost block whose heading has parentheses."""
    tokens: list[str] = []
    first_line = depth = 0
    for line, token, is_directive in _tokens(source.decode(errors="replace")):
        if is_directive and not depth:
            continue
        first_line = first_line if tokens else line
        tokens.append(token)
        if depth:
            depth += (token == "{") - (token == "}")
            if not depth:
                yield _Function(tuple(tokens), range(first_line, line + 1))
                tokens = []
        elif token == "{" and "(" in tokens and not _is_scope(tokens):
            depth = 1
        elif token in ("{", "}") or (token == ";" and tokens.count("[") == tokens.count("]")):
            tokens = []


def _is_scope(heading: list[str]) -> bool:
    return heading[-2] != ")" and bool(_SCOPE.search(" ".join(heading)))


def _tokens(text: str) -> Iterator[tuple[int, str, bool]]:
    """Each with its line, and whether it is a whole directive of the preprocessor."""
    line, counted = 1, 0
    for match in _TOKEN.finditer(text):
        line += text.count("\n", counted, match.start())
        counted = match.start()
        if not match["comment"]:
            yield (
                line,
                " ".join(match[0].split()) if match["directive"] else match[0],
                bool(match["directive"]),
            )
