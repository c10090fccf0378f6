/* Finds how much of a long entry was surely spent on the CPU, so that work can be told from a wait.
 *
 * The thread's CPU clock costs a system call, so only the end of a long entry reads it. At worst, all the time that
 * the thread has spent off its CPU since a reading before the entry began was spent within the entry.
 */
#ifndef CYCLEBENCH_REGIONS_CPU_TIME_H
#define CYCLEBENCH_REGIONS_CPU_TIME_H

#include "tally.h"

/* The system call takes about 1 us in a guest, and an enclosing region pays for it: at most 0.5% of the entry. */
enum { CB_LONG_ENTRY_NS = 200000, CB_KEPT_READINGS = 16 };

typedef struct {
    double wall_ns, cpu_ns;
} cb_cpu_reading;

/* 0 if the clock cannot be read. */
CB_LOCAL double cb_clock_ns(int clock) {
    long now[4] = {0, 0, 0, 0}; /* struct timespec */
    cb_os_clock(clock, now);
    return (double)now[0] * 1e9 + (double)now[1];
}

/* For an entry that ran in one stretch, and has just ended. The sum is kept as that of an event with no name. */
CB_COLD void cb_add_long_entry(cb_store *store, cb_tally *tally, double ns) {
    /* The newest is first. Those that inner regions took are too late for an outer one. */
    static __thread cb_cpu_reading earlier[CB_KEPT_READINGS];
    cb_cpu_reading now;
    int i = 0, saved_errno = *cb_os_errno();
    now.cpu_ns = cb_clock_ns(CB_CLOCK_THREAD_CPU);
    now.wall_ns = cb_clock_ns(CB_CLOCK_MONOTONIC_RAW);
    while (i < CB_KEPT_READINGS && earlier[i].wall_ns > now.wall_ns - ns) i++;
    if (i < CB_KEPT_READINGS && earlier[i].wall_ns > 0) {
        double off_cpu_ns = (now.wall_ns - earlier[i].wall_ns) - (now.cpu_ns - earlier[i].cpu_ns);
        cb_event_tally *sums = off_cpu_ns < ns ? cb_tally_event(store, tally, "", 0, 0) : NULL;
        if (sums) cb_event_add(sums, (uint64_t)(off_cpu_ns > 0 ? ns - off_cpu_ns : ns), 0, 0, 0);
    }
    __builtin_memmove(earlier + 1, earlier, sizeof earlier - sizeof *earlier);
    earlier[0] = now;
    *cb_os_errno() = saved_errno;
}

CB_INLINE int cb_is_long_entry(double ns) { return !CB_LIKELY(ns < (int)CB_LONG_ENTRY_NS); }

#endif
