"""The wording of every notice. One that depends on facts is a function of them."""

import math
from collections.abc import Mapping, Sequence

from cyclebench.model.figure import Notice
from cyclebench.units import format_ns, format_number, format_percent

MAX_NAMED = 8


def _named(names: Sequence[str]) -> str:
    more = f" and {len(names) - MAX_NAMED} more" if len(names) > MAX_NAMED else ""
    return ", ".join(names[:MAX_NAMED]) + more


# The command as a whole

INTERRUPTED = Notice("interrupted", "The run was stopped; only finished results are here.")
SIZE_UNUSED = Notice(
    "size-unused",
    "--size had no effect, because no target takes a size. Give a function a `size` parameter, or put {size} in a "
    "command.",
)
BUDGET_UNUSED = Notice(
    "budget-unused", "--budget had no effect, because --simulate makes the same calls on every run."
)


def timebase_fallback(what_happened: str) -> Notice:
    return Notice("timebase-fallback", what_happened)


def unavailable(reason: str) -> Notice:
    return Notice("unavailable", reason)


# A benchmark's figures

_SHARED_ADVICE = "Run again or raise --budget. A comparison cancels this only between similar code."
SHARED_THROUGHOUT = Notice(
    "shared-core",
    "Other work, most likely on the core's other hyperthread, shared the core during these samples. The figure may "
    f"be too high, and its interval allows for that. {_SHARED_ADVICE}",
)
SHARED_MOSTLY = Notice(
    "shared-core",
    "Other work, most likely on the core's other hyperthread, shared the core for most of the run. Few samples ran "
    f"on an idle core, so the interval is wider. {_SHARED_ADVICE}",
)
SLEEPS = Notice(
    "off-cpu", "It sleeps or waits. That is in its time but not in its cycles, so judge it by time."
)
WAITS_UNPINNED = Notice(
    "off-cpu",
    "It sleeps or waits, which is in its time but not in its cycles. On a busy machine that includes waiting for a CPU.",
)
MULTI_THREADED = Notice(
    "multi-threaded",
    "It runs other threads or processes, so it was not pinned to a CPU. Cycles and CPU time are totals over all of "
    "them. Other events, except memory events, count only the calling thread.",
)
SEVERAL_PROCESSES = Notice(
    "multi-threaded",
    "It runs several threads or processes, so it was not pinned to a CPU. Cycles are the total over all of them.",
)
NO_CPU_TIME = unavailable(
    "No cycles: the total CPU time of its threads and child processes is not known. Judge it by time."
)
OTHER_CORE = Notice(
    "other-core",
    "Some samples ran on another kind of core, as in a virtual machine on a hybrid CPU. `run` leaves them out if "
    "it has enough others; `compare` keeps them. Pin the virtual machine to one kind of core.",
)
USER_CYCLES = Notice(
    "user-only",
    "The cycles leave out work in the kernel, which cannot be counted here. If it makes system calls, judge it by time.",
)
LAZY_RESULT = Notice(
    "lazy-result",
    "It returns an iterator or a coroutine, so only creating that is timed. Consume it, as with list() or await.",
)
FIXED_HASH_SEED = Notice(
    "fixed-hash-seed",
    "PYTHONHASHSEED is set, so every process uses the same hash seed, and the interval leaves out its effect on "
    "dicts and sets. Unset it for this command.",
)


def no_cycles(why_not_estimated: str, why_not_counted: str) -> Notice:
    return unavailable(f"No cycles: {why_not_estimated}, and {why_not_counted.rstrip('.')}.")


def not_counted(reason: str) -> Notice:
    return Notice(
        "no-counter", f"Cycles are estimated from the time and the core's clock speed, because {reason}."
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
        return Notice("few-replicates", f"It was repeated too few times to give an interval. {remedy}")
    seconds = f"{float(f'{needed_s:.2g}'):g}"
    return Notice("few-replicates", f"An interval needs about {seconds} s here: use --budget {seconds}.")


def below_resolution(interpreted: bool, single_calls: bool) -> Notice:
    remedy = (
        "Python folds constants, so keep its inputs in variables, or give it more work."
        if interpreted
        else "If the compiler removed the work, return its result or pass it to CB_KEEP() from cyclebench.h."
    )
    batches = "Without --trials, much smaller costs can be measured. " * single_calls
    return Notice("below-resolution", f"It is too fast to tell apart from empty code. {batches}{remedy}")


def uneven(mean_ns: float, median_ns: float) -> Notice:
    return Notice(
        "uneven",
        f"Some calls are much {'slower' if mean_ns > median_ns else 'faster'} than the rest: mean "
        f"{format_ns(mean_ns, 3)}, median {format_ns(median_ns, 3)}. The figure is the mean.",
    )


_FRESH_INPUT = {
    "native": "pass the input as a pointer, fill it in a void setup_NAME() function, and do not use --inputs same",
    "statement": "make the input within the statement, or use a function with @cb.case(setup=..., fresh=True)",
    "function": "give each call its own input with @cb.case(setup=..., fresh=True)",
    "live": "give each call its own input with setup=... and fresh=True",
    "pytest": "give each call its own input with benchmark.pedantic(..., setup=...)",
    "command": "reset the input before each launch with --prepare",
    "asv": "make the input in setup(), which runs before each call",
}


def slow_first_call(first_ns: float, form: str) -> Notice:
    return Notice(
        "slow-first-call",
        f"The first call took {format_ns(first_ns, 2)}, and seems to have sorted, used up or cached its input. The "
        f"figure is for later calls, which do less work. To avoid that, {_FRESH_INPUT[form]}.",
    )


def drifting(is_rising: bool, form: str) -> Notice:
    return Notice(
        "drifting-cost",
        f"The cost drifts {'up' if is_rising else 'down'} from call to call, so the figure depends on the number of "
        f"calls. If the calls change their input, {_FRESH_INPUT[form]}.",
    )


CACHED_IMPORT = Notice(
    "cached-import",
    "Only the first import loads a module, so this times a lookup in sys.modules. For the real cost, use --command "
    "\"python -c 'import NAME'\".",
)
CONSTRUCTOR = Notice(
    "constructor",
    "It is a class, so this times making an instance. To time a method, call it from a function.",
)

# A native function's inputs

_VARIED = "Each call was therefore given new or restored input. To reuse one buffer, use --inputs same."
CHANGES_INPUT = Notice("input-dependent", f"It changes its own input. {_VARIED}")
REPEATED_INPUT = Notice(
    "repeated-input",
    "A buffer filled by --data or a setup function is the same in every call, so the branch predictor can learn "
    "it. If the code branches on the data, use 256 KiB of it or more.",
)
NO_BUFFERS = unavailable(
    "--inputs had no effect, because the function takes no buffer that cyclebench allocates."
)


def input_dependent(repeated_ns: float, varied_ns: float) -> Notice:
    return Notice(
        "input-dependent",
        f"A call takes about {format_ns(repeated_ns, 2)} on one repeated input, and {format_ns(varied_ns, 2)} on "
        f"new ones. {_VARIED}",
    )


def output_dependent(restored_ns: float, left_ns: float) -> Notice:
    return Notice(
        "input-dependent",
        f"A call takes about {format_ns(restored_ns, 2)} on its original input, but {format_ns(left_ns, 2)} on what "
        f"the previous call left in its buffers. {_VARIED}",
    )


def fails_on_other_input(cause: str) -> Notice:
    return Notice(
        "repeated-input",
        f"It failed when its buffers were refilled ({cause.rstrip('.')}), so each call gets them as the previous "
        "call left them. Make its input valid in a void setup_NAME() function, or use --inputs same.",
    )


def in_caller(reason: str) -> Notice:
    return Notice(
        "single-process",
        f"Measured in your own process, because {reason}. The interval leaves out the effect of memory layout, "
        "compared targets can affect each other, and no timeout applies. Name the target as 'file.py:function' to "
        "get fresh processes.",
    )


PEDANTIC = Notice(
    "single-process",
    "pedantic() makes exactly the calls that you ask for, in the test's own process, so the interval leaves out "
    "the effect of memory layout. Use benchmark(...) to include it.",
)


def fewer_trials(taken: int, wanted: int) -> Notice:
    return Notice(
        "fewer-trials", f"The budget allowed {taken:,} of {wanted:,} calls. Raise --budget for the rest."
    )


def too_few_sizes(needed: int) -> Notice:
    return Notice("nonlinear", f"Two sizes are too few to fit a cost per unit. Give {needed} or more.")


NONLINEAR = Notice(
    "nonlinear",
    "The cost is not linear in the size, so there is no cost per unit. Read each size's row, or try a narrower range.",
)


def few_counted_calls(calls: int) -> Notice:
    return Notice(
        "few-calls",
        f"Memory was counted in at most {calls} of each process's calls, so a rare or late allocation may be "
        "missing. Raise --budget.",
    )


def growing(bytes_per_call: float) -> Notice:
    return Notice(
        "growing-memory",
        f"Memory in use grows by about {format_number(bytes_per_call, 2)} bytes with each call. Look for a leak or "
        "a cache that is still filling: either can make the cost depend on the number of calls.",
    )


RUNS_ELSEWHERE = "its code runs in another process"

# Profiles


def no_profile(reason: str) -> Notice:
    return Notice("no-profile", f"There is no profile: {reason.rstrip('.')}.")


ONE_THREAD = Notice(
    "partial-profile",
    "Only the calling thread is profiled. Work in other threads and processes shows up as time spent waiting for them.",
)
WAITS_CUT_SHORT = Notice(
    "partial-profile",
    "The profiler's signal interrupted some blocking calls, such as select or epoll_wait. Unless the code retries "
    "on EINTR, the profile shows too little time in them and too much elsewhere. The timed figures are not "
    "affected.",
)
NO_SOURCE_LINES = Notice(
    "partial-profile",
    "Source lines and inlined functions are missing for native code. Install binutils to get them.",
)
INTERPRETER_PROFILED = Notice(
    "partial-profile",
    "--simulate profiles the interpreter's C functions. For your Python functions, use --profile without --simulate.",
)

# Simulated counts

SYSTEM_CALLS = Notice(
    "user-only",
    "It makes system calls. The counts leave out work in the kernel and in other processes, so time it without "
    "--simulate.",
)
UNEVEN_COUNTS = Notice("uneven", "Its calls differ in cost, so each figure is a mean.")


def simulated(caches: str, inexact: Sequence[str]) -> Notice:
    unlike = f" ({' and '.join(inexact)} may differ from this CPU's)" if inexact else ""
    return Notice(
        "simulated",
        "These are simulated counts. For time and cycles, run without --simulate. Cache misses come from a simple "
        f"model with no prefetcher: {caches}{unlike}.",
    )


# Comparisons


def shared_unequally(ratio: float) -> Notice:
    return Notice(
        "shared-core",
        "Work on the core's other hyperthread slowed one side more than the other, so the change is given for an "
        f"idle core. Over all samples, as in the table, it was {ratio - 1:+.1%}. The interval covers both.",
    )


NO_RATIO = Notice(
    "below-resolution",
    "One side is too fast to tell apart from empty code, so the verdict uses the difference instead of a ratio.",
)
CONTENDED = Notice(
    "off-cpu",
    "Other work was using the CPU when one of the files was measured, so that figure is unreliable. Measure it again.",
)
NO_SAVED_INTERVAL = Notice(
    "few-replicates", "One of the files has no interval for it. Measure it again without --budget."
)


def different_statuses(old: str | None, new: str | None) -> Notice:
    return Notice(
        "different-status",
        f"The exit status went from {old} to {new}, so the sides may not have done the same work.",
    )


def borrowed_definitions(database: str, changed: str) -> Notice:
    return Notice(
        "not-judged",
        f"This revision was compiled with the flags in the working tree's {database}, but {changed} has changed, so "
        f"they may be wrong. Give --build the command that generates {database}.",
    )


def several_configurations(database: str) -> Notice:
    return Notice(
        "several-configurations",
        f"The project builds this file in several configurations, and the flags in {database} were used. To choose "
        "others, put their compile_commands.json beside the source.",
    )


SAME_BUILD = Notice(
    "same-build",
    "Two sides are the same build, because repeated --cflags are joined and only the last --cc is used. To compare "
    "builds, name the target once and give --toolchain twice, as in --toolchain 'gcc -O2' --toolchain 'clang -O3'.",
)


def unlike_inputs(old: str, new: str) -> Notice:
    return Notice(
        "different-inputs",
        f"One file was measured with --inputs {old} and the other with --inputs {new}. Measure both the same way.",
    )


def no_metric(label: str) -> Notice:
    return unavailable(f"One side has no {label}; that benchmark's notice says why. Compare by time instead.")


def no_saved_metric(label: str) -> Notice:
    return unavailable(
        f"One of the files has no {label} for it. Measure it again (an event needs --events), or use another --metric."
    )


def one_after_the_other(cause: str) -> Notice:
    return Notice(
        "separate-processes",
        f"The sides cannot run at the same time ({cause.rstrip('.')}), so they ran one after the other. That makes "
        "the interval wider.",
    )


def least_change(fraction: float) -> Notice:
    change = (
        format_percent(fraction, signed=True) if fraction < 9 else f"{format_number(1 + fraction, 2)} times"
    )
    return Notice(
        "least-change",
        f"Between these files, only a change of {change} or more could fail the gate. To detect smaller ones, use "
        "compare --git.",
    )


def only_in_file(name: str) -> Notice:
    return Notice("one-side-only", f"It is only in {name}, so it is not compared.")


def different_machines(unlike: str) -> Notice:
    return Notice(
        "different-machines",
        f"The files come from different CPUs or interpreters ({unlike}), which alone may explain any change. Use "
        "compare --git on one machine.",
    )


# Revisions and environments

NO_PROJECT_CODE = Notice(
    "no-project-code",
    "No file of this project was seen to run, so both sides may have run the same code. Check that the benchmark "
    "calls the project.",
)
UNCHECKED_CHILD = Notice(
    "unchecked-child",
    "It starts Python with -I, -E, -S or its own PYTHONPATH, so that child may run the installed code on both "
    "sides. The gate cannot pass until the child inherits the environment.",
)


def only_on_side(side: str, reason: str) -> Notice:
    return Notice("one-side-only", f"It runs only at {side}, so it is not compared: {reason.rstrip('.')}.")


def baseline_failed(side: str) -> Notice:
    return Notice(
        "baseline-failed",
        f"It could not run at {side}, so the gate cannot pass. If a revision must be built first, give --build "
        "'COMMAND'.",
    )


def not_judged(side: str) -> Notice:
    return Notice(
        "not-judged",
        f"It ran at the baseline but not at {side}, where it still exists, so the gate cannot pass. Make it run "
        "there, or leave it out with -k.",
    )


def skipped(reason: str) -> str:
    """For `unavailable`."""
    return f"Its suite skipped it: {reason.rstrip('.')}."


SAME_ENVIRONMENT = Notice(
    "same-environment", "Two sides are the same environment, so they run the same code."
)


def own_file(name: str) -> Notice:
    return Notice("own-file", f"{name} is itself the changed code, so each side runs its own version of it.")


def own_benchmark(name: str, side: str, reason: str) -> Notice:
    return Notice(
        "own-file",
        f"The working tree's {name} cannot run at {side} ({reason.rstrip('.')}), so each side runs its own version "
        "of it.",
    )


def shared_file(name: str) -> Notice:
    return Notice(
        "shared-file",
        f"{name} has changed, and both sides run the working tree's version. To compare code in that file, move the "
        "code to a file that holds no benchmarks.",
    )


def removed(names: Sequence[str]) -> Notice:
    return Notice(
        "one-side-only", f"The working tree no longer has {_named(names)}, so no change there is measured."
    )


REMOVED = "It is no longer in the working tree's benchmark files."
"""For `unavailable`."""


def only_at_revisions(side: str) -> Notice:
    return Notice(
        "not-judged",
        f"It exists at the baseline and at {side} but was not measured, so the gate cannot pass. Check out a "
        "revision that has it, or leave it out with -k.",
    )


def lent_files(names: Sequence[str]) -> Notice:
    return Notice(
        "lent-files",
        "Both sides use the working tree's copy of these git-ignored files, so a change in them is not measured: "
        f"{_named(names)}.",
    )


# Counters


def user_only(events: Sequence[str], reason: str) -> Notice:
    return Notice("user-only", f"Only user mode is counted in {', '.join(events)}: {reason}.")


def unlisted_events(events: Sequence[str]) -> Notice:
    return Notice(
        "unlisted-event",
        f"The PMU does not list {', '.join(events)}. An event code that the CPU lacks gives no error and always "
        "reads 0, so check it in the CPU's manual.",
    )


def scaled(shares: Mapping[str, float]) -> Notice:
    """For events that counted only for these shares of the time."""
    events = ", ".join(f"{name} ({math.floor(share * 1000) / 10:g}%)" for name, share in shares.items())
    return Notice(
        "scaled",
        f"There are more events than counters, so these are scaled up from part of the time: {events}. Count fewer "
        "at once for exact figures.",
    )


FORKED = Notice("forked", "The process forked inside the block; these are the child's counts since then.")

# The built-in suites

SMALL_PAGES = Notice(
    "small-pages",
    "Some working sets are not known to be in huge pages, so their latency may include TLB misses, and levels may "
    "seem smaller than they are. On Linux, set transparent_hugepage to madvise.",
)
NO_MISSES = unavailable(
    "Cache misses were not counted. `cyclebench doctor` says why, and --simulate models them."
)
SPARSE_LADDER = Notice(
    "no-levels",
    "To find cache levels, the sizes must start at 16K or less and at most double at each step, as in --size 4K..64M.",
)
NO_LEVELS = Notice(
    "no-levels",
    "No cache levels were found, because the latency never flattens. Run again when the machine is idle.",
)
UNKNOWN_CORE = Notice(
    "unknown-core",
    "There are no published latencies for this core. Each latency should still be near a whole number of cycles.",
)
UNLIKE_PUBLISHED = Notice(
    "disagrees", "It differs by over 3% from the published latency. Run again, and see `cyclebench doctor`."
)


def unlike_declared(doubts: Sequence[str]) -> Notice:
    return Notice(
        "disagrees",
        f"The measured caches differ from those that the system reports: {'; '.join(doubts)}. Other work, or other "
        "virtual machines, may be using a shared cache; run again when it is idle.",
    )


# Regions

_TASK_CLOCK = "Count the event task-clock, which leaves waits out."
REGION_WAITS = Notice(
    "off-cpu",
    "No cycles: its entries took longer than the CPU time that the program is known to have used, so they wait "
    f"or overlap. {_TASK_CLOCK}",
)
REGION_MAY_WAIT = Notice(
    "may-wait",
    "Its cycles are those of its elapsed time, and are too high if it slept, waited or lost its CPU. The interval "
    f"allows for that. {_TASK_CLOCK}",
)
NO_REGIONS = Notice(
    "no-regions",
    'The program finished no region. Mark one with cb.region("name"), or CB_REGION("name") in C.',
)
OUTLIVED = Notice(
    "incomplete",
    "A child process outlived the program, so the regions that it ran later are missing. Have the program wait for it.",
)
SUSPENDED = Notice(
    "suspended",
    "Event counts leave out each pass through the `with` block that was suspended at an await or a yield, because "
    "the thread ran other code meanwhile. Decorate the `async def` or generator instead, to count its own steps.",
)


def regions_off(variable: str) -> Notice:
    return Notice("no-regions", f"{variable} turns regions off; unset it to record them.")


def entries_missing(reason: str) -> Notice:
    return Notice("incomplete", f"Entries may be missing: {reason}.")


def too_many_names(limit: int) -> Notice:
    return Notice(
        "too-many-names",
        f"Regions after the first {limit:,} names are counted together. Use fixed names, with no data in them.",
    )


def below_overhead(what: str) -> Notice:
    return Notice(
        "below-overhead",
        f"The mean {what} is less than the measuring overhead that is subtracted, so it is negative. Put more work "
        "in the region.",
    )


def no_turn(event: str) -> Notice:
    return unavailable(f"{event} never got a counter; ask for fewer events at once.")


def scaled_in_region(event: str) -> Notice:
    return Notice(
        "scaled", f"{event} had a counter only part of the time and is scaled; ask for fewer events at once."
    )


def mixed_scopes(event: str) -> Notice:
    return Notice("mixed-scopes", f"Processes counted {event} in different modes; choose one with :u or :k.")


# Links

NO_PINNING = unavailable(
    "This system cannot pin a process, so the sender and the receiver may have run on any CPU, and moved between CPUs."
)
CPUS_TAKEN = Notice(
    "off-cpu",
    "Other work kept taking these CPUs, so the upper percentiles and perhaps the medians are too high. Stop it, or "
    "choose idle CPUs with --cpus.",
)
FEW_LINK_REPLICATES = few_replicates(None, "Let the run finish, with a --count of 3 or more.")
SHORT_STREAM = Notice(
    "short-stream",
    "The stream was so short that waiting for its last message inflates the cost per message. Raise --count.",
)
FEW_ROUND_TRIPS = unavailable(
    "Some percentiles are missing, because too few round trips were timed. The maximum is an upper bound for them."
)
COARSE_TIMER = Notice(
    "below-resolution",
    "The timer is too coarse for single round trips, so there are no percentiles. The one-way figure is timed in "
    "batches, and is still valid.",
)
COARSE_CPU_CLOCK = unavailable(
    "The clock is too coarse to give the sender's injection cost. The cost per message is an upper bound for it."
)

# pytest

XDIST = Notice(
    "xdist",
    "Measured under pytest-xdist, while other tests used the same cores and caches. Do not compare these figures "
    "with another run's; only a comparison made within one test is valid. Run with -n 0.",
)
TEST_FAILED = Notice("test-failed", "Its test failed, so this may be the cost of a wrong answer.")


def ignored_options(options: Sequence[str]) -> Notice:
    return Notice(
        "ignored-option",
        f"{', '.join(options)} had no effect. Use --cyclebench-json and `cyclebench report`.",
    )


def failed_check(subject: str, text: str, is_noise: bool) -> Notice:
    """One of `doctor`'s."""
    return Notice("noise" if is_noise else "unavailable", f"{subject}: {text}.")
