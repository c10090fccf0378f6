/* Two ends on one machine, and what they share. All of it is anonymous memory, so nothing outlives them. */
#ifndef CB_LINKS_PAIR_H
#define CB_LINKS_PAIR_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include "links/native/plan.h"

#if defined(__powerpc64__) || (defined(__APPLE__) && defined(__aarch64__))
#define CB_LINE_BYTES 128
#else
#define CB_LINE_BYTES 64
#endif
/* Two lines on x86, whose prefetchers fetch them in pairs. */
#define CB_PADDED _Alignas(128)

enum { CB_LEADER, CB_FOLLOWER };

typedef struct {
    CB_PADDED atomic_ulong orders; /* grows for as long as the ends make progress */
    CB_PADDED atomic_int status[2];
    CB_PADDED cb_link_report report;
} cb_pair_board;

typedef struct cb_pair cb_pair;

typedef struct {
    size_t (*shared_bytes)(const cb_link_plan *);
    enum cb_link_status (*play)(const cb_pair *, int side);
} cb_transport;

extern const cb_transport cb_ring, cb_line, cb_descriptors;

struct cb_pair {
    const cb_transport *transport;
    cb_link_plan plan;
    int cpus[2];        /* -1 leaves that end's affinity as it is */
    int descriptors[4]; /* the leader's input and output, then the follower's; -1 where unused */
    /* The rest belongs to the functions below. */
    cb_pair_board *board;
    unsigned char *shared, *buffers[2];
    pid_t supervisor; /* 0 when the ends are threads */
    int signals[2];   /* that killed each end, or 0 */
};

/* Each returns 0 or an errno. cb_pair_close() follows cb_pair_open() whether or not that succeeded. */
int cb_pair_open(cb_pair *pair);
int cb_pair_run_threads(cb_pair *pair);
/* Asks `interrupted` ten times a second and after each signal, and gives EINTR if it says so. No child survives. */
int cb_pair_run_processes(cb_pair *pair, bool (*interrupted)(void *), void *context);
void cb_pair_close(cb_pair *pair);

/* Pins the calling thread, plays one side and posts its status. Safe in the child of a threaded process. */
void cb_pair_play(const cb_pair *pair, int side);

/* Records progress. False when the supervisor has died, so that nobody wants the answer. */
bool cb_pair_advance(const cb_pair *pair);

static inline cb_link_report *cb_pair_report(const cb_pair *pair, int side) {
    return side == CB_LEADER ? &pair->board->report : NULL;
}

#endif
