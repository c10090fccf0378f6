import functools

from specimen.work import spin

USUAL = 4


def positional(turns=2):
    spin(turns)


def keyword(*, turns=3):
    spin(turns)


def named(turns=USUAL):
    spin(turns)


class Buffer:
    def __init__(self, size=5):
        self.size = size


BUFFER = Buffer()
bound = functools.partial(spin, 6)


def built_at_import():
    spin(BUFFER.size)
