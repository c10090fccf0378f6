"""What two revisions differ in, held against what the benchmarks were seen to run."""

from msgspec import Struct


class ChangedFunction(Struct, kw_only=True, frozen=True):
    function: str
    """With the classes and functions around it, as in `Lexer.read_block`."""
    file: str
    """From the checkout's root."""
    line: int
    """That of its `def`, on the later side."""


class Change(Struct, kw_only=True):
    """Only Python functions are listed one by one."""

    functions: list[ChangedFunction] = []
    """Those that were edited or added."""
    not_run: list[ChangedFunction] = []
    """Those that no benchmark runs, other than tests."""
    not_timed: list[ChangedFunction] = []
    """Those that run only in an import, a fixture or a set-up."""
    not_loaded: list[str] = []
    """The file names of the shared libraries that differ, and that no benchmark loads on the later side."""
