import functools
import json
from pathlib import Path

from specimen.work import spin, walk

FOLDER = Path(__file__).with_name("files")
CONFIG = json.loads((FOLDER / "config.json").read_text())
PAGES = list(FOLDER.glob("*.page"))


@functools.cache
def _stop_words():
    with open(FOLDER / "stop.txt") as file:
        return file.read().split()


def read_at_import():
    spin(CONFIG["turns"])


def read_once():
    walk(_stop_words())


def listed():
    walk(PAGES)
