#ifndef CB_PY_INPUTS_H
#define CB_PY_INPUTS_H

#include "py/module.h"

#include "sampling/inputs.h"

/* What `new_inputs` made, or null with an exception set. */
cb_inputs *cb_inputs_from_object(PyObject *capsule);

#endif
