"""Separately defined functions that do the same work, or a known share more: a loop, and a tokenizer that allocates."""

from itertools import count, repeat  # noqa: F401

SOURCES = {
    "loop": """
def {name}():
    total = 0
    for _ in repeat(None, {turns}):
        total ^= 1
    return total
""",
    "tokenizer": """
def {name}():
    tokens, start = [], 0
    text = TEXTS[{turns}]
    for at, letter in enumerate(text):
        if letter == " ":
            word, start = text[start:at], at + 1
            tokens.append(("number" if word.isdigit() else "name", word))
    return tokens
""",
}
TURNS = {"base": 2000, "copy": 2000, "half": 2010, "one": 2020, "five": 2100, "heavy": 3000}
TEXTS = {turns: "size 4096 " * (turns // 10) for turns in TURNS.values()}

for kind, source in SOURCES.items():
    for change, turns in TURNS.items():
        exec(source.format(name=f"{kind}_{change}", turns=turns))


def _every(period, usual, rare):
    """Return a function that calls `rare` once in `period` calls, and `usual` otherwise."""
    calls = count(1)
    return lambda: usual() if next(calls) % period else rare()


def _repeated(function, times):
    def call():
        for _ in range(times):
            function()

    return call


# An uneven function does 5% more work than the even one, all of it in one call of so many.
for kind in SOURCES:
    base, copy, heavy = (globals()[f"{kind}_{change}"] for change in ("base", "copy", "heavy"))
    for period, rare in ((10, heavy), (2000, _repeated(base, 101))):
        globals()[f"{kind}_even_{period}"] = _every(period, base, copy)
        globals()[f"{kind}_uneven_{period}"] = _every(period, base, rare)
