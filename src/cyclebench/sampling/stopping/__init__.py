"""How long each replicate samples, and when a task has been measured enough: a goal for each kind of job."""
