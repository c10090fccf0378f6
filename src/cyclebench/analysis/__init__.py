"""Raw samples in; figures, notices, verdicts and the gate out. It is pure: no clock, no file and no worker."""
