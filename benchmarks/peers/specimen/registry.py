from specimen.work import spin

HOOKS, HANDLERS, STATE = [], {}, {"turns": 2}


def hook(function):
    HOOKS.append(function)
    return function


class Codec:
    def __init_subclass__(cls):
        HANDLERS[cls.__name__] = cls


def light():
    spin(1)


def heavy():
    spin(9)


ROUTES = {"home": light}


def run_hooks():
    for each in HOOKS:
        each()


def run_handlers():
    for each in HANDLERS.values():
        spin(each.cost)


def subclasses():
    spin(len(Codec.__subclasses__()))


def route(name):
    ROUTES[name]()


def from_state():
    spin(STATE["turns"])
