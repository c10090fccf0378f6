import itertools
from pathlib import Path

from specimen import settings
from specimen.work import spin

_COUNTERS = {name: itertools.count(1) for name in ("inline", "call", "method", "table", "constant", "file")}


def _is_due(name):
    return next(_COUNTERS[name]) % settings.PERIOD == 0


def _sweep():
    spin(3)


def _compact():
    _sweep()


def _rotate():
    spin(5)


class Log:
    def flush(self):
        spin(4)


LOG, CHORES = Log(), {"rotate": _rotate}


def inline():
    if _is_due("inline"):
        spin(2)


def call():
    if _is_due("call"):
        _compact()


def method():
    if _is_due("method"):
        LOG.flush()


def table():
    if _is_due("table"):
        for chore in CHORES.values():
            chore()


def constant():
    if _is_due("constant"):
        spin(settings.RARE_TURNS)


def file():
    if _is_due("file"):
        spin(int((Path(__file__).parent / "files" / "rare.txt").read_text()))
