#include "allocations/blocks.h"

#include "profile/supported.h"

#if CB_CAN_OBSERVE
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "allocations/imports.h"

enum { FIRST_SLOTS = 1 << 12 };

typedef struct {
    void *block;
    size_t bytes;
} entry;

__thread int cb_blocks_nested;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static entry *table; /* null unless blocks are being counted */
static size_t slots, filled;
static bool has_failed;
static cb_totals totals;

static size_t home_of(const void *block) { return ((uintptr_t)block * 0x9E3779B97F4A7C15u >> 24) & (slots - 1); }

static entry *find(const void *block) {
    size_t at = home_of(block);
    while (table[at].block && table[at].block != block) at = (at + 1) & (slots - 1);
    return &table[at];
}

static bool resize(size_t wanted) {
    entry *old = table, *fresh = mmap(NULL, wanted * sizeof *old, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (fresh == MAP_FAILED) return false;
    size_t old_slots = old ? slots : 0;
    table = fresh;
    slots = wanted;
    for (size_t i = 0; i < old_slots; i++)
        if (old[i].block) *find(old[i].block) = old[i];
    if (old) munmap(old, old_slots * sizeof *old);
    return true;
}

/* Later entries move back into the gap, so that a search still reaches them. */
static void erase(entry *found) {
    size_t gap = (size_t)(found - table), mask = slots - 1;
    for (size_t at = (gap + 1) & mask; table[at].block; at = (at + 1) & mask) {
        if (((at - home_of(table[at].block)) & mask) < ((at - gap) & mask)) continue;
        table[gap] = table[at];
        gap = at;
    }
    table[gap] = (entry){0};
    filled--;
}

void cb_block_add(void *block, size_t bytes) {
    if (!block) return;
    pthread_mutex_lock(&lock);
    if (table && !(has_failed |= 2 * filled > slots && !resize(2 * slots))) {
        entry *found = find(block);
        filled += !found->block;
        totals.held_bytes += (int64_t)bytes - (int64_t)found->bytes; /* One that is still here was freed unseen. */
        *found = (entry){block, bytes};
        totals.allocations++;
        totals.allocated_bytes += (int64_t)bytes;
        if (totals.held_bytes > totals.peak_bytes) totals.peak_bytes = totals.held_bytes;
    }
    pthread_mutex_unlock(&lock);
}

/* For a block that is older than the count, malloc still knows about how large it is. */
static bool remove_block(void *block, bool is_from_malloc) {
    if (!block) return true;
    pthread_mutex_lock(&lock);
    entry *found = table ? find(block) : NULL;
    bool is_known = found && found->block;
    int64_t bytes = (int64_t)(is_known ? found->bytes : is_from_malloc ? malloc_usable_size(block) : 0);
    totals.held_bytes -= bytes;
    if (is_known) erase(found);
    else totals.older_bytes += bytes;
    pthread_mutex_unlock(&lock);
    return is_known;
}

bool cb_block_remove(void *block) { return remove_block(block, false); }

bool cb_block_is_known(const void *block) {
    pthread_mutex_lock(&lock);
    bool is_known = table && find(block)->block;
    pthread_mutex_unlock(&lock);
    return is_known;
}

static void *added(void *block, size_t bytes) {
    if (!cb_blocks_nested) cb_block_add(block, bytes);
    return block;
}

static void *counted_malloc(size_t bytes) { return added(malloc(bytes), bytes); }
static void *counted_calloc(size_t count, size_t bytes) { return added(calloc(count, bytes), count * bytes); }
static void *counted_memalign(size_t alignment, size_t bytes) { return added(memalign(alignment, bytes), bytes); }
static void *counted_aligned_alloc(size_t alignment, size_t bytes) { return added(aligned_alloc(alignment, bytes), bytes); }

static int counted_posix_memalign(void **block, size_t alignment, size_t bytes) {
    int error = posix_memalign(block, alignment, bytes);
    if (!error) added(*block, bytes);
    return error;
}

static void *counted_realloc(void *block, size_t bytes) {
    if (!cb_blocks_nested) remove_block(block, true);
    return added(realloc(block, bytes), bytes);
}

static void counted_free(void *block) {
    if (!cb_blocks_nested) remove_block(block, true);
    free(block);
}

/* Another thread may hold the lock as this one forks. */
static void forget_in_child(void) {
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    table = NULL;
}

int cb_blocks_open(void) {
    /* C++'s `new` and NumPy call these. */
    static const cb_import imports[] = {
        {"malloc", counted_malloc},
        {"calloc", counted_calloc},
        {"realloc", counted_realloc},
        {"memalign", counted_memalign},
        {"aligned_alloc", counted_aligned_alloc},
        {"posix_memalign", counted_posix_memalign},
        {"free", counted_free},
        {NULL, NULL},
    };
    static bool is_registered;
    is_registered = is_registered || !pthread_atfork(NULL, NULL, forget_in_child);
    pthread_mutex_lock(&lock);
    totals = (cb_totals){0};
    filled = 0;
    has_failed = !resize(FIRST_SLOTS);
    pthread_mutex_unlock(&lock);
    if (!cb_replace_imports(imports)) return 0;
    int error = errno;
    cb_blocks_close();
    return errno = error, -1;
}

int cb_blocks_close(void) {
    cb_restore_imports();
    pthread_mutex_lock(&lock);
    if (table) munmap(table, slots * sizeof *table);
    table = NULL;
    pthread_mutex_unlock(&lock);
    return has_failed ? (errno = ENOMEM, -1) : 0;
}

cb_totals cb_blocks_read(void) {
    pthread_mutex_lock(&lock);
    cb_totals now = totals;
    totals.peak_bytes = totals.held_bytes;
    pthread_mutex_unlock(&lock);
    return now;
}
#endif
