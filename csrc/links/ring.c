/* A single-producer, single-consumer ring in shared memory; a pair has one in each direction.
 *
 * A slot is whole cache lines, and its last word is the ready flag: the number of the message in it. The sender
 * releases the flag after the bytes, so a short message costs one line and no index. The receiver releases its
 * count of finished slots now and then, on a line of its own, and the sender acquires that only when it runs out
 * of room. Those two release-acquire pairs are all of the ordering.
 */
#include <string.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "links/spin.h"

#define MAX_REPLY_CLAIM_BYTES 16384
#define RELEASES_PER_LAP 16
#define LAG_NS_PER_LINE 2
#define MAX_LAG_NS 20000

typedef struct {
    CB_PADDED atomic_ulong finished;
} header;

typedef struct {
    unsigned char *slot, *first, *end;
    atomic_ulong *finished;
    unsigned long count; /* of messages so far */
    unsigned long until; /* the count at which the sender has no room, or the receiver releases its slots */
} cursor;

typedef struct {
    const cb_pair *pair;
    cursor out, in;
    size_t slot_bytes;
    unsigned long slots;
    uint64_t stalled_ticks;
    bool claims_after_reading;
} link_end;

static size_t slot_bytes(const cb_link_plan *plan) {
    return (plan->size + sizeof(atomic_ulong) + CB_LINE_BYTES - 1) / CB_LINE_BYTES * CB_LINE_BYTES;
}

/* The flags of large slots come on top, so that a ring of 1M holds two messages of 512K, or one of 1M. */
static size_t slots(const cb_link_plan *plan) {
    size_t count = plan->ring_bytes / (plan->size < 4096 ? slot_bytes(plan) : plan->size);
    return count ? count : 1;
}

static size_t ring_bytes(const cb_link_plan *plan) {
    return (slots(plan) * slot_bytes(plan) / sizeof(header) + 2) * sizeof(header);
}

CB_INLINE uint64_t link_ticks(void) { return cb_now(); }

/* The first words go singly: a wider load across the sequence number, which was stored a moment ago, would wait
 * for every earlier store to reach the cache, and those are the misses that the ring lives by overlapping. */
CB_INLINE void copy(unsigned char *to, const unsigned char *from, size_t size) {
    size_t at = 0;
    for (; at < 32 && at + 8 <= size; at += 8) {
        memcpy(to + at, from + at, 8);
        __asm__ __volatile__("" : : : "memory");
    }
    if (size > 32) memcpy(to + 32, from + 32, size - 32);
    else
        for (; at < size; at++) *(volatile unsigned char *)(to + at) = from[at];
}

CB_INLINE atomic_ulong *flag_of(const link_end *end, const cursor *at) {
    return (atomic_ulong *)(void *)(at->slot + end->slot_bytes) - 1;
}

CB_INLINE void step(const link_end *end, cursor *at) {
    at->slot += end->slot_bytes;
    if (at->slot == at->end) at->slot = at->first;
}

/* Takes the lines of a slot that holds no message out of the other end's cache: those of `size` bytes, and the
 * flag's. It has to be by stores, since on Zen 4 a prefetch for writing leaves a shared line shared. */
CB_INLINE void claim(const link_end *end, const cursor *at, size_t size) {
    volatile unsigned char *slot = at->slot;
    for (size_t offset = 0; offset < size; offset += CB_LINE_BYTES) slot[offset] = 0;
    slot[end->slot_bytes - sizeof(atomic_ulong) - 1] = 0;
}

/* Returns the count of finished slots once it is no longer `known`, or `known` if that never happens. */
static unsigned long await_room(const cb_pair *pair, const atomic_ulong *finished, unsigned long known) {
    cb_wait wait = {0, 0};
    for (unsigned spins = 1;; spins++) {
        unsigned long now = atomic_load_explicit(finished, memory_order_acquire);
        if (now != known || (spins % CB_SPINS_PER_LOOK == 0 && !cb_keep_waiting(pair, &wait))) return now;
        cb_relax();
    }
}

CB_INLINE bool link_send(link_end *end, const unsigned char *message, size_t size, uint64_t to_follow) {
    (void)to_follow;
    cursor *out = &end->out;
    if (__builtin_expect(out->count == out->until, 0)) {
        out->until = atomic_load_explicit(out->finished, memory_order_acquire) + end->slots;
        if (out->count == out->until) {
            uint64_t start = link_ticks();
            out->until = await_room(end->pair, out->finished, out->until - end->slots) + end->slots;
            end->stalled_ticks += link_ticks() - start;
            if (out->count == out->until) return false;
        }
    }
    copy(out->slot, message, size);
    atomic_store_explicit(flag_of(end, out), ++out->count, memory_order_release);
    step(end, out);
    return true;
}

/* A receiver on the sender's heels takes away the very lines that the sender is filling, which slows both several
 * times over. So one that has caught up with a stream lets the sender get ahead, by less than the rest would take. */
static void lag(const cb_pair *pair, uint64_t lines_to_follow) {
    uint64_t lag_ns = LAG_NS_PER_LINE * lines_to_follow;
    double lag_ticks = (double)(lag_ns < MAX_LAG_NS ? lag_ns : MAX_LAG_NS) / pair->plan.ns_per_tick;
    for (uint64_t start = link_ticks(); (double)(link_ticks() - start) < lag_ticks;) cb_relax();
}

/* An end that sends next spends its wait on fetching the slot for that, and the flag of the one after. */
CB_INLINE void prepare_reply(const link_end *end, size_t size) {
    if (size > MAX_REPLY_CLAIM_BYTES || end->out.until - end->out.count < 2) return;
    cursor next = end->out;
    step(end, &next);
    claim(end, &end->out, size);
    claim(end, &next, 0);
}

CB_INLINE bool link_receive(link_end *end, unsigned char *message, size_t size, uint64_t to_follow) {
    cursor *in = &end->in;
    const atomic_ulong *flag = flag_of(end, in);
    in->count++;
    if (!to_follow || __builtin_expect(atomic_load_explicit(flag, memory_order_acquire) != in->count, 0)) {
        if (!to_follow) prepare_reply(end, size);
        /* The sender can get no further ahead than the ring is long. */
        if (to_follow && end->slots >= 64)
            lag(end->pair, (to_follow < end->slots ? to_follow : end->slots) * (end->slot_bytes / CB_LINE_BYTES));
        if (!cb_await(end->pair, flag, in->count)) return false;
    }
    copy(message, in->slot, size);
    if (end->claims_after_reading) claim(end, in, size);
    step(end, in);
    if (__builtin_expect(in->count == in->until, 0)) {
        atomic_store_explicit(in->finished, in->count, memory_order_release);
        in->until += end->slots / RELEASES_PER_LAP + 1;
    }
    return true;
}

CB_INLINE double link_busy_ns(link_end *end) {
    return (double)(link_ticks() - end->stalled_ticks) * end->pair->plan.ns_per_tick;
}

CB_INLINE bool link_next_order(link_end *end) { return cb_pair_advance(end->pair); }

#include "links/native/session.h"

static size_t shared_bytes(const cb_link_plan *plan) { return 2 * ring_bytes(plan); }

static cursor open_ring(const cb_pair *pair, int sender, unsigned long until) {
    header *head = (header *)(void *)(pair->shared + (size_t)sender * ring_bytes(&pair->plan));
    unsigned char *first = (unsigned char *)(head + 1);
    return (cursor){first, first, first + slots(&pair->plan) * slot_bytes(&pair->plan), &head->finished, 0, until};
}

/* A sender on Zen 4 upgrades the lines that it still shares a few at a time, whereas outright misses overlap.
 * Intel's senders gain nothing, and on Skylake the claims cost a stream 40% of its rate. */
static bool gains_by_claims(void) {
#ifdef __x86_64__
    unsigned a, b, c, d;
    __cpuid(0, a, b, c, d);
    return b != signature_INTEL_ebx;
#else
    return true;
#endif
}

static enum cb_link_status play(const cb_pair *pair, int side) {
    const cb_link_plan *plan = &pair->plan;
    link_end end = {
        .pair = pair,
        .out = open_ring(pair, side, slots(plan)),
        .in = open_ring(pair, !side, 1),
        .slot_bytes = slot_bytes(plan),
        .slots = slots(plan),
        .claims_after_reading = gains_by_claims(),
    };
    return run_session(end, plan, pair->buffers[side], cb_pair_report(pair, side));
}

const cb_transport cb_ring = {shared_bytes, play};
