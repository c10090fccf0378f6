/* The beginning and the end of an entry in a C program, and what the first one sets up. */
#ifndef CYCLEBENCH_REGIONS_ENTRY_H
#define CYCLEBENCH_REGIONS_ENTRY_H

#include "cpu_time.h"
#include "figures.h"

/* An entry's events. They are apart from the entry, so that the entry itself can stay in registers. */
typedef struct {
    uint64_t epoch;
    uint32_t were_read; /* A bit for each event. */
    cb_registry *registry;
    cb_thread *thread;
    cb_event_reading readings[CB_MAX_REGION_EVENTS];
} cb_entry_counts;

typedef struct {
    uint64_t epoch, start_ticks;
    const char *name;
    int name_is_constant;
    cb_entry_counts *counts;
} cb_region_entry;

/* What one thread remembers at one place in the source. */
typedef struct {
    uint64_t epoch;
    const char *name;
    cb_tally *tally;
} cb_site;

/* Runs at exit, and also when the library that holds it is unloaded, after which none of its code may be called. */
CB_COLD void cb_regions_unhook(void) {
    cb_registry *registry = CB_LOAD(CB_PROCESS.registry);
    int yields = 0;
    if (!registry) return;
    /* This thread may hold the lock itself, if it called exit() from a signal handler. */
    for (; CB_LOAD(CB_PROCESS.lock); cb_os_yield())
        if (++yields == CB_PATIENCE_YIELDS) return;
    if (registry->summary) cb_print_summary(registry);
    registry->summary = 0;
    cb_lock(&CB_PROCESS.lock);
    if (CB_THREADED && registry->hooked) cb_os_key_delete(registry->key);
    CB_STORE(registry->hooked, 0);
    cb_next_epoch();
    cb_unlock(&CB_PROCESS.lock);
}

/* With the lock held. */
CB_COLD int cb_regions_hook(cb_registry *registry) {
    if (registry->hooked) return 1;
    if (CB_THREADED && cb_os_key_create(&registry->key, cb_thread_ended)) return 0;
    cb_os_atfork(NULL, NULL, cb_regions_forked);
    cb_os_atexit(cb_regions_unhook);
    CB_STORE(registry->hooked, 1);
    return 1;
}

CB_COLD cb_thread *cb_thread_join(cb_registry *registry) {
    cb_thread *thread = NULL;
    if (!CB_LOAD(registry->hooked) && registry->pid != cb_os_getpid()) cb_regions_forked();
    cb_lock(&CB_PROCESS.lock);
    if (cb_regions_hook(registry)) thread = cb_thread_take(registry);
    cb_unlock(&CB_PROCESS.lock);
    if (thread && CB_THREADED) cb_os_key_set(registry->key, thread);
    if (thread) cb_thread_open_events(registry, thread);
    return thread;
}

/* NULL if the calling thread has none yet. */
CB_LOCAL cb_thread *cb_this_thread(cb_registry *registry) {
    if (!CB_LOAD(registry->hooked)) return NULL;
    if (CB_THREADED) return (cb_thread *)cb_os_key_get(registry->key);
    return registry->threads && registry->threads->taken ? registry->threads : NULL;
}

/* Never inlined, so that the calibration runs the very same instructions. */
CB_CALLED void cb_events_start(cb_entry_counts *counts, cb_registry *registry, uint64_t epoch) {
    int i, saved_errno = *cb_os_errno();
    cb_thread *thread = cb_this_thread(registry);
    if (!thread) thread = cb_thread_join(registry);
    counts->epoch = epoch;
    counts->registry = registry;
    counts->thread = thread;
    counts->were_read = 0;
    __builtin_memset(counts->readings, 0, sizeof counts->readings); /* Fresh stack must fault now, not later. */
    for (i = 0; thread && i < registry->event_count; i++)
        counts->were_read |= (uint32_t)cb_event_read(&thread->events[i], &counts->readings[i]) << i;
    *cb_os_errno() = saved_errno;
}

/* Turns the readings into differences. */
CB_CALLED void cb_events_stop(cb_entry_counts *counts) {
    int i, saved_errno = *cb_os_errno();
    /* A coroutine may have moved to another thread, or the process may have forked. */
    if (cb_this_thread(counts->registry) != counts->thread || counts->epoch < counts->registry->forked_epoch) {
        counts->thread = NULL;
        counts->were_read = 0;
    }
    for (i = 0; counts->were_read >> i; i++) {
        cb_event_reading now, *reading = &counts->readings[i];
        if (!cb_event_read(&counts->thread->events[i], &now)) {
            counts->were_read &= ~(1u << i);
            continue;
        }
        reading->count = now.count - reading->count;
        reading->enabled_ns = now.enabled_ns - reading->enabled_ns;
        reading->running_ns = now.running_ns - reading->running_ns;
    }
    *cb_os_errno() = saved_errno;
}

CB_INLINE uint64_t cb_read_start(void) {
    uint64_t ticks = cb_ticks();
    __asm__ __volatile__("" : : : "memory");
    return ticks;
}

CB_INLINE uint64_t cb_read_end(void) {
    __asm__ __volatile__("" : : : "memory");
    return cb_ticks();
}

enum { CB_CALIBRATION_ROUNDS = 15, CB_CALIBRATION_ENTRIES = 32 };

CB_COLD double cb_median(double *values, int count) {
    int i, j;
    for (i = 1; i < count; i++) {
        double value = values[i];
        for (j = i; j && values[j - 1] > value; j--) values[j] = values[j - 1];
        values[j] = value;
    }
    return count ? values[count / 2] : 0;
}

/* Runs empty entries, and returns their ticks. Means see through a coarse timer, and their median drops the
 * rounds that were cold or interrupted. */
CB_CALLED double cb_calibrate_overhead(cb_registry *registry) {
    double ticks[CB_CALIBRATION_ROUNDS], counts[CB_MAX_REGION_EVENTS][CB_CALIBRATION_ROUNDS];
    int round, turn, i, rounds_counted[CB_MAX_REGION_EVENTS] = {0};
    cb_entry_counts entry;
    for (round = 0; round < CB_CALIBRATION_ROUNDS; round++) {
        uint64_t start_ticks, total_ticks = 0, totals[CB_MAX_REGION_EVENTS] = {0};
        uint32_t whole = ~0u;
        for (turn = 0; turn < CB_CALIBRATION_ENTRIES; turn++) {
            if (registry->event_count) {
                cb_events_start(&entry, registry, 0);
                start_ticks = cb_read_start();
                total_ticks += cb_read_end() - start_ticks;
                cb_events_stop(&entry);
            } else {
                start_ticks = cb_read_start();
                total_ticks += cb_read_end() - start_ticks;
            }
            for (i = 0; i < registry->event_count; i++) {
                totals[i] += entry.readings[i].count;
                if (!(entry.were_read >> i & 1) || entry.readings[i].running_ns != entry.readings[i].enabled_ns)
                    whole &= ~(1u << i);
            }
        }
        ticks[round] = (double)total_ticks / (int)CB_CALIBRATION_ENTRIES;
        for (i = 0; i < registry->event_count; i++)
            if (whole >> i & 1) counts[i][rounds_counted[i]++] = (double)totals[i] / (int)CB_CALIBRATION_ENTRIES;
    }
    for (i = 0; i < registry->event_count; i++)
        registry->events[i].overhead = cb_given_overhead(registry->events[i].text, cb_median(counts[i], rounds_counted[i]));
    return cb_median(ticks, CB_CALIBRATION_ROUNDS);
}

/* The OS clock, and the timer in the middle of the tightest of some brackets around it. */
CB_COLD void cb_read_both_clocks(uint64_t *ticks, double *ns) {
    uint64_t tightest = ~(uint64_t)0;
    int i;
    for (i = 0; i < 16; i++) {
        uint64_t before = cb_ticks_fenced(), width;
        double now_ns = cb_clock_ns(CB_CLOCK_MONOTONIC_RAW);
        if ((width = cb_ticks_fenced() - before) > tightest) continue;
        tightest = width;
        *ticks = before + width / 2;
        *ns = now_ns;
    }
}

/* Half a millisecond gives the rate to about one part in ten thousand. 0 if the timer cannot be trusted. */
CB_COLD double cb_calibrate_ns_per_tick(void) {
#ifdef CB_TIMER_IS_OS_CLOCK
    return 1;
#else
    int attempt, patience;
    for (attempt = 0; attempt < 4; attempt++) {
        uint64_t first_ticks = 0, last_ticks = 0;
        double first_ns = 0, last_ns = 0, ns_per_tick;
        cb_read_both_clocks(&first_ticks, &first_ns);
        for (patience = 1 << 14; patience && (last_ns < first_ns + 5e5); patience--)
            cb_read_both_clocks(&last_ticks, &last_ns);
        ns_per_tick = last_ticks > first_ticks ? (last_ns - first_ns) / (double)(last_ticks - first_ticks) : 0;
        if (patience && ns_per_tick > 0.05 && ns_per_tick < 1001) return ns_per_tick;
    }
    return 0;
#endif
}

CB_COLD int cb_switch_is(const char *word) {
    const char *given = cb_os_getenv("CYCLEBENCH_REGIONS");
    for (; given && *given && (*given | 0x20) == *word; given++) word++;
    return given && !*given && !*word;
}

enum { CB_SWITCHED_OFF = 1, CB_OFF_FOR_GOOD = 2 };

/* With the lock held. NULL if regions cannot run, or must not. */
CB_COLD cb_registry *cb_registry_new(const char *events) {
    cb_registry *registry;
    cb_thread *thread;
    if (cb_switch_is("off") || cb_switch_is("0") || cb_switch_is("false") || cb_switch_is("no")) return NULL;
    CB_PROCESS.ns_per_tick = cb_calibrate_ns_per_tick();
    registry = CB_PROCESS.ns_per_tick > 0 ? (cb_registry *)cb_node_new(sizeof *registry, "", 0) : NULL;
    if (!registry || (thread = cb_thread_take(registry)) == NULL || !cb_regions_hook(registry)) {
        cb_os_dprintf(2, "cyclebench: regions are off: %s\n",
                      CB_PROCESS.ns_per_tick > 0 ? "out of memory or thread keys"
                                                 : "the timer has no steady rate; compile with -DCB_FORCE_OS_CLOCK");
        return NULL;
    }
    registry->pid = cb_os_getpid();
    registry->summary = cb_switch_is("summary");
    registry->event_count = cb_events_parse(registry->events, 0, cb_os_getenv("CYCLEBENCH_REGION_EVENTS"));
    registry->event_count = cb_events_parse(registry->events, registry->event_count, events);
    if (CB_THREADED) cb_os_key_set(registry->key, thread);
    cb_thread_open_events(registry, thread);
    CB_PROCESS.overhead_ns = cb_given_overhead("ns", cb_calibrate_overhead(registry) * CB_PROCESS.ns_per_tick);
    cb_store_grow(&CB_PROCESS.store, 0); /* Its page faults belong to no region. */
    return registry;
}

/* Starts regions unless they have started, and returns whether it did. */
CB_COLD int cb_regions_start(const char *events) {
    int started = 0, saved_errno = *cb_os_errno();
    if (CB_LOAD(CB_PROCESS.registry)) return 0;
    /* Already now, because a child forked during the calibration would inherit a lock that nobody opens. */
    cb_os_atfork(NULL, NULL, cb_regions_forked);
    cb_lock(&CB_PROCESS.lock);
    if (!CB_PROCESS.registry && !(CB_PROCESS.off & CB_OFF_FOR_GOOD)) {
        CB_STORE(CB_PROCESS.registry, cb_registry_new(events));
        if ((started = CB_PROCESS.registry != NULL) == 0) CB_PROCESS.off |= CB_OFF_FOR_GOOD;
        cb_next_epoch();
    }
    cb_unlock(&CB_PROCESS.lock);
    *cb_os_errno() = saved_errno;
    return started;
}

CB_CALLED uint64_t cb_started_epoch(void) {
    uint64_t epoch;
    while (!((epoch = CB_LOAD(CB_PROCESS.epoch)) % CB_EPOCH_STEP)) cb_regions_start(NULL);
    return epoch;
}

CB_INLINE cb_region_entry cb_region_begin(cb_entry_counts *counts, const char *name, int name_is_constant) {
    cb_region_entry entry;
    entry.epoch = CB_LOAD(CB_PROCESS.epoch);
    entry.start_ticks = 0;
    entry.name = name;
    entry.name_is_constant = name_is_constant;
    entry.counts = counts;
    if (!CB_LIKELY(entry.epoch & CB_PLAIN)) {
        if (!(entry.epoch % CB_EPOCH_STEP)) entry.epoch = cb_started_epoch();
        if (entry.epoch & CB_OFF) return entry;
        if (entry.epoch & CB_COUNTING) cb_events_start(counts, CB_PROCESS.registry, entry.epoch);
    }
    entry.start_ticks = cb_read_start();
    return entry;
}

CB_LOCAL void cb_add_reading(cb_event_tally *sums, const cb_entry_counts *counts, int i) {
    const cb_event_reading *reading = &counts->readings[i];
    const cb_region_event *event = &counts->registry->events[i];
    if (counts->were_read >> i & 1)
        cb_event_add(sums, reading->count, reading->enabled_ns, reading->running_ns, event->overhead);
    else if (counts->thread || event->unavailable)
        sums->unread++;
    else
        sums->suspended++;
}

CB_COLD void cb_add_to_window(cb_registry *registry, cb_name *name, const cb_entry_counts *counts, double net_ns) {
    cb_name_window full, *window = name->window;
    int i, is_full;
    cb_lock(&CB_PROCESS.lock);
    window->total_ns += net_ns;
    for (i = 0; i < registry->event_count; i++) cb_add_reading(&window->events[i], counts, i);
    if ((is_full = ++window->entries >= window->every) != 0) {
        full = *window;
        cb_window_clear(window);
    }
    cb_unlock(&CB_PROCESS.lock);
    if (is_full) cb_print_window(registry, name, &full);
}

/* `site` is NULL if the name may change. */
CB_CALLED void cb_region_end_slowly(cb_site *site, uint64_t began_epoch, const char *name, const cb_entry_counts *counts,
                                    double net_ns) {
    cb_registry *registry = CB_PROCESS.registry;
    int i, saved_errno = *cb_os_errno();
    cb_thread *thread = cb_this_thread(registry);
    uint64_t epoch;
    cb_cell *cell = NULL;
    if (!thread) thread = cb_thread_join(registry);
    epoch = CB_LOAD(CB_PROCESS.epoch); /* Before the tally: a reset voids that first, and then moves the epoch. */
    /* An entry that was open at a fork is the parent's to count. */
    if (thread && began_epoch >= registry->forked_epoch)
        cell = cb_cell_ready(registry, thread, name ? name : "(null)");
    if (cell) {
        cb_tally_add(&CB_PROCESS.store, cell->tally, net_ns);
        /* The events of an outer region would count the clock's system call. */
        if (!registry->event_count && cb_is_long_entry(net_ns)) cb_add_long_entry(&CB_PROCESS.store, cell->tally, net_ns);
        for (i = 0; i < registry->event_count; i++) {
            const cb_region_event *event = &registry->events[i];
            cb_event_tally *sums =
                cb_tally_event(&CB_PROCESS.store, cell->tally, event->text, event->text_bytes, (unsigned)event->scope);
            if (sums) cb_add_reading(sums, counts, i);
        }
        if (CB_LOAD(cell->name->window)) {
            cb_add_to_window(registry, cell->name, counts, net_ns);
        } else if (site && epoch & CB_PLAIN) {
            site->epoch = epoch;
            site->name = name;
            site->tally = cell->tally;
        }
    }
    *cb_os_errno() = saved_errno;
}

/* Signed, because a thread may move to a CPU whose timer is slightly behind. */
CB_INLINE double cb_net_ns(uint64_t ticks) {
    return (double)(int64_t)ticks * CB_PROCESS.ns_per_tick - CB_PROCESS.overhead_ns;
}

CB_INLINE void cb_region_end(const cb_region_entry *entry, cb_site *site) {
    uint64_t ticks, epoch = entry->epoch;
    if (!CB_LIKELY(!(epoch & CB_OFF))) return;
    ticks = cb_read_end() - entry->start_ticks;
    /* A site holds only epochs that are plain. */
    if (CB_LIKELY(site->epoch == epoch) && CB_LIKELY(site->name == entry->name) &&
        CB_LIKELY(CB_LOAD(CB_PROCESS.epoch) == epoch)) {
        double net_ns = cb_net_ns(ticks);
        /* A site with an epoch has a tally. GCC would otherwise warn of stores through the null of a new site. */
        if (!site->tally) __builtin_unreachable();
        cb_tally_add(&CB_PROCESS.store, site->tally, net_ns);
        if (cb_is_long_entry(net_ns)) cb_add_long_entry(&CB_PROCESS.store, site->tally, net_ns);
        return;
    }
    if (epoch & CB_COUNTING) cb_events_stop(entry->counts);
    cb_region_end_slowly(entry->name_is_constant ? site : NULL, epoch, entry->name, entry->counts, cb_net_ns(ticks));
}

#endif
