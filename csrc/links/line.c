/* The bare cache line: one end stores a counter, and the other spins on loads until it sees it. */
#include <string.h>

#include "links/spin.h"

/* A line's address picks its home in the cache fabric, and so its distance. Each batch takes another. */
#define LINES 61

typedef struct {
    CB_PADDED atomic_ulong turn;
    unsigned char order[16];
} line;

typedef struct {
    const cb_pair *pair;
    line *current;
    unsigned long turn;
} link_end;

CB_INLINE uint64_t link_ticks(void) { return cb_now(); }

CB_INLINE bool link_send(link_end *end, const unsigned char *message, size_t size, uint64_t to_follow) {
    (void)to_follow;
    if (size == sizeof end->current->order) memcpy(end->current->order, message, sizeof end->current->order);
    atomic_store_explicit(&end->current->turn, ++end->turn, memory_order_release);
    return true;
}

CB_INLINE bool link_receive(link_end *end, unsigned char *message, size_t size, uint64_t to_follow) {
    (void)to_follow;
    if (!cb_await(end->pair, &end->current->turn, ++end->turn)) return false;
    if (size == sizeof end->current->order) memcpy(message, end->current->order, sizeof end->current->order);
    return true;
}

CB_INLINE double link_busy_ns(link_end *end) { return (double)link_ticks() * end->pair->plan.ns_per_tick; }

CB_INLINE bool link_next_order(link_end *end) {
    line *first = (line *)(void *)end->pair->shared;
    end->current = first + (end->current - first + 17) % LINES;
    return cb_pair_advance(end->pair);
}

#include "links/native/session.h"

static size_t shared_bytes(const cb_link_plan *plan) {
    (void)plan;
    return LINES * sizeof(line);
}

static enum cb_link_status play(const cb_pair *pair, int side) {
    link_end end = {pair, (line *)(void *)pair->shared, 0};
    return run_session(end, &pair->plan, pair->buffers[side], cb_pair_report(pair, side));
}

const cb_transport cb_line = {shared_bytes, play};
