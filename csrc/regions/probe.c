/* Each thread opens its own groups for a probe at its first entry, and closes them when it ends. */
#include "regions/probe.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

/* Opening is slow, so a thread that failed waits this many entries before it tries again. */
enum { RETRY_AFTER_ENTRIES = 1024 };

typedef struct thread_groups {
    const cb_probe *probe;
    uint64_t thread;
    int count, entries_until_retry;
    cb_group *groups[CB_MAX_REGION_EVENTS];
    struct thread_groups *next;
} thread_groups;

static pthread_key_t key;
static bool have_key;

static void close_groups(thread_groups *open) {
    while (open->count) cb_group_close(open->groups[--open->count]);
}

static void end_thread(void *first) {
    for (thread_groups *open = first, *next; open; open = next) {
        next = open->next;
        close_groups(open);
        free(open);
    }
}

static void make_key(void) { have_key = pthread_key_create(&key, end_thread) == 0; }

static thread_groups *find_groups(const cb_probe *probe) {
    thread_groups *open = pthread_getspecific(key);
    while (open && open->probe != probe) open = open->next;
    return open;
}

static bool is_short_of_files(void) {
    int next = open("/", O_RDONLY | O_CLOEXEC);
    if (next < 0) return false; /* Opening the counters will tell. */
    close(next);
    return cb_file_is_reserved(next);
}

static bool open_groups(thread_groups *open) {
    const cb_event_spec *specs = open->probe->specs;
    for (int i = 0; i < open->probe->group_count; specs += open->probe->group_sizes[i++]) {
        cb_reading warm_up; /* The first read faults its pages in. */
        if (is_short_of_files() || cb_group_open(specs, open->probe->group_sizes[i], &open->groups[i])) return false;
        open->count++;
        if (cb_group_read(open->groups[i], &warm_up)) return false;
    }
    return true;
}

/* This thread's open groups, or NULL. */
static thread_groups *ready_groups(const cb_probe *probe, uint64_t thread) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_key);
    if (!have_key) return NULL;
    thread_groups *open = find_groups(probe);
    if (!open) {
        if (!(open = malloc(sizeof *open))) return NULL;
        *open = (thread_groups){.probe = probe, .next = pthread_getspecific(key)};
        if (pthread_setspecific(key, open)) {
            free(open);
            return NULL;
        }
    }
    if (open->thread != thread) { /* New, or inherited through a fork. */
        close_groups(open);
        open->thread = thread;
        open->entries_until_retry = 0;
    }
    if (!open->count && --open->entries_until_retry < 0 && !open_groups(open)) {
        close_groups(open);
        open->entries_until_retry = RETRY_AFTER_ENTRIES;
    }
    return open->count ? open : NULL;
}

/* Adds the running totals times `sign`, which is 1 or -1 modulo 2^64. */
static void add_readings(const thread_groups *open, cb_counts *counts, uint64_t sign) {
    for (int group = 0, event = 0; group < open->count; group++) {
        cb_reading reading;
        if (cb_group_read(open->groups[group], &reading)) {
            counts->state = CB_COUNTS_UNREAD;
            return;
        }
        for (int member = 0; member < open->probe->group_sizes[group]; member++, event++) {
            counts->events[event].count += sign * reading.values[member];
            counts->events[event].enabled_ns += sign * reading.enabled_ns;
            counts->events[event].running_ns += sign * reading.running_ns;
        }
    }
}

void cb_probe_start(const cb_probe *probe, cb_counts *counts) {
    uint64_t thread = cb_thread_serial();
    thread_groups *open = ready_groups(probe, thread);
    if (!open || cb_groups_hold(open->groups, open->count)) {
        counts->state = CB_COUNTS_UNREAD;
        return;
    }
    counts->thread = thread;
    add_readings(open, counts, UINT64_MAX);
}

void cb_probe_stop(const cb_probe *probe, cb_counts *counts, cb_form form) {
    if (!counts->thread) return;
    thread_groups *open = counts->thread == cb_thread_serial() ? find_groups(probe) : NULL;
    if (open) {
        add_readings(open, counts, 1);
        cb_groups_release(open->groups, open->count, false);
        for (int i = 0; i < probe->counted; i++) counts->events[i].overhead += probe->events[i].overhead[form];
    } else {
        counts->state = CB_COUNTS_SUSPENDED;
    }
    counts->thread = 0;
}

void cb_probe_commit(const cb_probe *probe, const cb_counts *counts, cb_store *store, cb_tally *tally) {
    for (int i = 0; i < probe->event_count; i++) {
        const cb_probe_event *event = &probe->events[i];
        cb_event_tally *sums = cb_tally_event(store, tally, event->text, event->text_bytes, event->scope);
        if (!sums) continue;
        if (i >= probe->counted || !counts || counts->state == CB_COUNTS_UNREAD)
            sums->unread++;
        else if (counts->state == CB_COUNTS_SUSPENDED)
            sums->suspended++;
        else
            cb_event_add(sums, counts->events[i].count, counts->events[i].enabled_ns,
                         counts->events[i].running_ns, counts->events[i].overhead);
    }
}
