from specimen.work import spin, walk


def direct():
    spin(2)


def _helper():
    spin(3)


def indirect():
    _helper()


def _numbers():
    yield from range(4)


def generated():
    walk(_numbers())


def _make():
    def inner():
        spin(5)

    return inner


closure = _make()
anonymous = lambda: spin(6)  # noqa: E731


def _on_start():
    spin(7)


def by_name(event):
    globals()["_on_" + event]()


def lazily():
    from specimen import late

    spin(late.TURNS)
