"""Holds the difference between two revisions against what their benchmarks are seen to do.

It says which benchmarks a change can reach, whether the changed code is timed, and whether each side ran its own code.
It never says that a benchmark is unchanged: one that is not reached is only left out.
"""
