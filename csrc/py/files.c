/* Copies many small files without the interpreter's lock. Two Python threads would pass the lock at every system call. */
#include "py/module.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { BUFFER_BYTES = 1 << 18 };

static int copy_content(int reading, int writing, char *buffer) {
    for (;;) {
        ssize_t left = read(reading, buffer, BUFFER_BYTES);
        if (!left) return 0;
        if (left < 0 && errno != EINTR) return errno;
        for (const char *at = buffer; left > 0;) {
            ssize_t written = write(writing, at, (size_t)left);
            if (written < 0 && errno != EINTR) return errno;
            if (written > 0) at += written, left -= written;
        }
    }
}

/* Returns 0, or the number of the error. A source that does not exist is no error. */
static int copy_file(int source, int destination, const char *name, int mode, char *buffer) {
    int reading = openat(source, name, O_RDONLY | O_CLOEXEC);
    if (reading < 0) return errno == ENOENT ? 0 : errno;
    int writing = openat(destination, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    int error = writing < 0 ? errno : copy_content(reading, writing, buffer);
    if (writing >= 0 && close(writing) && !error) error = errno;
    close(reading);
    return error;
}

static PyObject *copy_files(PyObject *module, PyObject *arguments) {
    (void)module;
    int source, destination, mode, error = 0;
    const char *name;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(arguments, "iiy#i", &source, &destination, &name, &size, &mode)) return NULL;
    char *buffer = PyMem_RawMalloc(BUFFER_BYTES);
    if (!buffer) return PyErr_NoMemory();
    PyThreadState *state = PyEval_SaveThread();
    for (const char *end = name + size; name < end; name += strlen(name) + 1)
        if ((error = copy_file(source, destination, name, mode, buffer))) break;
    PyEval_RestoreThread(state);
    PyMem_RawFree(buffer);
    errno = error;
    if (error) return PyErr_SetFromErrnoWithFilename(PyExc_OSError, name);
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
    {"copy_files", copy_files, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

int cb_add_files(PyObject *module) { return PyModule_AddFunctions(module, methods); }
