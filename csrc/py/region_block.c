/* What region() returns: a context manager and a decorator.
 *
 * Usually the object is entered once and dropped. One that is kept may be open many times at once, in threads,
 * tasks and recursive calls, so each entry notes where it began, and an exit takes the entry that fits it best.
 */
#include "py/regions.h"

enum { CHAINS = 256 };

typedef struct {
    const void *frame, *context, *thread;
} place;

typedef struct open_entry {
    cb_entry entry;
    place began;
    uint64_t context_switches;
    struct open_entry *next;
} open_entry;

typedef struct {
    PyObject_HEAD
    vectorcallfunc vectorcall;
    cb_region *region;
    bool first_is_open;
    size_t more_count;
    open_entry **more; /* CHAINS lists, by thread and context, the newest entry first. All are newer than `first`. */
    open_entry first;
} block;

/* The addresses are only ever compared. A coroutine's frame keeps its address while it is suspended. */
static inline place place_of(PyThreadState *thread) {
#if PY_VERSION_HEX >= 0x030D0000
    return (place){thread->current_frame, thread->context, thread};
#else
    return (place){thread->cframe->current_frame, thread->context, thread};
#endif
}

static size_t chain_of(place at) {
    return (size_t)(((uint64_t)(uintptr_t)at.context ^ (uintptr_t)at.thread) * 0x9e3779b97f4a7c15u >> 56) % CHAINS;
}

/* The frame differs under ExitStack, and the thread or the context when a generator is resumed elsewhere. */
enum { SAME_THREAD = 1, SAME_FRAME = 2, SAME_TASK = 4, PERFECT_FIT = 7 };

static int fit(place began, place ended) {
    bool thread = began.thread == ended.thread;
    return thread * SAME_THREAD + (began.frame == ended.frame) * SAME_FRAME +
           (thread && began.context == ended.context) * SAME_TASK;
}

static open_entry *add_entry(block *self, place at) {
    if (!self->more && !(self->more = PyMem_Calloc(CHAINS, sizeof *self->more))) return NULL;
    open_entry *added = PyMem_Malloc(sizeof *added), **chain = &self->more[chain_of(at)];
    if (!added) return NULL;
    added->next = *chain;
    self->more_count++;
    return *chain = added;
}

/* Unlinks the best of `more`, or returns NULL if `first` fits better. */
static open_entry *take_entry(block *self, place at) {
    open_entry **best = NULL;
    int best_fit = -1, first_fit = self->first_is_open ? fit(self->first.began, at) : -1;
    for (size_t i = 0, own = chain_of(at); i < CHAINS; i++) {
        for (open_entry **link = &self->more[(own + i) % CHAINS]; *link && best_fit < PERFECT_FIT;
             link = &(*link)->next) {
            int this_fit = fit((*link)->began, at);
            if (this_fit > best_fit) best = link, best_fit = this_fit;
        }
        if (best_fit >= SAME_TASK || first_fit >= SAME_TASK) break; /* No other chain has this task's entries. */
    }
    if (!best || first_fit > best_fit) return NULL;
    open_entry *taken = *best;
    *best = taken->next;
    self->more_count--;
    return taken;
}

static inline Py_ALWAYS_INLINE PyObject *enter(block *self) {
    PyThreadState *thread = PyThreadState_Get();
    open_entry *open = &self->first;
    Py_BEGIN_CRITICAL_SECTION(self);
    if (CB_LIKELY(!self->first_is_open && !self->more_count))
        self->first_is_open = true;
    else
        open = add_entry(self, place_of(thread));
    if (CB_LIKELY(open)) {
        open->began = place_of(thread);
        open->context_switches = thread->context_ver;
        if (cb_entry_open(&open->entry, self->region)) cb_entry_start(&open->entry);
    }
    Py_END_CRITICAL_SECTION();
    return open ? Py_NewRef(self) : PyErr_NoMemory();
}

/* Whether the running code could have been set aside for another task. Plain code that runs a whole event loop
 * inside its block cannot. */
static bool can_suspend(void) {
    if (PyDict_GetItemString(PyImport_GetModuleDict(), "greenlet")) return true;
    bool found = false;
    PyFrameObject *frame = PyThreadState_GetFrame(PyThreadState_Get());
    while (frame && !found) {
        PyCodeObject *code = PyFrame_GetCode(frame);
        found = code->co_flags & (CO_COROUTINE | CO_ASYNC_GENERATOR | CO_GENERATOR);
        Py_DECREF(code);
        Py_SETREF(frame, PyFrame_GetBack(frame));
    }
    Py_XDECREF(frame);
    PyErr_Clear();
    return found;
}

/* Event loops and greenlets switch the context at every switch of task, and the interpreter counts those. */
static void stop_events(open_entry *open) {
    cb_counts *counts = open->entry.counts;
    cb_probe_stop(open->entry.probe, counts, CB_FORM_BLOCK);
    if (open->context_switches != PyThreadState_Get()->context_ver && can_suspend())
        counts->state = CB_COUNTS_SUSPENDED;
}

static inline Py_ALWAYS_INLINE PyObject *leave(block *self) {
    /* With regions off, not even the timer is read. */
    uint64_t end_ticks = CB_LIKELY(self->first.entry.probe || self->more) ? cb_now() : 0;
    open_entry open, *taken = NULL;
    open.entry.probe = NULL;
    Py_BEGIN_CRITICAL_SECTION(self);
    if (!CB_LIKELY(!self->more_count)) taken = take_entry(self, place_of(PyThreadState_Get()));
    if (taken) {
        open = *taken;
        PyMem_Free(taken);
    } else if (CB_LIKELY(self->first_is_open)) {
        open = self->first;
        self->first_is_open = false;
    }
    Py_END_CRITICAL_SECTION();
    if (CB_LIKELY(open.entry.probe)) {
        if (!CB_LIKELY(!open.entry.counts)) stop_events(&open);
        if (cb_entry_close(&open.entry, self->region, CB_FORM_BLOCK, cb_entry_elapsed_ns(&open.entry, end_ticks),
                           open.entry.probe->overhead_ns[CB_FORM_BLOCK]))
            return NULL;
    }
    Py_RETURN_NONE;
}

/* The object is its own bound __enter__ and __exit__, told apart by their arguments. A `with` statement would
 * otherwise make and free two method objects, which costs more than all the rest. */
static PyObject *block_call(PyObject *self, PyObject *const *args, size_t count_and_flag, PyObject *keywords) {
    Py_ssize_t count = keywords && PyTuple_GET_SIZE(keywords) ? -1 : PyVectorcall_NARGS(count_and_flag);
    if (count == 3) return leave((block *)self);
    if (count == 0) return enter((block *)self);
    if (count == 1) return cb_call_hook("decorate", "(OO)", self, args[0]);
    return PyErr_Format(PyExc_TypeError, "a region decorates one function");
}

PyObject *cb_block_new(cb_region *region) {
    block *self = PyObject_New(block, &cb_block_type);
    if (!self) {
        Py_DECREF(region);
        return NULL;
    }
    self->vectorcall = block_call;
    self->region = region;
    self->first_is_open = false;
    self->first.entry.probe = NULL;
    self->more_count = 0;
    self->more = NULL;
    return (PyObject *)self;
}

cb_region *cb_block_region(PyObject *self) { return ((block *)self)->region; }

static void abandon(cb_entry *entry) {
    if (entry->counts) cb_probe_stop(entry->probe, entry->counts, CB_FORM_BLOCK);
    PyMem_Free(entry->counts);
}

static void block_dealloc(block *self) {
    if (self->first_is_open) abandon(&self->first.entry);
    if (self->more) {
        for (int i = 0; i < CHAINS; i++) {
            for (open_entry *open = self->more[i], *next; open; open = next) {
                next = open->next;
                abandon(&open->entry);
                PyMem_Free(open);
            }
        }
        PyMem_Free(self->more);
    }
    Py_DECREF(self->region);
    PyObject_Free(self);
}

static PyObject *block_repr(block *self) { return PyUnicode_FromFormat("<region %R>", self->region->name); }

/* An object that keeps a region can be copied, and sent to another process. */
static PyObject *block_reduce(block *self, PyObject *Py_UNUSED(unused)) {
    return Py_BuildValue("N(O)", cb_attribute(cb_regions.hooks, "reopen"), self->region->name);
}

/* For `async with`: an awaitable that is done at once, so that no coroutine's cost falls inside the region. */
static PyObject *done_next(PyObject *Py_UNUSED(self)) { return NULL; }

static PyAsyncMethods done_async = {.am_await = PyObject_SelfIter};

static PyTypeObject done_type = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "cyclebench._core.RegionDone",
    .tp_basicsize = sizeof(PyObject),
    .tp_as_async = &done_async,
    .tp_iter = PyObject_SelfIter,
    .tp_iternext = done_next,
};

static PyObject *done;

static PyObject *done_after(PyObject *result) {
    Py_XDECREF(result);
    return result ? Py_NewRef(done) : NULL;
}

static PyObject *block_aenter(block *self, PyObject *Py_UNUSED(unused)) { return done_after(enter(self)); }

static PyObject *block_aexit(block *self, PyObject *Py_UNUSED(args)) { return done_after(leave(self)); }

static PyMethodDef block_methods[] = {
    {"__aenter__", CB_METHOD(block_aenter), METH_NOARGS, NULL},
    {"__aexit__", CB_METHOD(block_aexit), METH_VARARGS, NULL},
    {"__reduce__", CB_METHOD(block_reduce), METH_NOARGS, NULL},
    {NULL, NULL, 0, NULL},
};

PyTypeObject cb_block_type = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "cyclebench._core.RegionBlock",
    .tp_doc = "A named region: use it in a `with` statement, or as a decorator.",
    .tp_basicsize = sizeof(block),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL,
    .tp_vectorcall_offset = offsetof(block, vectorcall),
    .tp_call = PyVectorcall_Call,
    .tp_dealloc = (destructor)block_dealloc,
    .tp_repr = (reprfunc)block_repr,
    .tp_methods = block_methods,
};

static PyObject *method_get(PyObject *method, PyObject *instance, PyObject *Py_UNUSED(type)) {
    return Py_NewRef(instance ? instance : method);
}

/* ExitStack calls type(block).__enter__(block). */
static PyObject *method_call(PyObject *Py_UNUSED(method), PyObject *args, PyObject *Py_UNUSED(keywords)) {
    Py_ssize_t count = PyTuple_GET_SIZE(args);
    if ((count != 1 && count != 4) || !Py_IS_TYPE(PyTuple_GET_ITEM(args, 0), &cb_block_type))
        return PyErr_Format(PyExc_TypeError, "expected a region, and for __exit__ three more arguments");
    return block_call(PyTuple_GET_ITEM(args, 0), NULL, (size_t)count - 1, NULL);
}

static PyTypeObject method_type = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "cyclebench._core.RegionMethod",
    .tp_basicsize = sizeof(PyObject),
    .tp_descr_get = method_get,
    .tp_call = method_call,
};

int cb_add_region_block(PyObject *module) {
    if (PyType_Ready(&method_type) || PyModule_AddType(module, &cb_block_type)) return -1;
    if (PyType_Ready(&done_type) || !(done = PyType_GenericAlloc(&done_type, 0))) return -1;
    PyObject *method = PyType_GenericAlloc(&method_type, 0);
    int failed = !method || PyDict_SetItemString(cb_block_type.tp_dict, "__enter__", method) ||
                 PyDict_SetItemString(cb_block_type.tp_dict, "__exit__", method);
    Py_XDECREF(method);
    PyType_Modified(&cb_block_type);
    return -failed;
}
