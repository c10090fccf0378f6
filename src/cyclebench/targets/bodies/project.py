"""Where one revision's code is, as its worker is told."""

from __future__ import annotations

from cyclebench.plain_data import PlainData


class Project(PlainData):
    root: str
    checkout: str
    """The user's own tree, which `root` may be too."""
    import_roots: list[str]
    apart_from: list[str]
    """Folders that may lie in either without being the project's code."""
    scratch: str
    folder: str
    """Its counterpart of the current folder."""
    environment: dict[str, str]
    loader_environment: dict[str, str]
    """What the dynamic loader reads as a process starts, so that two forks of one interpreter cannot differ in it."""
