"""Comparing the working tree with a git revision, without touching either."""
