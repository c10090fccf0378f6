/* The reference chain and the canary, timed beside every sample. */
#ifndef CB_PROBE_H
#define CB_PROBE_H

#include <stdint.h>

/* Both blocks are timed less a short run of themselves, which cancels the fences and the pipeline's fill. */
enum { CB_SHORT_TURNS = 2 };

/* Ticks per instruction; 0 on an architecture with no chains. */
typedef struct {
    double multiply, canary;
} cb_probe;

/* The canary reads at least a loop's weight times one turn of that loop. A weight of 0 skips the loop. */
typedef struct {
    double branch, jump;
} cb_loop_weights;

typedef struct {
    unsigned long turns; /* of the multiply chain; 0 turns the probes off */
    cb_loop_weights weights;
    double short_multiply_ticks, short_canary_ticks, short_add_ticks;
} cb_prober;

void cb_prober_start(cb_prober *prober, unsigned long turns, cb_loop_weights weights);

/* The canary runs next to the sample, so it comes last before one and first after one. */
cb_probe cb_probe_before(cb_prober *prober);
cb_probe cb_probe_after(cb_prober *prober);

/* Ticks for one cycle of an add chain. Its ratio to the multiply tells one kind of core from another. */
double cb_probe_cycle(cb_prober *prober);

/* Ticks for one cycle of an add chain, for one multiply of a chain, and for one turn of each loop. */
typedef struct {
    double cycle, multiply, branch, jump;
} cb_chain_ticks;

cb_chain_ticks cb_time_chains(unsigned long turns);

#endif
