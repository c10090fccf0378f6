/* Counts the blocks that any thread allocates, and how much they hold. */
#ifndef CB_BLOCKS_H
#define CB_BLOCKS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    int64_t allocations, allocated_bytes;
    int64_t held_bytes, peak_bytes; /* above what was held when counting began */
    int64_t older_bytes;            /* freed from blocks that were there before, and so taken from `held_bytes` */
} cb_totals;

/* These count the C library's allocator too. Both return 0, or -1 with errno set. */
int cb_blocks_open(void);
int cb_blocks_close(void);

/* The totals so far. The peak then starts again from what is held. */
cb_totals cb_blocks_read(void);

/* For an allocator that is built on malloc. While `cb_blocks_nested` is above 0, this thread's malloc is not counted. */
extern __thread int cb_blocks_nested;
void cb_block_add(void *block, size_t bytes);
bool cb_block_remove(void *block); /* says whether it was known */
bool cb_block_is_known(const void *block);

#endif
