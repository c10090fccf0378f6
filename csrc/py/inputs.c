/* A native function's buffers, and what renews their content. */
#include "py/inputs.h"

#include "sampling/buffer.h"

static const char BUFFER[] = "cyclebench.buffer", INPUTS[] = "cyclebench.inputs";

static void free_buffer(PyObject *capsule) {
    cb_buffer *buffer = PyCapsule_GetPointer(capsule, BUFFER);
    cb_buffer_close(buffer);
    PyMem_Free(buffer);
}

static PyObject *random_buffer(PyObject *Py_UNUSED(module), PyObject *args) {
    Py_ssize_t bytes, slack_bytes;
    int fill;
    unsigned long long seed;
    if (!PyArg_ParseTuple(args, "nCKn", &bytes, &fill, &seed, &slack_bytes)) return NULL;
    cb_buffer *buffer = PyMem_Malloc(sizeof *buffer);
    if (!buffer) return PyErr_NoMemory();
    int error = cb_buffer_open(buffer, (size_t)bytes, (char)fill, seed, (size_t)slack_bytes);
    PyObject *owner = error ? NULL : PyCapsule_New(buffer, BUFFER, free_buffer);
    if (owner)
        return Py_BuildValue("(NNN)", PyLong_FromVoidPtr(buffer->data), PyMemoryView_FromMemory(buffer->data, bytes, PyBUF_WRITE),
                             owner);
    if (error) {
        errno = error;
        PyErr_SetFromErrno(PyExc_OSError);
    } else {
        cb_buffer_close(buffer);
    }
    PyMem_Free(buffer);
    return NULL;
}

static void free_inputs(PyObject *capsule) { PyMem_Free(PyCapsule_GetPointer(capsule, INPUTS)); }

static int read_input(PyObject *entry, cb_input *input) {
    Py_ssize_t bytes, renewed_bytes;
    int fill;
    unsigned long long seed, contents, kept;
    if (!PyArg_ParseTuple(entry, "nnCKKK", &bytes, &renewed_bytes, &fill, &seed, &contents, &kept)) return -1;
    *input = (cb_input){(size_t)bytes, (size_t)renewed_bytes, (char)fill, seed, contents, (const void *)(uintptr_t)kept};
    return 0;
}

static PyObject *new_inputs(PyObject *Py_UNUSED(module), PyObject *args) {
    unsigned long long rows, first, restore;
    PyObject *entries;
    int cold;
    if (!PyArg_ParseTuple(args, "KO!KpK", &rows, &PyList_Type, &entries, &first, &cold, &restore)) return NULL;
    size_t count = (size_t)PyList_GET_SIZE(entries);
    cb_inputs *inputs = PyMem_Malloc(sizeof *inputs + count * sizeof(cb_input));
    if (!inputs) return PyErr_NoMemory();
    *inputs = (cb_inputs){(void **)(uintptr_t)rows, first, cold, (void (*)(void))(uintptr_t)restore, count};
    PyObject *capsule = PyCapsule_New(inputs, INPUTS, free_inputs);
    if (!capsule) PyMem_Free(inputs);
    for (size_t i = 0; capsule && i < count; i++)
        if (read_input(PyList_GET_ITEM(entries, i), &inputs->inputs[i])) Py_CLEAR(capsule);
    return capsule;
}

cb_inputs *cb_inputs_from_object(PyObject *capsule) { return PyCapsule_GetPointer(capsule, INPUTS); }

static PyObject *renew_inputs(PyObject *Py_UNUSED(module), PyObject *capsule) {
    cb_inputs *inputs = cb_inputs_from_object(capsule);
    if (!inputs) return NULL;
    cb_inputs_renew(inputs, 1);
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
    {"random_buffer", random_buffer, METH_VARARGS, NULL},
    {"new_inputs", new_inputs, METH_VARARGS, NULL},
    {"renew_inputs", renew_inputs, METH_O, NULL},
    {NULL, NULL, 0, NULL},
};

int cb_add_inputs(PyObject *module) {
    if (PyModule_AddObjectRef(module, "CAN_FLUSH", cb_can_flush ? Py_True : Py_False)) return -1;
    return PyModule_AddFunctions(module, methods);
}
