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
    "size-unused", "No target takes a size, so each was measured once. Give it a `size` parameter."
)
BUDGET_UNUSED = Notice(
    "budget-unused", "--budget does not apply to --simulate, which makes the same calls on every run."
)


def timebase_fallback(what_happened: str) -> Notice:
    return Notice("timebase-fallback", what_happened)


def unavailable(reason: str) -> Notice:
    return Notice("unavailable", reason)


# A benchmark's figures

_SHARED_ADVICE = (
    "Run again or raise --budget. The sides of a comparison lose alike only if their code is alike."
)
SHARED_THROUGHOUT = Notice(
    "shared-core",
    "Something else, most likely a sibling hyperthread, used the core during these samples. The figure may be too "
    f"high, and its interval allows for that. {_SHARED_ADVICE}",
)
SHARED_MOSTLY = Notice(
    "shared-core",
    "Something else, most likely a sibling hyperthread, used the core for most of the run. Few samples ran on an "
    f"idle core, so the interval is wider. {_SHARED_ADVICE}",
)
SLEEPS = Notice(
    "off-cpu", "It sleeps or waits. That is in its time but not in its cycles, so judge it by time."
)
MULTI_THREADED = Notice(
    "multi-threaded",
    "It runs other threads or processes, so it was not pinned. Its cycles and CPU time are summed over them, and its "
    "other events, but for those of memory, are the calling thread's alone.",
)
SEVERAL_PROCESSES = Notice(
    "multi-threaded",
    "It runs several threads or processes, so it was not pinned. Its cycles are summed over them.",
)
NO_CPU_TIME = unavailable(
    "No cycles: the CPU time of all that it ran, and of that alone, is not known. Judge it by time."
)
OTHER_CORE = Notice(
    "other-core",
    "Some samples ran on another kind of core, as when a virtual machine hides a hybrid CPU. A run leaves them out "
    "if it has enough others; a comparison keeps them. Hold the virtual machine to one kind of core.",
)
USER_CYCLES = Notice(
    "user-only", "The cycles leave out any work in the kernel, which may not be counted here."
)
LAZY_RESULT = Notice(
    "lazy-result",
    "It gives an iterator or a coroutine, so only creating that is timed; consume it, as with list().",
)
FIXED_HASH_SEED = Notice(
    "fixed-hash-seed",
    "PYTHONHASHSEED is set, so every worker has the same seed and the interval misses its effect on dicts and sets. "
    "Unset it for this command.",
)


def no_cycles(why_not_estimated: str, why_not_counted: str) -> Notice:
    return unavailable(f"No cycles: {why_not_estimated}, and {why_not_counted.rstrip('.')}.")


def not_counted(reason: str) -> Notice:
    return Notice("no-counter", f"Cycles come from the timer and a reference chain, because {reason}.")


def cannot_count(events: Sequence[str], reason: str) -> Notice:
    return unavailable(f"Cannot count {', '.join(events)}: {reason}.")


def never_scheduled(events: Sequence[str]) -> Notice:
    return cannot_count(events, "it never got a hardware counter; stop other users of the PMU, such as perf")


def few_replicates(needed_s: float | None, remedy: str = "") -> Notice:
    """`needed_s` is the budget that would do. Where time is not what was short, `remedy` says what was."""
    if needed_s is None:
        return Notice("few-replicates", f"There are too few replicates for an interval. {remedy}")
    seconds = f"{float(f'{needed_s:.2g}'):g}"
    return Notice("few-replicates", f"An interval needs about {seconds} s here: use --budget {seconds}.")


def below_resolution(interpreted: bool, single_calls: bool) -> Notice:
    remedy = (
        "Python folds constants, so keep its inputs in variables, or give it more work."
        if interpreted
        else "If the compiler removed the work, return its result or pass it to CB_KEEP() from cyclebench.h."
    )
    batches = "Batches resolve far less than single calls do. " * single_calls
    return Notice("below-resolution", f"It cannot be told from an empty body. {batches}{remedy}")


def uneven(mean_ns: float, median_ns: float) -> Notice:
    return Notice(
        "uneven",
        f"Some calls are much {'slower' if mean_ns > median_ns else 'faster'} than the rest: mean "
        f"{format_ns(mean_ns, 3)}, median {format_ns(median_ns, 3)}. The figure is the mean.",
    )


_FRESH_INPUT = {
    "native": "take the input as a pointer that a void setup_NAME() fills, which any --inputs but `same` restores",
    "statement": "make the input within the statement, or use a function with @cb.case(setup=..., fresh=True)",
    "function": "give each call its own with @cb.case(setup=..., fresh=True)",
    "live": "give each call its own with setup=... and fresh=True",
    "pytest": "give each call its own with benchmark.pedantic(..., setup=...)",
    "command": "undo its effect with --prepare",
    "asv": "make the input in setup(), which runs before each call",
}


def slow_first_call(first_ns: float, form: str) -> Notice:
    return Notice(
        "slow-first-call",
        f"The first call, of {format_ns(first_ns, 2)}, seems to have sorted, used up or cached its input, so the "
        f"figure is for calls that have less to do. If that is not meant, {_FRESH_INPUT[form]}.",
    )


def drifting(is_rising: bool, form: str) -> Notice:
    return Notice(
        "drifting-cost",
        f"The cost drifts {'up' if is_rising else 'down'} from call to call, so the figure depends on how many were "
        f"made. If the calls change their input, {_FRESH_INPUT[form]}.",
    )


CACHED_IMPORT = Notice(
    "cached-import",
    "Only the first import loads a module, so this times a look-up. For the real cost, use "
    "--command \"python -c 'import NAME'\".",
)
CONSTRUCTOR = Notice(
    "constructor",
    "It is a class, so this times making an instance. To time a method, call it from a function.",
)

# A native function's inputs

_VARIED = "So every call gets new or restored content; --inputs same repeats one buffer."
CHANGES_INPUT = Notice("input-dependent", f"It changes its own input. {_VARIED}")
REPEATED_INPUT = Notice(
    "repeated-input",
    "A buffer that --data or a set-up fills has the same content in every call, and the branch predictor can learn "
    "that. If the code branches on it, measure 256 KiB or more in a call.",
)
NO_BUFFERS = unavailable("It takes no buffer of ours, so --inputs changes nothing.")


def input_dependent(repeated_ns: float, varied_ns: float) -> Notice:
    return Notice(
        "input-dependent",
        f"A call takes about {format_ns(repeated_ns, 2)} on one repeated input, and {format_ns(varied_ns, 2)} on new "
        f"ones. {_VARIED}",
    )


def output_dependent(restored_ns: float, left_ns: float) -> Notice:
    return Notice(
        "input-dependent",
        f"A call takes about {format_ns(restored_ns, 2)}, but {format_ns(left_ns, 2)} on what the last one left in "
        f"its buffers. {_VARIED}",
    )


def fails_on_other_input(cause: str) -> Notice:
    return Notice(
        "repeated-input",
        f"It failed when its buffers were renewed ({cause.rstrip('.')}), so every call gets the same ones, as the last "
        "call left them. Make its input valid in a void setup_NAME() function, or use --inputs same.",
    )


def in_caller(reason: str) -> Notice:
    return Notice(
        "single-process",
        f"Measured in the caller, because {reason}. The interval misses the effect of memory layout, sides can "
        "affect each other, and no timeout applies. Name the target as 'file.py:function' to get fresh processes.",
    )


PEDANTIC = Notice(
    "single-process",
    "pedantic() makes only the calls that it names, in the test's own process. The interval misses the effect "
    "of memory layout; benchmark(...) does not.",
)


def fewer_trials(taken: int, wanted: int) -> Notice:
    return Notice(
        "fewer-trials", f"The budget allowed {taken:,} of {wanted:,} calls. Raise --budget for the rest."
    )


def too_few_sizes(needed: int) -> Notice:
    return Notice("nonlinear", f"Two sizes cannot show that the cost is a line; give {needed} or more.")


NONLINEAR = Notice(
    "nonlinear",
    "No fixed cost plus a cost per unit describes these sizes. Read them singly, or try a narrower range.",
)


def few_counted_calls(calls: int) -> Notice:
    return Notice(
        "few-calls",
        f"Memory was counted in at most {calls} of a worker's calls, so an allocation that comes more rarely or later "
        "may be missing. Raise --budget.",
    )


def growing(bytes_per_call: float) -> Notice:
    return Notice(
        "growing-memory",
        f"Each call leaves about {format_number(bytes_per_call, 2)} more bytes held. That is a leak, or a cache that "
        "is still filling; either can make the cost depend on the number of calls.",
    )


RUNS_ELSEWHERE = "its code runs in another process"

# Profiles


def no_profile(reason: str) -> Notice:
    return Notice("no-profile", f"There is no profile: {reason.rstrip('.')}.")


ONE_THREAD = Notice(
    "partial-profile",
    "Only the calling thread is profiled. The work of other threads and processes shows as its wait for them.",
)
WAITS_CUT_SHORT = Notice(
    "partial-profile",
    "The profiler's signal ended some waits early, such as select or epoll_wait. Unless the code waits again after "
    "EINTR, the profile gives them too little time and the other functions too much. The timed figures are not affected.",
)
NO_SOURCE_LINES = Notice(
    "partial-profile", "There are no source lines or inlined functions for native code; install binutils."
)
INTERPRETER_PROFILED = Notice(
    "partial-profile",
    "The simulator sees the interpreter's C functions. For Python's own, use --profile without --simulate.",
)

# Simulated counts

SYSTEM_CALLS = Notice(
    "user-only",
    "It makes system calls. The kernel's work and other processes' are not in the counts; judge it by time.",
)
UNEVEN_COUNTS = Notice("uneven", "Its calls differ in cost, so each figure is the mean of the batches.")


def simulated(caches: str, inexact: Sequence[str]) -> Notice:
    unlike = f" ({' and '.join(inexact)} may differ from this CPU's)" if inexact else ""
    return Notice(
        "simulated",
        "There is no time and there are no cycles; for those, run without --simulate. Misses are those of a "
        f"plain model with no prefetcher: {caches}{unlike}.",
    )


# Comparisons


def shared_unequally(ratio: float) -> Notice:
    return Notice(
        "shared-core",
        "A busy sibling hyperthread slowed one side more than the other. The change is that on an idle core. Over "
        f"all the samples, as in the table, it was {ratio - 1:+.1%}, and the interval spans both.",
    )


NO_RATIO = Notice(
    "below-resolution",
    "A side cannot be told from an empty body, so there is no ratio; the difference is judged.",
)
CONTENDED = Notice(
    "off-cpu",
    "In one file, other work took the CPU or the core, so its cost there is unknown. Measure it again.",
)
NO_SAVED_INTERVAL = Notice(
    "few-replicates", "A file has no interval for it. Measure it again with no --budget."
)


def different_statuses(old: str | None, new: str | None) -> Notice:
    return Notice(
        "different-status",
        f"The exit status went from {old} to {new}, so the sides may not have done the same work.",
    )


def borrowed_definitions(database: str, changed: str) -> Notice:
    return Notice(
        "not-judged",
        f"This revision was compiled with the definitions in the checkout's {database}, though {changed} differs. "
        "Give --build 'COMMAND', with the command that generates that file.",
    )


def several_configurations(database: str) -> Notice:
    return Notice(
        "several-configurations",
        f"The project builds this file with several sets of definitions, and those in {database} were used. "
        "To choose others, put their compile_commands.json beside the source.",
    )


SAME_BUILD = Notice(
    "same-build",
    "Two sides are one build: --cflags join, and the last --cc wins. For a build on each side, name the target once "
    "and give --toolchain twice, as in --toolchain 'gcc -O2' --toolchain 'clang -O3'.",
)


def unlike_inputs(old: str, new: str) -> Notice:
    return Notice(
        "different-inputs",
        f"One file has --inputs {old} and the other {new}. Measure both with the same one.",
    )


def no_metric(label: str) -> Notice:
    return unavailable(
        f"A side has no {label}, for the reason that its benchmark gives. Compare by time instead."
    )


def no_saved_metric(label: str) -> Notice:
    return unavailable(f"A file has no {label} for it. Measure it again.")


def one_after_the_other(cause: str) -> Notice:
    return Notice(
        "separate-processes",
        f"The sides cannot be loaded at once ({cause.rstrip('.')}), so they ran one after the other. "
        "The interval is wider for it.",
    )


def least_change(fraction: float) -> Notice:
    change = (
        format_percent(fraction, signed=True) if fraction < 9 else f"{format_number(1 + fraction, 2)} times"
    )
    return Notice(
        "least-change",
        f"Between these files, only a change of {change} or more could trip the gate. Use compare --git to pair the sides.",
    )


def only_in_file(name: str) -> Notice:
    return Notice("one-side-only", f"It is only in {name}, so it is not compared.")


def different_machines(unlike: str) -> Notice:
    return Notice(
        "different-machines",
        f"The files come from different CPUs or interpreters ({unlike}), which may be all that the verdicts show. "
        "Use compare --git on one machine.",
    )


# Revisions and environments

NO_PROJECT_CODE = Notice(
    "no-project-code", "No file of this project was seen to run, so the sides may be the same code."
)
UNCHECKED_CHILD = Notice(
    "unchecked-child",
    "It starts Python with -I, -E, -S or its own PYTHONPATH, so that child may run the installed code on both sides. "
    "No gate can pass until it inherits the environment.",
)


def only_on_side(side: str, reason: str) -> Notice:
    return Notice("one-side-only", f"It runs only at {side}, so it is not compared: {reason.rstrip('.')}.")


def baseline_failed(side: str) -> Notice:
    return Notice(
        "baseline-failed",
        f"It could not run at {side}, so no gate can pass. If a revision must be built first, give --build 'COMMAND'.",
    )


def not_judged(side: str) -> Notice:
    return Notice(
        "not-judged",
        f"It ran at the baseline, and is still there but did not run at {side}, so no gate can pass.",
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
        f"The working tree's {name} cannot run at {side} ({reason.rstrip('.')}), so each side runs its own version of it.",
    )


def shared_file(name: str) -> Notice:
    return Notice(
        "shared-file",
        f"{name} has changed, and both sides run the working tree's version. To compare code in it, move that out.",
    )


def removed(names: Sequence[str]) -> Notice:
    return Notice(
        "one-side-only", f"The working tree no longer has {_named(names)}, so no change there is measured."
    )


REMOVED = "The working tree's benchmark files no longer hold it."
"""For `unavailable`."""


def only_at_revisions(side: str) -> Notice:
    return Notice(
        "not-judged",
        f"It exists at the baseline and at {side}, so no gate can pass. Check out benchmark files that hold it, "
        "or leave it out with -k.",
    )


def lent_files(names: Sequence[str]) -> Notice:
    return Notice(
        "lent-files",
        f"Both sides see the checkout's ignored files, so a change in them is not measured: {_named(names)}.",
    )


# Counters


def user_only(events: Sequence[str], reason: str) -> Notice:
    return Notice("user-only", f"Only user mode is counted in {', '.join(events)}: {reason}.")


def unlisted_events(events: Sequence[str]) -> Notice:
    return Notice(
        "unlisted-event",
        f"The PMU does not list {', '.join(events)}. A code that the CPU lacks opens and always reads 0; "
        "check it in the CPU's manual.",
    )


def scaled(shares: Mapping[str, float]) -> Notice:
    """For events that counted only for these shares of the time."""
    events = ", ".join(f"{name} ({math.floor(share * 1000) / 10:g}%)" for name, share in shares.items())
    return Notice(
        "scaled",
        f"There are more events than counters, so these are scaled up from part of the time: {events}. "
        "Count fewer at once for exact figures.",
    )


FORKED = Notice("forked", "The process forked inside the block; these are the child's counts since then.")

# The built-in suites

SMALL_PAGES = Notice(
    "small-pages",
    "Some working sets are not known to be in huge pages, so their latency may include TLB misses, and "
    "levels may seem smaller than they are. On Linux, set transparent_hugepage to madvise.",
)
NO_MISSES = unavailable(
    "No misses per load were counted. `cyclebench doctor` says why, and --simulate models them."
)
SPARSE_LADDER = Notice(
    "no-levels",
    "Levels are found only when the sizes start at 16K or less and at most double, as in --size 4K..64M.",
)
NO_LEVELS = Notice("no-levels", "The latency never levels off. Run again when the machine is idle.")
UNKNOWN_CORE = Notice(
    "unknown-core",
    "There are no published latencies for this core. Each should still be near a whole number.",
)
UNLIKE_PUBLISHED = Notice(
    "disagrees", "It is over 3% from the published latency. Run again, and see `cyclebench doctor`."
)


def unlike_declared(doubts: Sequence[str]) -> Notice:
    return Notice(
        "disagrees",
        f"The latencies differ from what the system declares: {'; '.join(doubts)}. Other work, or other virtual "
        "machines, may be using a shared cache; run again when it is idle.",
    )


# Regions

NO_REGIONS = Notice(
    "no-regions",
    'The program finished no region. Mark one with cb.region("name"), or CB_REGION("name") in C.',
)
OUTLIVED = Notice(
    "incomplete",
    "A child outlived the program, and its later entries are missing. Have the program wait for it.",
)
SUSPENDED = Notice(
    "suspended",
    "Events leave out each entry that was suspended inside its `with` block, because the thread did "
    "other work meanwhile. Decorate the `async def` or generator instead, to count its own steps.",
)


def regions_off(variable: str) -> Notice:
    return Notice("no-regions", f"{variable} turns regions off; unset it to record them.")


def entries_missing(reason: str) -> Notice:
    return Notice("incomplete", f"Entries may be missing: {reason}.")


def too_many_names(limit: int) -> Notice:
    return Notice(
        "too-many-names", f"Names after the first {limit:,} are counted together; keep data out of names."
    )


def below_overhead(what: str) -> Notice:
    return Notice(
        "below-overhead",
        f"The mean {what} is below the probe's own, so it reads negative. Put more work in the region.",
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
    "This system cannot pin a process, so the ends ran wherever it put them, and may have moved."
)
CPUS_TAKEN = Notice(
    "off-cpu",
    "Other work kept taking these CPUs, so the tails and perhaps the medians are too high. "
    "Stop it, or choose idle CPUs with --cpus.",
)
FEW_LINK_REPLICATES = few_replicates(None, "Let the run finish, with a --count of 3 or more.")
SHORT_STREAM = Notice(
    "short-stream", "So few messages that the wait for the last one weighs on the stream. Raise --count."
)
FEW_ROUND_TRIPS = unavailable(
    "Too few round trips fit in a replicate for the missing percentiles. The maximum bounds them."
)
COARSE_TIMER = Notice(
    "below-resolution",
    "The timer's step is too coarse for single round trips. The one-way figure, from batches, holds.",
)
COARSE_CPU_CLOCK = unavailable(
    "The clock is too coarse to give the injection cost. The cost per message bounds it."
)

# pytest

XDIST = Notice(
    "xdist",
    "Measured under pytest-xdist, while other tests used the same cores and caches. These costs are not valid as "
    "a baseline or against another run; only a paired comparison holds. Run with -n 0.",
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
