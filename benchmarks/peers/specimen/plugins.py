from specimen import registry
from specimen.work import spin


@registry.hook
def tidy():
    spin(2)


def spare():
    spin(3)


class Plain(registry.Codec):
    cost = 4


def _configure():
    registry.STATE["turns"] = 5


_configure()
