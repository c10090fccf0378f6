/* Moves a Python body's temporary objects between samples.
 *
 * The allocator gives each call the blocks that the last one freed. On Zen 3, about one such placement in five costs
 * 5 to 25% more, and would last as long as the process. Holding a changing number of blocks of each size lets one
 * replicate average over many placements. */
#ifndef CB_PY_HEAP_H
#define CB_PY_HEAP_H

#include <stddef.h>
#include <stdint.h>

enum { CB_HEAP_SIZES = 42, CB_HEAP_DEPTH = 16 };

typedef struct {
    void *blocks[CB_HEAP_SIZES][CB_HEAP_DEPTH];
    size_t held[CB_HEAP_SIZES];
} cb_heap;

void cb_heap_stir(void *heap, uint64_t noise);
void cb_heap_release(cb_heap *heap);

#endif
