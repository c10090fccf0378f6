#include "py/lanes.h"

void cb_release_batch(cb_python_body *body) {
    Py_CLEAR(body->result);
    Py_CLEAR(body->iterator);
    Py_CLEAR(body->inputs);
}

/* `inputs` outlives the batch, so that freeing fresh inputs is not timed. */
static int prepare_batch(cb_lane *lane, uint64_t loops) {
    cb_python_body *body = lane->context;
    body->inputs = PyObject_CallFunction(body->prepare, "K", (unsigned long long)loops);
    body->iterator = body->inputs ? PyObject_GetIter(body->inputs) : NULL;
    return body->iterator ? 0 : -1;
}

static int run_batch(cb_lane *lane) {
    cb_python_body *body = lane->context;
    body->result = PyObject_CallOneArg(body->run, body->iterator);
    return body->result ? 0 : -1;
}

static int64_t finish_batch(cb_lane *lane) {
    cb_python_body *body = lane->context;
    int overflow;
    int64_t ticks = PyLong_CheckExact(body->result) ? PyLong_AsLongLongAndOverflow(body->result, &overflow) : -1;
    cb_release_batch(body);
    return ticks;
}

int cb_read_lane(PyObject *entry, cb_lane *lane, cb_python_body *body) {
    if (!PyArg_ParseTuple(entry, "OO", &body->run, &body->prepare)) return -1;
    if (!PyLong_Check(body->run)) {
        *lane = (cb_lane){NULL, prepare_batch, run_batch, finish_batch, body};
        return 0;
    }
    lane->native = (void (*)(uint64_t))(uintptr_t)PyLong_AsVoidPtr(body->run);
    if (!lane->native && !PyErr_Occurred()) PyErr_SetString(PyExc_ValueError, "a null body");
    return lane->native ? 0 : -1;
}
