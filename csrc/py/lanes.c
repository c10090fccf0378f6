#include "py/lanes.h"

#include "py/inputs.h"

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
    if (PyBytes_CheckExact(body->result) && PyBytes_GET_SIZE(body->result) == sizeof body->launch) {
        lane->launch = memcpy(&body->launch, PyBytes_AS_STRING(body->result), sizeof body->launch);
        ticks = (int64_t)body->launch.ticks;
    }
    cb_release_batch(body);
    return ticks;
}

static int renew_inputs(cb_lane *lane, uint64_t loops) {
    cb_inputs_renew(lane->context, loops);
    return 0;
}

int cb_read_lane(PyObject *entry, cb_lane *lane, cb_python_body *body) {
    unsigned long long stretch = UINT64_MAX;
    if (!PyArg_ParseTuple(entry, "OO|K", &body->run, &body->prepare, &stretch)) return -1;
    if (!stretch) return PyErr_SetString(PyExc_ValueError, "an empty stretch"), -1;
    if (!PyLong_Check(body->run)) {
        *lane = (cb_lane){NULL, stretch, prepare_batch, run_batch, finish_batch, body, NULL};
        return 0;
    }
    *lane = (cb_lane){.native = (void (*)(uint64_t))(uintptr_t)PyLong_AsVoidPtr(body->run), .stretch = stretch};
    if (!lane->native && !PyErr_Occurred()) PyErr_SetString(PyExc_ValueError, "a null body");
    if (!lane->native || body->prepare == Py_None) return lane->native ? 0 : -1;
    lane->prepare = renew_inputs;
    return (lane->context = cb_inputs_from_object(body->prepare)) ? 0 : -1;
}
