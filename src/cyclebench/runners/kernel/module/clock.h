/* The timer's rate and step, and the reference chains. Part of main.c. */
#include <linux/ktime.h>

#include "cyclebench/timers/step.h"

enum { POINT_GAP_NS = 5000000, BRACKET_TRIES = 32 };
enum { SHORT_TURNS = 2, CANARY_TURNS_PER_TURN = 8, CHAIN_STEPS = 250, CHAIN_MIN_NS = 2500, CHAIN_MAX_NS = 50000 };

static struct {
    u64 ticks, ns;
} points[3];
static cb_step timer_step;
static unsigned long chain_turns;

/* The ticks that `chain_turns` turns of each chain took; the add runs 3 times as many, the canary 8. */
struct chains {
    s32 add, multiply, canary;
};

#ifdef CB_HAVE_CHAINS

/* A short run is subtracted from a long one of the very same instructions, after one that warms them. */
#define CHAIN(name, block)                                              \
    static noinline s32 name##_once(unsigned long turns) {              \
        u64 start = cb_ticks_fenced();                                  \
        block(turns);                                                   \
        return (s32)(cb_ticks_fenced() - start);                        \
    }                                                                   \
    static s32 name(unsigned long turns) {                              \
        s32 brief = (name##_once(SHORT_TURNS), name##_once(SHORT_TURNS)); \
        return name##_once(SHORT_TURNS + turns) - brief;                \
    }
CHAIN(time_add, cb_chain_add)
CHAIN(time_multiply, cb_chain_mul)
CHAIN(time_canary, cb_canary)

static struct chains time_chains(void) {
    struct chains chains;
    chains.add = time_add(3 * chain_turns);
    chains.multiply = time_multiply(chain_turns);
    chains.canary = time_canary(CANARY_TURNS_PER_TURN * chain_turns);
    return chains;
}

static void size_chains(void) {
    for (chain_turns = 4; chain_turns < 1 << 16; chain_turns *= 2) {
        u64 ns = U64_MAX, ticks = U64_MAX;
        int try;
        for (try = 0; try < 3; try++) {
            u64 start_ns = ktime_get_raw_ns(), span = time_multiply_once(chain_turns);
            start_ns = ktime_get_raw_ns() - start_ns;
            ns = min(ns, start_ns);
            ticks = min(ticks, span);
        }
        if (ns >= CHAIN_MAX_NS || (ns >= CHAIN_MIN_NS && ticks * timer_step.steps >= CHAIN_STEPS * timer_step.ticks)) break;
    }
}

#else

static struct chains time_chains(void) { return (struct chains){0}; }
static void size_chains(void) {}

#endif

static void take_point(int at) {
    u64 tightest = U64_MAX;
    int try;
    for (try = 0; try < BRACKET_TRIES; try++) {
        u64 before = cb_ticks_fenced(), ns = ktime_get_raw_ns(), width = cb_ticks_fenced() - before;
        if (width >= tightest) continue;
        tightest = width;
        points[at].ticks = before + width / 2;
        points[at].ns = ns;
    }
}

/* The rate that the kernel itself assumes, for when the calibration fails; 0 if it does not say. */
static u64 declared_hz(void) {
#if defined(CB_TIMER_IS_OS_CLOCK)
    return NSEC_PER_SEC;
#elif defined(CONFIG_X86_64)
    return tsc_khz * 1000ull;
#elif defined(CONFIG_ARM64)
    return read_sysreg(cntfrq_el0);
#else
    return 0;
#endif
}

static void calibrate(void) {
    static u64 spans[CB_STEP_READS];
    int at;
    for (at = 0; at < ARRAY_SIZE(points); at++) {
        /* Spinning keeps the core awake; a timer that is not invariant stops in deep sleep. */
        while (at && ktime_get_raw_ns() - points[at - 1].ns < POINT_GAP_NS) cond_resched();
        take_point(at);
    }
    timer_step = cb_step_spans(spans, cb_ticks_fenced) ? cb_step_of(spans) : (cb_step){0, 1};
    size_chains();
}
