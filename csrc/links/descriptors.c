/* Through the kernel: blocking reads and writes on pipes or sockets. The supervisor holds the deadline. */
#include <errno.h>
#include <time.h>
#include <unistd.h>

#include "links/pair.h"
#include "timers/clock.h"

typedef struct {
    const cb_pair *pair;
    int input, output;
} link_end;

CB_INLINE uint64_t link_ticks(void) { return cb_now(); }

CB_INLINE bool link_send(link_end *end, const unsigned char *message, size_t size, uint64_t to_follow) {
    (void)to_follow;
    for (size_t done = 0; done < size;) {
        ssize_t moved = write(end->output, message + done, size - done);
        if (moved > 0) done += (size_t)moved;
        else if (!moved || errno != EINTR) return false;
    }
    return true;
}

CB_INLINE bool link_receive(link_end *end, unsigned char *message, size_t size, uint64_t to_follow) {
    (void)to_follow;
    for (size_t done = 0; done < size;) {
        ssize_t moved = read(end->input, message + done, size - done);
        if (moved > 0) done += (size_t)moved;
        else if (!moved || errno != EINTR) return false;
    }
    return true;
}

/* A sender with no room sleeps, so its CPU time is its own cost. */
CB_INLINE double link_busy_ns(link_end *end) {
    (void)end;
    struct timespec used = {0, 0};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (double)used.tv_sec * 1e9 + (double)used.tv_nsec;
}

CB_INLINE bool link_next_order(link_end *end) { return cb_pair_advance(end->pair); }

#include "links/native/session.h"

static size_t shared_bytes(const cb_link_plan *plan) {
    (void)plan;
    return 0;
}

static enum cb_link_status play(const cb_pair *pair, int side) {
    link_end end = {pair, pair->descriptors[2 * side], pair->descriptors[2 * side + 1]};
    return run_session(end, &pair->plan, pair->buffers[side], cb_pair_report(pair, side));
}

const cb_transport cb_descriptors = {shared_bytes, play};
