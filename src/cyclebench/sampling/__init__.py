"""Schedules workers: how many, for how long, and when to stop."""
