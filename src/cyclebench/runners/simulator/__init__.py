"""Exact counts with no PMU: the same targets, in a worker that runs under Callgrind."""
