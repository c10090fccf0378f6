import dataclasses
import enum

from specimen.work import spin


class Base:
    turns = 2

    def run(self):
        spin(self.turns)


class Heavy(Base):
    turns = 8


class Child(Base):
    label = "child"


class Sized:
    size = 3

    def __len__(self):
        return self.size


@dataclasses.dataclass
class Options:
    retries: int = 4


class Level(enum.Enum):
    LOW = 5


CHILD, SIZED = Child(), Sized()


def inherited():
    CHILD.run()


def special():
    spin(len(SIZED))


def fields():
    spin(sum(vars(Options()).values()))


def members():
    for each in Level:
        spin(each.value)
