"""Shares an error rate between the looks that may stop a comparison early, and the last look."""

FIRST_SHARE, DECAY = 0.07, 0.9


def alpha_at(alpha: float, looks_before: int, is_last: bool) -> float:
    """The early looks take 70% between them, however many there are. The last has all that is left."""
    spent = FIRST_SHARE * (1 - DECAY**looks_before) / (1 - DECAY)
    return alpha * (1 - spent if is_last else FIRST_SHARE * DECAY**looks_before)
