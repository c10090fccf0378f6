/* Records the stacks at which the ticker finds a body. */
#include "py/python_stack.h"

#include "py/profile.h"

#if CB_CAN_PROFILE
#include <link.h>
#include <sys/mman.h>

#include "profile/native_stack.h"
#include "profile/ticker.h"

/* A record has these words, and then its Python functions and its native addresses, each innermost first. */
enum { HITS, IS_WAITING, IS_COLLECTING, PYTHON_FRAMES, NATIVE_FRAMES, POSITION, HEAD_WORDS = POSITION + 4 };
enum { MAX_WORDS = 1 << 24 };

static uint64_t *words; /* null between profiles */
static size_t used;
static bool is_full;
static uintptr_t sampler_frame;
static unsigned long profiled_thread;
static volatile bool is_collecting;

static void begin_turn(void) {
    sampler_frame = (uintptr_t)__builtin_frame_address(0);
    cb_python_stacks_start_here();
    cb_ticker_resume();
}

static cb_observer observer = {begin_turn, cb_ticker_pause, 0};

cb_observer *cb_profiler(void) { return words ? &observer : NULL; }

static void record(uintptr_t pc, uint64_t hits, bool is_waiting) {
    static cb_python_stack python;
    if (!observer.in_body || (is_full |= used + HEAD_WORDS + 2 * CB_MAX_FRAMES > MAX_WORDS)) return;
    uint64_t *head = words + used;
    cb_read_python_stack(&python);
    head[HITS] = hits;
    head[IS_WAITING] = is_waiting;
    head[IS_COLLECTING] = is_collecting;
    head[PYTHON_FRAMES] = python.count;
    for (int i = 0; i < 4; i++) head[POSITION + i] = (uint64_t)(int64_t)python.position[i];
    memcpy(head + HEAD_WORDS, python.functions, python.count * sizeof *words);
    uintptr_t outer = python.evaluator ? python.evaluator : sampler_frame;
    head[NATIVE_FRAMES] = cb_native_stack(pc, outer, head + HEAD_WORDS + python.count, CB_MAX_FRAMES);
    used += HEAD_WORDS + python.count + head[NATIVE_FRAMES];
}

static void free_words(void) {
    munmap(words, MAX_WORDS * sizeof *words);
    words = NULL;
}

static PyObject *start_profile(PyObject *Py_UNUSED(module), PyObject *args) {
    long long period_ns;
    unsigned long long seed;
    int backs_off;
    if (!PyArg_ParseTuple(args, "LKp", &period_ns, &seed, &backs_off)) return NULL;
    if (words || period_ns <= 0) return PyErr_Format(PyExc_ValueError, "a profile is running, or has no period");
    void *mapping = mmap(NULL, MAX_WORDS * sizeof *words, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) return PyErr_NoMemory();
    words = mapping;
    used = is_full = is_collecting = 0;
    profiled_thread = PyThread_get_thread_ident();
    cb_unwinder_load();
    if (cb_ticker_open(period_ns, seed, backs_off, record)) PyErr_SetFromErrno(PyExc_OSError);
    else if (cb_python_stacks_open()) cb_ticker_close();
    else Py_RETURN_NONE;
    free_words();
    return NULL;
}

static PyObject *stop_profile(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    if (!words) return PyErr_Format(PyExc_ValueError, "no profile is running");
    unsigned long long cut_short = cb_ticker_close();
    PyObject *records = PyBytes_FromStringAndSize((const char *)words, (Py_ssize_t)(used * sizeof *words));
    PyObject *result = Py_BuildValue("(NNK)", records, cb_python_stacks_close(), cut_short);
    free_words();
    if (result && is_full) {
        Py_CLEAR(result);
        PyErr_SetString(PyExc_MemoryError, "its stacks did not fit in the profile's buffer");
    }
    return result;
}

/* For `gc.callbacks`. It is in C so that it adds no frame to the stacks. */
static PyObject *note_collection(PyObject *Py_UNUSED(module), PyObject *args) {
    const char *phase;
    PyObject *details;
    if (!PyArg_ParseTuple(args, "sO", &phase, &details)) return NULL;
    if (PyThread_get_thread_ident() == profiled_thread) is_collecting = !strcmp(phase, "start");
    Py_RETURN_NONE;
}

static int list_code(struct dl_phdr_info *object, size_t Py_UNUSED(size), void *list) {
    for (const ElfW(Phdr) *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum; part++) {
        if (part->p_type != PT_LOAD || !(part->p_flags & PF_X)) continue;
        unsigned long long bias = object->dlpi_addr, start = bias + part->p_vaddr;
        PyObject *entry = Py_BuildValue("(KKKy)", start, start + part->p_memsz, bias, object->dlpi_name);
        int failed = !entry || PyList_Append(list, entry);
        Py_XDECREF(entry);
        if (failed) return 1;
    }
    return 0;
}

static PyObject *loaded_code(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    PyObject *list = PyList_New(0);
    if (list && dl_iterate_phdr(list_code, list)) Py_CLEAR(list);
    return list;
}

static PyObject *function_start(PyObject *Py_UNUSED(module), PyObject *address) {
    return PyLong_FromSize_t(cb_function_start((uintptr_t)PyLong_AsUnsignedLongLongMask(address)));
}

static PyMethodDef methods[] = {
    {"start_profile", start_profile, METH_VARARGS, NULL},
    {"stop_profile", stop_profile, METH_NOARGS, NULL},
    {"note_collection", note_collection, METH_VARARGS, NULL},
    {"loaded_code", loaded_code, METH_NOARGS, NULL},
    {"function_start", function_start, METH_O, NULL},
    {NULL, NULL, 0, NULL},
};

int cb_add_profile(PyObject *module) { return PyModule_AddFunctions(module, methods); }
#else
cb_observer *cb_profiler(void) { return NULL; }

int cb_add_profile(PyObject *Py_UNUSED(module)) { return 0; }
#endif
