"""Notices about one benchmark's figures."""

from collections.abc import Sequence

from cyclebench.model.figure import Notice
from cyclebench.model.notices.command import unavailable
from cyclebench.units import format_ns, format_number

_SHARED_ADVICE = "Run again or raise --budget. A comparison cancels this only between similar code."
SHARED_THROUGHOUT = Notice(
    "shared-core",
    "Other work, most likely on the core's other hyperthread, shared the core during these samples. The figure may "
    f"be too high, and its interval allows for that. {_SHARED_ADVICE}",
    "widens",
)
SHARED_MOSTLY = Notice(
    "shared-core",
    "Other work, most likely on the core's other hyperthread, shared the core for most of the run. Few samples ran "
    f"on an idle core, so the interval is wider. {_SHARED_ADVICE}",
    "widens",
)
SLEEPS = Notice(
    "off-cpu",
    "It sleeps or waits. That is in its time but not in its cycles, so judge it by time.",
    "informs",
)
WAITS_UNPINNED = Notice(
    "off-cpu",
    "It sleeps or waits, which is in its time but not in its cycles. On a busy machine that includes waiting for a CPU.",
    "informs",
)
MULTI_THREADED = Notice(
    "multi-threaded",
    "It runs other threads or processes, so it was not pinned to a CPU. Cycles and CPU time are totals over all of "
    "them. Other events, except memory events, count only the calling thread.",
    "informs",
)
SEVERAL_PROCESSES = Notice(
    "multi-threaded",
    "It runs several threads or processes, so it was not pinned to a CPU. Any cycles are the total over all of them.",
    "informs",
)
NO_CPU_TIME = unavailable(
    "No cycles: the CPU time of what was timed, over all its threads and processes, is not known. Judge it by time."
)
OTHER_CORE = Notice(
    "other-core",
    "Some samples ran on another kind of core, as in a virtual machine on a hybrid CPU. `run` leaves them out if "
    "it has enough others; `compare` keeps them. Pin the virtual machine to one kind of core.",
    "informs",
)
USER_CYCLES = Notice(
    "user-only",
    "The cycles leave out work in the kernel, which cannot be counted here. If it makes system calls, judge it by time.",
    "informs",
)
LAZY_RESULT = Notice(
    "lazy-result",
    "It returns an iterator or a coroutine, so only creating that is timed. Consume it, as with list() or await.",
    "voids",
)
FIXED_HASH_SEED = Notice(
    "fixed-hash-seed",
    "PYTHONHASHSEED is set, so every process uses the same hash seed, and the interval leaves out its effect on "
    "dicts and sets. Unset it for this command.",
    "informs",
)


def no_cycles(why_not_estimated: str, why_not_counted: str) -> Notice:
    return unavailable(f"No cycles: {why_not_estimated}, and {why_not_counted.rstrip('.')}.")


def not_counted(reason: str) -> Notice:
    return Notice(
        "no-counter",
        f"Cycles are estimated from the time and the core's clock speed, because {reason}.",
        "informs",
    )


def cannot_count(events: Sequence[str], reason: str) -> Notice:
    return unavailable(f"Cannot count {', '.join(events)}: {reason}.")


def never_scheduled(events: Sequence[str]) -> Notice:
    return cannot_count(
        events, "no hardware counter was free; stop other programs that use them, such as perf"
    )


def few_replicates(needed_s: float | None, remedy: str = "") -> Notice:
    """`needed_s` is the budget that would do. Where time is not what was short, `remedy` says what was."""
    if needed_s is None:
        return Notice(
            "few-replicates", f"It was repeated too few times to give an interval. {remedy}", "informs"
        )
    seconds = f"{float(f'{needed_s:.2g}'):g}"
    return Notice(
        "few-replicates", f"An interval needs about {seconds} s here: use --budget {seconds}.", "informs"
    )


def below_resolution(interpreted: bool, single_calls: bool) -> Notice:
    remedy = (
        "Python folds constants, so keep its inputs in variables, or give it more work."
        if interpreted
        else "If the compiler removed the work, return its result or pass it to CB_KEEP() from cyclebench.h."
    )
    batches = "Without --trials, much smaller costs can be measured. " if single_calls else ""
    # A compiler may have removed the very code that changed. An interpreter ran it, and it costs next to nothing.
    return Notice(
        "below-resolution",
        f"It is too fast to tell apart from empty code. {batches}{remedy}",
        "informs" if interpreted else "voids",
    )


def uneven(mean_ns: float, typical_ns: float) -> Notice:
    return Notice(
        "uneven",
        f"Some calls are much {'slower' if mean_ns > typical_ns else 'faster'} than the rest: mean "
        f"{format_ns(mean_ns, 3)}, typical {format_ns(typical_ns, 3)}. The figure is the mean.",
        "informs",
    )


_FRESH_INPUT = {
    "native": "pass the input as a pointer, fill it in a void setup_NAME() function, and do not use --inputs same",
    "statement": "make the input within the statement, or use a function with @cb.case(setup=..., fresh=True)",
    "function": "give each call its own input with @cb.case(setup=..., fresh=True)",
    "live": "give each call its own input with setup=... and fresh=True",
    "pytest": "give each call its own input with benchmark.pedantic(..., setup=...)",
    "command": "reset the input before each launch with --prepare",
    "asv": "make the input in setup(), which runs before each call",
    "pyperf": "use bench_time_func, and make a new input in each loop before you start the clock",
}


def slow_first_call(first_ns: float, form: str) -> Notice:
    return Notice(
        "slow-first-call",
        f"The first call took {format_ns(first_ns, 2)}, and seems to have filled a cache, or sorted or used up its input. "
        f"The figure is for later calls, which do less work. If each should do all of it, {_FRESH_INPUT[form]}.",
        "informs",
    )


def drifting(is_rising: bool, form: str) -> Notice:
    return Notice(
        "drifting-cost",
        f"The cost drifts {'up' if is_rising else 'down'} from call to call, so the figure depends on the number of "
        f"calls. If the calls change their input, {_FRESH_INPUT[form]}.",
        "informs",
    )


CACHED_IMPORT = Notice(
    "cached-import",
    "Only the first import loads a module, so this times a lookup in sys.modules. For the real cost, use --command "
    "\"python -c 'import NAME'\".",
    "voids",
)
CONSTRUCTOR = Notice(
    "constructor",
    "It is a class, so this times making an instance. To time a method, call it from a function.",
    "informs",
)


def in_caller(reason: str) -> Notice:
    return Notice(
        "single-process",
        f"Measured in your own process, because {reason}. The interval leaves out the effect of memory layout, "
        "compared targets can affect each other, and no timeout applies. Name the target as 'file.py:function' to "
        "get fresh processes.",
        "informs",
    )


def fewer_trials(taken: int, wanted: int) -> Notice:
    return Notice(
        "fewer-trials",
        f"The budget allowed {taken:,} of {wanted:,} calls. Raise --budget for the rest.",
        "informs",
    )


def too_few_sizes(needed: int) -> Notice:
    return Notice(
        "nonlinear", f"Two sizes are too few to fit a cost per unit. Give {needed} or more.", "informs"
    )


NONLINEAR = Notice(
    "nonlinear",
    "The cost is not linear in the size, so there is no cost per unit. Read each size's row, or try a narrower range.",
    "informs",
)


def few_counted_calls(calls: int) -> Notice:
    return Notice(
        "few-calls",
        f"Memory was counted in at most {calls} of each process's calls, so a rare or late allocation may be "
        "missing. Raise --budget.",
        "informs",
    )


def growing(bytes_per_call: float) -> Notice:
    return Notice(
        "growing-memory",
        f"Memory in use grows by about {format_number(bytes_per_call, 2)} bytes with each call. Look for a leak or "
        "a cache that is still filling: either can make the cost depend on the number of calls.",
        "informs",
    )


RUNS_ELSEWHERE = "its code runs in another process"
PARTLY_TIMED = "its time function also does work that it does not time, which cannot be told from the rest"
