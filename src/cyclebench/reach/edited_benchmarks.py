"""Tells of a change to a benchmark that is compiled into each side's own program, as Go's and criterion's are."""

import re

from cyclebench.model import Notice, notices
from cyclebench.reach.change import Change
from cyclebench.sides.file_kinds import is_prose
from cyclebench.targets.target import Target

_COMMENT = re.compile(r'^\s*//.*|\s//[^"\n]*$', re.MULTILINE)


def about_edits(change: Change, old: Target, new: Target) -> list[Notice]:
    """Its verdict is void if it was rewritten and other code has changed too, since the two could cancel."""
    if not (old.program and new.program):
        return []
    name = change.new.name_of(new.program.file) or new.program.file
    is_rewritten = not only_adds(old.program.definition, new.program.definition)
    if is_rewritten and not all(map(is_prose, change.files - {name})):
        return [notices.rewritten_benchmark(name)]
    return [notices.edited_benchmarks(name)] if name in change.files else []


def only_adds(before: str, after: str) -> bool:
    """True if every statement and list item of the earlier text is in the later one, unchanged and in order."""
    earlier, later = (iter(_pieces_of(each)) for each in (before, after))
    return all(piece in later for piece in earlier)


def _pieces_of(source: str) -> list[str]:
    pieces = re.split(r"[\n,;{})]", _COMMENT.sub("", source))
    return list(filter(None, ("".join(each.split()) for each in pieces)))
