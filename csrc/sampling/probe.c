#include "sampling/probe.h"

#include "timers/clock.h"

#ifdef CB_HAVE_CHAINS

/* A canary instruction takes about a sixteenth of a multiply's time. */
enum { CANARY_TURNS_PER_TURN = 8, START_TRIES = 16 };
enum { BRANCHES_PER_TURN = 48, JUMPS_PER_TURN = 12 };

/* A sibling that is stalled on memory hardly slows the canary, yet it keeps half of the core's queues, which
 * costs an interpreter 45% on Zen 3. It also keeps every other fetch, and that halves the speed of this loop. */
static inline void branch_loop(unsigned long turns) {
#ifdef __x86_64__
    __asm__ __volatile__(".p2align 6\n1:\n\tdec %0\n\tjnz 1b" : "+r"(turns) : : "cc");
#else
    while (--turns) __asm__ __volatile__("" : "+r"(turns));
#endif
}

/* On Skylake, indirect jumps go unpredicted in bursts, most likely through a Spectre defence on the sibling.
 * An interpreter then takes seven times as long, and this loop ten times. */
static inline void jump_loop(unsigned long turns) {
#ifdef __x86_64__
    uint64_t target;
    __asm__ __volatile__("lea 2f(%%rip), %1\n\t.p2align 6\n1:\n\tnotrack jmp *%1\n\t.p2align 5\n2:\n\tdec %0\n\tjnz 1b"
                         : "+r"(turns), "=&r"(target) : : "cc");
#else
    branch_loop(turns);
#endif
}

/* Out of line, so that the short and the long run execute the very same instructions. */
#define TIMED(name, block)                                            \
    static __attribute__((noinline)) double name(unsigned long turns) { \
        uint64_t start = cb_now_fenced();                             \
        block(turns);                                                 \
        return (double)(int64_t)(cb_now_fenced() - start);            \
    }
TIMED(time_add, cb_chain_add)
TIMED(time_multiply, cb_chain_mul)
TIMED(time_canary, cb_canary)
TIMED(time_branches, branch_loop)
TIMED(time_jumps, jump_loop)

/* A running mean resolves less than the timer's step. Interrupted readings only nudge it. */
static void follow(double *mean, double reading) {
    double limit = *mean * 1.25 + 1;
    *mean += ((reading < limit ? reading : limit) - *mean) / 8;
}

static double multiply(cb_prober *prober) {
    follow(&prober->short_multiply_ticks, time_multiply(CB_SHORT_TURNS));
    double ticks = time_multiply(CB_SHORT_TURNS + prober->turns) - prober->short_multiply_ticks;
    return ticks / (double)(prober->turns * CB_CHAIN_LENGTH);
}

static double per_turn(double (*timed)(unsigned long), unsigned long turns) {
    double brief = timed(CB_SHORT_TURNS);
    return (timed(CB_SHORT_TURNS + turns) - brief) / (double)turns;
}

static double branch(unsigned long turns) { return per_turn(time_branches, turns * BRANCHES_PER_TURN); }
static double jump(unsigned long turns) { return per_turn(time_jumps, turns * JUMPS_PER_TURN); }

static double greater(double first, double second) { return first > second ? first : second; }

static double canary(cb_prober *prober) {
    unsigned long turns = prober->turns * CANARY_TURNS_PER_TURN;
    /* The first run brings the code back into the caches, from which the sample may have pushed it. */
    time_canary(CB_SHORT_TURNS);
    follow(&prober->short_canary_ticks, time_canary(CB_SHORT_TURNS));
    double ticks = (time_canary(CB_SHORT_TURNS + turns) - prober->short_canary_ticks) / (double)(turns * CB_CHAIN_LENGTH);
    if (prober->weights.branch > 0) ticks = greater(ticks, prober->weights.branch * branch(prober->turns));
    if (prober->weights.jump > 0) ticks = greater(ticks, prober->weights.jump * jump(prober->turns));
    return greater(ticks, 0);
}

void cb_prober_start(cb_prober *prober, unsigned long turns, cb_loop_weights weights) {
    *prober = (cb_prober){turns, weights, 1e18, 1e18, 1e18};
    for (int i = 0; turns && i < START_TRIES; i++) {
        double chain = time_multiply(CB_SHORT_TURNS), block = time_canary(CB_SHORT_TURNS);
        if (chain < prober->short_multiply_ticks) prober->short_multiply_ticks = chain;
        if (block < prober->short_canary_ticks) prober->short_canary_ticks = block;
        double adds = time_add(CB_SHORT_TURNS);
        if (adds < prober->short_add_ticks) prober->short_add_ticks = adds;
    }
    for (int i = 0; turns && i < START_TRIES; i++) {
        follow(&prober->short_multiply_ticks, time_multiply(CB_SHORT_TURNS));
        follow(&prober->short_canary_ticks, time_canary(CB_SHORT_TURNS));
        follow(&prober->short_add_ticks, time_add(CB_SHORT_TURNS));
    }
}

cb_probe cb_probe_before(cb_prober *prober) {
    cb_probe probe = {0, 0};
    if (!prober->turns) return probe;
    probe.multiply = multiply(prober);
    probe.canary = canary(prober);
    return probe;
}

cb_probe cb_probe_after(cb_prober *prober) {
    cb_probe probe = {0, 0};
    if (!prober->turns) return probe;
    probe.canary = canary(prober);
    probe.multiply = multiply(prober);
    return probe;
}

double cb_probe_cycle(cb_prober *prober) {
    if (!prober->turns) return 0;
    follow(&prober->short_add_ticks, time_add(CB_SHORT_TURNS));
    double ticks = time_add(CB_SHORT_TURNS + prober->turns) - prober->short_add_ticks;
    return ticks / (double)(prober->turns * CB_CHAIN_LENGTH * CB_ADD_CYCLES);
}

cb_chain_ticks cb_time_chains(unsigned long turns) {
    double length = (double)(turns * CB_CHAIN_LENGTH), brief = time_add(CB_SHORT_TURNS);
    cb_chain_ticks ticks;
    ticks.cycle = (time_add(CB_SHORT_TURNS + 3 * turns) - brief) / (3 * length * CB_ADD_CYCLES);
    brief = time_multiply(CB_SHORT_TURNS);
    ticks.multiply = (time_multiply(CB_SHORT_TURNS + turns) - brief) / length;
    ticks.branch = branch(turns);
    ticks.jump = jump(turns);
    return ticks;
}

#else

void cb_prober_start(cb_prober *prober, unsigned long turns, cb_loop_weights weights) {
    (void)turns, (void)weights;
    *prober = (cb_prober){0};
}

cb_probe cb_probe_before(cb_prober *prober) {
    (void)prober;
    return (cb_probe){0, 0};
}

cb_probe cb_probe_after(cb_prober *prober) { return cb_probe_before(prober); }

double cb_probe_cycle(cb_prober *prober) { return cb_probe_before(prober).multiply; }

cb_chain_ticks cb_time_chains(unsigned long turns) {
    (void)turns;
    return (cb_chain_ticks){0};
}

#endif
