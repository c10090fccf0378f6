/* Counts what single calls allocate, with Python's own allocators beside malloc. */
#include "py/lanes.h"

#include "profile/supported.h"

#if CB_CAN_OBSERVE
#include "allocations/blocks.h"
#include "allocations/resident.h"

/* Python takes any larger block from malloc. */
enum { LARGEST_POOLED_BYTES = 512 };

/* The resident size is read around only the last calls, since that is slow. */
enum { RESIDENT_CALLS = 2 };

/* `Allocated` in worker/messages.py has the same order. */
typedef struct {
    double allocations, allocated_bytes, peak_bytes, held_bytes, resident_rise_bytes;
} row;

/* The raw domain is malloc, unless PYTHONMALLOC or a free-threaded build makes it mimalloc. NumPy's buffers use it. */
static const PyMemAllocatorDomain domains[] = {PYMEM_DOMAIN_RAW, PYMEM_DOMAIN_MEM, PYMEM_DOMAIN_OBJ};
enum { DOMAINS = sizeof domains / sizeof *domains };
static PyMemAllocatorEx originals[DOMAINS];

/* The most that the pooled blocks may have held which were older than the count, and have been freed. */
static int64_t unknown_bytes;

static void *counted_malloc(void *original, size_t bytes) {
    PyMemAllocatorEx *inner = original;
    cb_blocks_nested++;
    void *block = inner->malloc(inner->ctx, bytes);
    if (!--cb_blocks_nested) cb_block_add(block, bytes);
    return block;
}

static void *counted_calloc(void *original, size_t count, size_t bytes) {
    PyMemAllocatorEx *inner = original;
    cb_blocks_nested++;
    void *block = inner->calloc(inner->ctx, count, bytes);
    if (!--cb_blocks_nested) cb_block_add(block, count * bytes);
    return block;
}

/* An older block that is large is left to malloc's count, which can ask for its size. */
static void *counted_realloc(void *original, void *block, size_t bytes) {
    PyMemAllocatorEx *inner = original;
    bool is_known = cb_block_remove(block), is_ours = is_known || bytes <= LARGEST_POOLED_BYTES;
    unknown_bytes += is_known ? 0 : LARGEST_POOLED_BYTES;
    cb_blocks_nested += is_ours;
    block = inner->realloc(inner->ctx, block, bytes);
    cb_blocks_nested -= is_ours;
    if (is_ours || !cb_block_is_known(block)) cb_block_add(block, bytes);
    return block;
}

static void counted_free(void *original, void *block) {
    PyMemAllocatorEx *inner = original;
    bool is_known = cb_block_remove(block);
    unknown_bytes += is_known ? 0 : LARGEST_POOLED_BYTES;
    cb_blocks_nested += is_known;
    inner->free(inner->ctx, block);
    cb_blocks_nested -= is_known;
}

/* These two run without the GIL, and also within the pooled domains, which pass their large blocks on. A block that
 * they do not know is left to malloc's count, which can ask for its size if it is malloc's. */
static void *counted_raw_realloc(void *original, void *block, size_t bytes) {
    PyMemAllocatorEx *inner = original;
    if (cb_blocks_nested) return inner->realloc(inner->ctx, block, bytes);
    bool is_known = cb_block_remove(block);
    cb_blocks_nested += is_known;
    block = inner->realloc(inner->ctx, block, bytes);
    cb_blocks_nested -= is_known;
    if (is_known || !cb_block_is_known(block)) cb_block_add(block, bytes);
    return block;
}

static void counted_raw_free(void *original, void *block) {
    PyMemAllocatorEx *inner = original;
    bool is_known = !cb_blocks_nested && cb_block_remove(block);
    cb_blocks_nested += is_known;
    inner->free(inner->ctx, block);
    cb_blocks_nested -= is_known;
}

static int count_call(cb_lane *lane, row *counted, bool reads_resident) {
    if (lane->prepare && lane->prepare(lane, 1)) return -1;
    int64_t resident_bytes = reads_resident ? cb_resident_begin() : -1;
    cb_totals before = cb_blocks_read();
    if (lane->native) lane->native(1);
    else if (lane->run(lane)) return -1;
    cb_totals after = cb_blocks_read();
    int64_t rise_bytes = cb_resident_rise(resident_bytes);
    if (!lane->native) lane->finish(lane);
    *counted = (row){(double)(after.allocations - before.allocations), (double)(after.allocated_bytes - before.allocated_bytes),
                     (double)(after.peak_bytes - before.held_bytes), (double)(cb_blocks_read().held_bytes - unknown_bytes),
                     (double)rise_bytes};
    return PyErr_CheckSignals();
}

static int count_calls(cb_lane *lane, row *rows, size_t calls, volatile int64_t *heartbeat) {
    for (size_t i = 0; i < calls; i++, ++*heartbeat)
        if (count_call(lane, &rows[i], i + RESIDENT_CALLS >= calls)) return -1;
    /* Garbage that only waits for the collector is not held. */
    if (calls > 1 && !lane->native && rows[calls - 1].held_bytes > rows[calls - 2].held_bytes) {
        int was_enabled = PyGC_Enable();
        cb_totals before = cb_blocks_read();
        PyGC_Collect();
        cb_totals after = cb_blocks_read();
        if (!was_enabled) PyGC_Disable();
        rows[calls - 1].held_bytes += (double)(after.held_bytes + after.older_bytes - before.held_bytes - before.older_bytes);
    }
    return 0;
}

static int count_lane(cb_lane *lane, Py_buffer *rows, Py_buffer *status) {
    if (status->len < 16) return PyErr_SetString(PyExc_ValueError, "the status page is too small"), -1;
    if (cb_blocks_open()) return PyErr_SetFromErrno(PyExc_OSError), -1;
    unknown_bytes = 0;
    for (int i = 0; i < DOMAINS; i++) {
        PyMem_GetAllocator(domains[i], &originals[i]);
        PyMemAllocatorEx ours = {&originals[i], counted_malloc, counted_calloc, counted_realloc, counted_free};
        if (domains[i] == PYMEM_DOMAIN_RAW) {
            ours.realloc = counted_raw_realloc;
            ours.free = counted_raw_free;
        }
        PyMem_SetAllocator(domains[i], &ours);
    }
    int failed = count_calls(lane, rows->buf, (size_t)rows->len / sizeof(row), (int64_t *)status->buf + 1);
    for (int i = 0; i < DOMAINS; i++) PyMem_SetAllocator(domains[i], &originals[i]);
    if (cb_blocks_close() && !failed) return PyErr_SetFromErrno(PyExc_OSError), -1;
    return failed;
}

static PyObject *count_allocations(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *runner;
    Py_buffer rows, status;
    if (!PyArg_ParseTuple(args, "Ow*w*", &runner, &rows, &status)) return NULL;
    cb_lane lane = {0};
    cb_python_body body = {0};
    int failed = cb_read_lane(runner, &lane, &body) || count_lane(&lane, &rows, &status);
    cb_release_batch(&body);
    PyBuffer_Release(&rows);
    PyBuffer_Release(&status);
    return failed ? NULL : Py_NewRef(Py_None);
}

static PyMethodDef methods[] = {
    {"count_allocations", count_allocations, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

int cb_add_allocations(PyObject *module) { return PyModule_AddFunctions(module, methods); }
#else
int cb_add_allocations(PyObject *Py_UNUSED(module)) { return 0; }
#endif
