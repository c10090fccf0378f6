"""Notices about links between cores, processes and machines."""

from cyclebench.model.figure import Notice
from cyclebench.model.notices.command import unavailable
from cyclebench.model.notices.figures import few_replicates

NO_PINNING = unavailable(
    "This system cannot pin a process, so the sender and the receiver may have run on any CPU, and moved between CPUs."
)
CPUS_TAKEN = Notice(
    "off-cpu",
    "Other work kept taking these CPUs, so the upper percentiles and perhaps the medians are too high. Stop it, or "
    "choose idle CPUs with --cpus.",
    "informs",
)
FEW_LINK_REPLICATES = few_replicates(None, "Let the run finish, with a --count of 3 or more.")
SHORT_STREAM = Notice(
    "short-stream",
    "The stream was so short that waiting for its last message inflates the cost per message. Raise --count.",
    "informs",
)
FEW_ROUND_TRIPS = unavailable(
    "Some percentiles are missing, because too few round trips were timed. The maximum is an upper bound for them."
)
COARSE_TIMER = Notice(
    "below-resolution",
    "The timer is too coarse for single round trips, so there are no percentiles. The one-way figure is timed in "
    "batches, and is still valid.",
    "informs",
)
COARSE_CPU_CLOCK = unavailable(
    "The clock is too coarse to give the sender's injection cost. The cost per message is an upper bound for it."
)
