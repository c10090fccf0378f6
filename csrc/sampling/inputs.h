/* Gives a native function's buffers their content, between the timed stretches. */
#ifndef CB_INPUTS_H
#define CB_INPUTS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* One pointer parameter. */
typedef struct {
    size_t bytes, renewed_bytes; /* the whole buffer, and its start that gets new content */
    char fill;                   /* as in buffer.h */
    uint64_t seed;
    uint64_t contents; /* how many to go round; 1 is the first content alone, and 0 leaves it as the last call did */
    const void *kept;  /* if not null, the only content that it may have */
} cb_input;

/* Each call of a stretch has buffers of its own, in a row of `rows`. */
typedef struct {
    void **rows;
    uint64_t next; /* the number of the next call's content */
    bool cold;
    void (*restore)(void); /* if not null, it renews what is in no buffer */
    size_t count;
    cb_input inputs[];
} cb_inputs;

extern const bool cb_can_flush;

void cb_inputs_renew(cb_inputs *self, uint64_t calls);

#endif
