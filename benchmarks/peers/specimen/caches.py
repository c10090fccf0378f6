import functools

from specimen.work import walk

_MEMO = {}
ROWS = 3


@functools.cache
def table():
    return range(2)


def _build():
    return range(ROWS)


def memo():
    if "rows" not in _MEMO:
        _MEMO["rows"] = _build()
    return _MEMO["rows"]


class Index:
    @functools.cached_property
    def keys(self):
        return range(4)


INDEX = Index()


def scan_table():
    walk(table())


def scan_memo():
    walk(memo())


def scan_index():
    walk(INDEX.keys)
