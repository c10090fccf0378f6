/* The sampling loop: times batches in this side's turns, and records what surrounded each. */
#ifndef CB_SAMPLER_H
#define CB_SAMPLER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "counters/group.h"
#include "sampling/probe.h"

/* What a launch cost, for a body that runs in another process. `Launched` in targets/bodies has the same order. */
typedef struct {
    double ticks, first_thread_ns, waited_ns, cpu_ns, system_ns, peak_bytes;
} cb_launch;

/* A loop that can be timed. The hooks return 0, or -1 to stop the run. */
typedef struct cb_lane cb_lane;
struct cb_lane {
    void (*native)(uint64_t loops); /* a native body; when null, `run` is used */
    uint64_t stretch; /* the most loops that may follow one `prepare`. A longer batch is timed in several stretches */
    int (*prepare)(cb_lane *, uint64_t loops); /* untimed; may be null, as may `finish` */
    int (*run)(cb_lane *);
    int64_t (*finish)(cb_lane *); /* untimed; gives the ticks of a body that timed itself, or else -1 */
    void *context;
    const cb_launch *launch; /* if `finish` has set it */
};

static inline uint64_t cb_next_stretch(const cb_lane *lane, uint64_t loops) {
    return loops < lane->stretch ? loops : lane->stretch;
}

/* The target, the same loop with no target, and an empty target. The last two are the controls. */
enum { CB_BODY, CB_OVERHEAD, CB_EMPTY, CB_LANES };

/* One sample. COLUMNS in analysis/raw_samples.py has the same order. The counts are the body's and then
 * the control's, and are -1 when the counters did not run throughout. */
typedef struct {
    double ticks[CB_LANES];
    double cpu_ns[CB_OVERHEAD + 1]; /* -1 when several samples share their probes */
    double slept, waited_ns, outside_ticks;
    double spin_ticks, interrupted_ticks;
    cb_probe before, after;
    double cycle_ticks;
    double warming_batches, warming_ticks, warming_cpu_ticks; /* the calls since the last sample that are in none */
    double process_ns[CB_OVERHEAD + 1], system_ns[CB_OVERHEAD + 1], peak_bytes; /* with `reads_usage` */
    double counts[];
} cb_sample;

/* A profiler, which may interrupt its side only in that side's turns. */
typedef struct {
    void (*begin_turn)(void), (*end_turn)(void);
    volatile int in_body;
} cb_observer;

typedef struct {
    cb_lane lanes[CB_LANES];
    size_t lane_count, counted_control;
    uint64_t loops;        /* in a batch */
    uint64_t rewarm_loops; /* before a turn, if another side has had the CPU */
    uint64_t warm_up_ticks, limit_ticks;
    uint64_t spin_ticks, microsecond_ticks; /* for `watch_interrupts`, after each sample */

    /* Whose turn it is, in whole rounds. The first round is each side's warm-up. */
    const uint8_t *schedule;
    size_t length, round_length;
    uint8_t side;
    int wait_on;        /* a pipe on which this side is given its turn */
    const int *hand_to; /* the other end of each side's */

    size_t samples_per_turn, max_samples;
    unsigned long probe_turns;
    cb_loop_weights weights;
    size_t stack_offset;
    int reads_usage;
    size_t stir_turns;                /* how often to call `stir`; 0 for never */
    void (*stir)(void *, uint64_t);   /* moves the body's temporary objects, given `heap` and a random number */
    void *heap;
    cb_group *counters;       /* may be null */
    cb_observer *observer;    /* may be null */
    volatile int64_t *status; /* the running side and a heartbeat, which the parent process watches */
    int (*interrupted)(void);
} cb_sampling;

size_t cb_sample_bytes(const cb_sampling *plan);

/* Fills `samples`, which has room for `max_samples`. Returns their number, or -1 if a hook or a pipe failed. */
ptrdiff_t cb_take_samples(cb_sampling *plan, void *samples);

/* Spins until canary / multiply is at most `clean_ratio`, or for `patience_ticks`. Says whether it was. */
bool cb_await_free_core(unsigned long probe_turns, cb_loop_weights weights, double clean_ratio, uint64_t patience_ticks);

#endif
