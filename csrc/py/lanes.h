/* A body's runner, as a lane that C can drive. */
#ifndef CB_PY_LANES_H
#define CB_PY_LANES_H

#include "py/module.h"

#include "sampling/sampler.h"

typedef struct {
    PyObject *run, *prepare; /* borrowed */
    PyObject *inputs, *iterator, *result;
    cb_launch launch;
} cb_python_body;

/* `entry` is a value of `Body.runners`, and `body` starts as zeros. Returns 0, or -1 with an exception set. */
int cb_read_lane(PyObject *entry, cb_lane *lane, cb_python_body *body);

/* Frees what a batch that failed has left. */
void cb_release_batch(cb_python_body *body);

#endif
