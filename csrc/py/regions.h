/* What the bindings of regions share.
 *
 * All threads add to one tally for each name. The GIL guards it, or the region's critical section where there is
 * no GIL, so nothing that can run Python code may happen while a tally is half updated.
 */
#ifndef CB_PY_REGIONS_H
#define CB_PY_REGIONS_H

#include "py/module.h"

#include "regions/ledger.h"
#include "regions/probe.h"
#include "timers/clock.h"

#ifndef Py_BEGIN_CRITICAL_SECTION
#define Py_BEGIN_CRITICAL_SECTION(object) {
#define Py_END_CRITICAL_SECTION() }
#endif

/* The entries since the last periodic report. */
typedef struct {
    uint64_t every, entries;
    double total_ns;
    const cb_probe *probe; /* Whose events `events` holds. */
    cb_event_tally events[CB_MAX_REGION_EVENTS];
} cb_window;

/* What is known of one name. */
typedef struct {
    PyObject_HEAD
    cb_tally *tally;
    unsigned generation; /* The tally is this process's own only if this is current. */
    bool removed;
    bool hidden;           /* For calibration: it has only a window, and runs even when regions are off. */
    const cb_probe *probe; /* NULL for the default one. */
    cb_window *window;
    PyObject *name;
    PyObject *events; /* As last given to region(), or NULL. */
} cb_region;

typedef struct {
    unsigned generation; /* Grows in the child of each fork. */
    bool enabled;
    double ns_per_tick;
    const cb_probe *probe;
    PyObject *hooks; /* The module cyclebench.regions.hooks. */
} cb_region_settings;

extern cb_region_settings cb_regions;

/* An entry that has begun. */
typedef struct {
    const cb_probe *probe; /* NULL if regions were off. */
    cb_counts *counts;
    unsigned generation;
    uint64_t start_ticks;
} cb_entry;

/* Sets an entry up, with no reading taken. False if regions are off. */
static inline bool cb_entry_open(cb_entry *entry, cb_region *region) {
    entry->counts = NULL;
    entry->probe = NULL;
    if (!CB_LIKELY(CB_LOAD(cb_regions.enabled)) && !region->hidden) return false;
    const cb_probe *own = CB_LOAD(region->probe);
    entry->probe = own ? own : CB_LOAD(cb_regions.probe);
    entry->generation = cb_regions.generation;
    /* Not calloc, which may leave a fresh page to fault while the counters run. */
    if (!CB_LIKELY(!entry->probe->counted) && (entry->counts = PyMem_Malloc(sizeof *entry->counts)))
        memset(entry->counts, 0, sizeof *entry->counts);
    return true;
}

/* The timer is read inside the events, so that their system calls are not part of the time. */
static inline void cb_entry_start(cb_entry *entry) {
    if (!CB_LIKELY(!entry->counts)) cb_probe_start(entry->probe, entry->counts);
    entry->start_ticks = cb_now();
}

/* Signed, because a thread may move to a CPU whose timer is slightly behind. */
static inline double cb_entry_elapsed_ns(const cb_entry *entry, uint64_t end_ticks) {
    return (double)(int64_t)(end_ticks - entry->start_ticks) * cb_regions.ns_per_tick;
}

static inline void cb_region_add(cb_region *region, double elapsed_ns, double overhead_ns) {
    cb_tally_add(&cb_ledger, region->tally, elapsed_ns - overhead_ns);
    region->tally->overhead_ns += overhead_ns;
}

int cb_entry_close_slowly(cb_entry *entry, cb_region *region, double elapsed_ns, double overhead_ns);
int cb_track_overhead(cb_form form);

/* The interpreter's speed drifts with the clock and with a busy sibling, and the overhead with it. That matters
 * only in a region that is entered often, so the overhead is measured again once in this many entries. */
enum { CB_ENTRIES_PER_TRACKING = 8192 };

/* Counts a stopped entry and frees what it holds. An exception that is set stays so. Returns -1 only for one that
 * came from outside meanwhile, as from a signal handler. */
static inline int cb_entry_close(cb_entry *entry, cb_region *region, cb_form form, double elapsed_ns,
                                 double overhead_ns) {
    bool plain, due = false;
    Py_BEGIN_CRITICAL_SECTION(region);
    plain = region->generation == cb_regions.generation && entry->generation == cb_regions.generation &&
            !region->window && !entry->probe->event_count;
    if (CB_LIKELY(plain)) {
        cb_region_add(region, elapsed_ns, overhead_ns);
        if (form != CB_FORM_YIELD && form != CB_FORM_AWAIT && cb_is_long_entry(elapsed_ns))
            cb_ledger_add_long_entry(region->tally, elapsed_ns - overhead_ns);
        due = region->tally->sequence % (2 * CB_ENTRIES_PER_TRACKING) == 0;
    }
    Py_END_CRITICAL_SECTION();
    if (!CB_LIKELY(plain)) return cb_entry_close_slowly(entry, region, elapsed_ns, overhead_ns);
    return CB_LIKELY(!due) ? 0 : cb_track_overhead(form);
}

/* region_table.c */
extern PyTypeObject cb_region_type;
/* Each returns a new reference, or NULL with an exception set. */
PyObject *cb_attribute(PyObject *object, const char *name);
PyObject *cb_call_hook(const char *name, const char *tuple_format, ...);
cb_region *cb_region_new(PyObject *name);
cb_region *cb_region_named(PyObject *name); /* A new reference, or NULL with an exception set. */
int cb_region_report_every(cb_region *region, uint64_t entries);
PyObject *cb_window_to_object(const cb_window *window);
void cb_window_restart(cb_window *window);
int cb_add_region_table(PyObject *module);

/* region_block.c */
extern PyTypeObject cb_block_type;
PyObject *cb_block_new(cb_region *region); /* Takes the reference. */
cb_region *cb_block_region(PyObject *block);
int cb_add_region_block(PyObject *module);

/* region_function.c and region_span.c */
extern PyTypeObject cb_function_type, cb_span_type;

#endif
