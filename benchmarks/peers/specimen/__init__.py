"""A package for `mutations.py` to change. Each module gets its amount of work in a different way."""

from specimen import plugins  # noqa: F401
