/* Tells Callgrind what to count. Outside Valgrind, a request does nothing and answers 0. */
#include "py/lanes.h"

#include <stdint.h>
#include <sys/mman.h>

enum {
    RUNNING_ON_VALGRIND = 0x1001,
    CALLGRIND = 'C' << 24 | 'T' << 16,
    ZERO_STATS = CALLGRIND + 1,
    TOGGLE_COLLECT = CALLGRIND + 2,
    DUMP_STATS_AT = CALLGRIND + 3,
    START_INSTRUMENTATION = CALLGRIND + 4,
    STOP_INSTRUMENTATION = CALLGRIND + 5,
};

/* Valgrind's ABI: rotations that add up to nothing, then a marker. Its headers are not needed to build. */
static inline uint64_t request(uint64_t code, const void *argument) {
    volatile uint64_t words[6] = {code, (uintptr_t)argument};
#if defined(__x86_64__)
    uint64_t answer = 0;
    __asm__ __volatile__("rolq $3, %%rdi; rolq $13, %%rdi; rolq $61, %%rdi; rolq $51, %%rdi; xchgq %%rbx, %%rbx"
                         : "+d"(answer)
                         : "a"(words)
                         : "cc", "memory");
    return answer;
#elif defined(__aarch64__)
    register uint64_t answer __asm__("x3") = 0;
    register volatile uint64_t *block __asm__("x4") = words;
    __asm__ __volatile__("ror x12, x12, #3\n\tror x12, x12, #13\n\tror x12, x12, #51\n\tror x12, x12, #61\n\t"
                         "orr x10, x10, x10"
                         : "+r"(answer)
                         : "r"(block)
                         : "cc", "memory");
    return answer;
#else
    (void)words;
    return 0;
#endif
}

static PyObject *instrument(PyObject *Py_UNUSED(module), PyObject *on) {
    request(on == Py_True ? START_INSTRUMENTATION : STOP_INSTRUMENTATION, NULL);
    return PyBool_FromLong(request(RUNNING_ON_VALGRIND, NULL) != 0);
}

/* Callgrind counts the stretches, and with `counts_inputs` what prepares them too. */
static int simulate_lane(cb_lane *lane, uint64_t loops, int counts_inputs) {
    for (uint64_t stretch; loops; loops -= stretch) {
        stretch = cb_next_stretch(lane, loops);
        if (counts_inputs) request(TOGGLE_COLLECT, NULL);
        int failed = lane->prepare && lane->prepare(lane, stretch);
        if (counts_inputs) request(TOGGLE_COLLECT, NULL);
        if (failed) return -1;
        request(TOGGLE_COLLECT, NULL);
        if (lane->native) lane->native(stretch);
        else failed = lane->run(lane);
        request(TOGGLE_COLLECT, NULL);
        if (failed) return -1;
        if (lane->finish) lane->finish(lane);
    }
    return 0;
}

static PyObject *simulate_batch(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *runner;
    unsigned long long loops;
    const char *label;
    int counts_inputs;
    cb_lane lane;
    cb_python_body body = {0};
    if (!PyArg_ParseTuple(args, "OKsp", &runner, &loops, &label, &counts_inputs) || cb_read_lane(runner, &lane, &body)) return NULL;
    request(TOGGLE_COLLECT, NULL);
    request(ZERO_STATS, NULL);
    int failed = simulate_lane(&lane, loops, counts_inputs);
    request(DUMP_STATS_AT, label);
    request(TOGGLE_COLLECT, NULL);
    cb_release_batch(&body);
    return failed ? NULL : Py_NewRef(Py_None);
}

/* An arena's size is a power of two. */
static void *aligned_arena(void *Py_UNUSED(context), size_t bytes) {
    char *mapping = mmap(NULL, 2 * bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    if (mapping == MAP_FAILED) return NULL;
    size_t before = -(uintptr_t)mapping % bytes;
    if (before) munmap(mapping, before);
    munmap(mapping + before + bytes, bytes - before);
    return mapping + before;
}

/* CPython frees an object by a path that depends on which side of a boundary in its arena it lies. An aligned
 * arena has only one side. The default way to release an arena, munmap, suits these too. */
static PyObject *align_arenas(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    PyObjectArenaAllocator allocator;
    PyObject_GetArenaAllocator(&allocator);
    allocator.alloc = aligned_arena;
    PyObject_SetArenaAllocator(&allocator);
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
    {"align_arenas", align_arenas, METH_NOARGS, NULL},
    {"instrument", instrument, METH_O, NULL},
    {"simulate_batch", simulate_batch, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

int cb_add_simulator(PyObject *module) { return PyModule_AddFunctions(module, methods); }
