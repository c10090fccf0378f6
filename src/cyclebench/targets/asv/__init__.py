"""asv suites, by asv-runner's own discovery and rules."""
