import re

from specimen.work import walk

TEXT = "one Two 33 four,five"
WORD = re.compile(r"[a-z]+")
CAPITAL = re.compile("T", flags=0)
SEPARATORS = ","
SPLITTER = re.compile(f"[{SEPARATORS}]")


def words():
    walk(WORD.findall(TEXT))


def capitals():
    walk(CAPITAL.findall("Tt"))


def pieces():
    walk(SPLITTER.split(TEXT))


def inline():
    walk(re.findall(r"\d+", TEXT))
