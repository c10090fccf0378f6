"""The ways to run a plan. Each gives recordings, and decides no figure."""
