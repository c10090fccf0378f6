#include "py/module.h"

#include "py/heap.h"

/* Python's own allocator has a free list for each 16 bytes. Larger blocks are malloc's, and few are held, since
 * freeing many would return pages that the body then faults in again. */
enum { SMALL_SIZES = 32, LARGE_DEPTH = 4 };
static const size_t LARGE_BYTES[CB_HEAP_SIZES - SMALL_SIZES] = {528, 608, 688, 768, 848, 928, 1008, 1088, 1500, 3000};

static void hold(cb_heap *heap, size_t size, size_t count) {
    size_t bytes = size < SMALL_SIZES ? 16 * (size + 1) : LARGE_BYTES[size - SMALL_SIZES];
    while (heap->held[size] > count) PyObject_Free(heap->blocks[size][--heap->held[size]]);
    while (heap->held[size] < count) heap->blocks[size][heap->held[size]++] = PyObject_Malloc(bytes);
}

void cb_heap_stir(void *heap, uint64_t noise) {
    for (size_t size = 0; size < CB_HEAP_SIZES; size++) {
        noise = noise * 2862933555777941757u + 3037000493u;
        hold(heap, size, (noise >> 40) % (size < SMALL_SIZES ? CB_HEAP_DEPTH : LARGE_DEPTH));
    }
}

void cb_heap_release(cb_heap *heap) {
    for (size_t size = 0; size < CB_HEAP_SIZES; size++) hold(heap, size, 0);
}
