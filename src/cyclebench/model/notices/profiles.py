"""Notices about profiles."""

from cyclebench.model.figure import Notice


def no_profile(reason: str) -> Notice:
    return Notice("no-profile", f"There is no profile: {reason.rstrip('.')}.", "informs")


ONE_THREAD = Notice(
    "partial-profile",
    "Only the calling thread is profiled. Work in other threads and processes shows up as time spent waiting for them.",
    "informs",
)
WAITS_CUT_SHORT = Notice(
    "partial-profile",
    "The profiler's signal interrupted some blocking calls, such as select or epoll_wait. Unless the code retries "
    "on EINTR, the profile shows too little time in them and too much elsewhere. The timed figures are not "
    "affected.",
    "informs",
)
NO_SOURCE_LINES = Notice(
    "partial-profile",
    "Source lines and inlined functions are missing for native code. Install binutils to get them.",
    "informs",
)
INTERPRETER_PROFILED = Notice(
    "partial-profile",
    "--simulate profiles the interpreter's C functions. For your Python functions, use --profile without --simulate.",
    "informs",
)
