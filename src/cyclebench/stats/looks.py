"""Shares an error rate between the looks that may stop a comparison early, and the last look."""

# The first look's share, and each later one's as a part of the one before.
EVENLY = 0.07, 0.9
EARLY = 0.25, 0.7


def share_at(looks_before: int, is_last: bool, spending: tuple[float, float] = EVENLY) -> float:
    """The early looks take 70% or 83% between them, however many there are. The last has all that is left."""
    first, decay = spending
    return 1 - first * (1 - decay**looks_before) / (1 - decay) if is_last else first * decay**looks_before
