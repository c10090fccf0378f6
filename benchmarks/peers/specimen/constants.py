from specimen import settings
from specimen.settings import IMPORTED as RENAMED
from specimen.work import spin

COPIED = settings.SECOND + 1

if settings.CHECKED:

    def chosen():
        spin(9)
else:

    def chosen():
        spin(1)


def derived():
    spin(settings.DERIVED)


def renamed():
    spin(RENAMED)


def copied():
    spin(COPIED)


def looked_up():
    spin(settings.LIMITS["depth"])


def computed_name(level):
    spin(getattr(settings, "LEVEL_" + level))
