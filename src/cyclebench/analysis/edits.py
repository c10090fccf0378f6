"""Tells whether a frame of a profile belongs to a function that the diff between two revisions changes."""

from collections.abc import Collection, Mapping, Sequence

from cyclebench.analysis.raw_samples import Frame


class Edits:
    """One side's changed functions."""

    def __init__(self, lines: Mapping[str, Sequence[range]], tracked: Collection[str]) -> None:
        """`lines` has, for each file from the checkout's root, the lines that those functions' frames may give."""
        self._lines = {name: list(own) for name, own in lines.items()}
        # An installed or built copy of a file is known only by the end of its path.
        for name, own in lines.items():
            parts = name.split("/")
            for ending in ("/".join(parts[at:]) for at in range(1, len(parts))):
                if ending not in tracked:
                    self._lines.setdefault(ending, []).extend(own)

    def __contains__(self, frame: Frame) -> bool:
        return frame.line is not None and any(
            frame.line in each for each in self._lines.get(frame.file or "", ())
        )
