/* What a worker needs from the system, without importing ctypes or resource. */
#include "py/module.h"

#include <dlfcn.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#ifdef __APPLE__
#include <libproc.h>
#include <mach-o/dyld.h>
#endif
#ifdef __linux__
#include <sys/prctl.h>
#endif

enum { MAX_POINTERS = 128, TEXT_BYTES = 256 };

/* Libraries stay loaded: a target may have left threads or exit handlers behind. */
static PyObject *find_symbol(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *path;
    const char *name;
    if (!PyArg_ParseTuple(args, "O&s", PyUnicode_FSConverter, &path, &name)) return NULL;
    void *library = dlopen(PyBytes_AS_STRING(path), RTLD_NOW | RTLD_LOCAL);
    Py_DECREF(path);
    if (!library) return PyErr_Format(PyExc_OSError, "%s", dlerror());
    void *symbol = dlsym(library, name);
    return symbol ? PyLong_FromVoidPtr(symbol) : Py_NewRef(Py_None);
}

static PyObject *call_hook(PyObject *Py_UNUSED(module), PyObject *args) {
    unsigned long long address, size;
    PyObject *list;
    if (!PyArg_ParseTuple(args, "KKO!", &address, &size, &PyList_Type, &list)) return NULL;
    if (PyList_GET_SIZE(list) > MAX_POINTERS) return PyErr_Format(PyExc_ValueError, "too many parameters");
    void *pointers[MAX_POINTERS] = {0};
    for (Py_ssize_t i = 0; i < PyList_GET_SIZE(list); i++) pointers[i] = PyLong_AsVoidPtr(PyList_GET_ITEM(list, i));
    if (PyErr_Occurred()) return NULL;
    char text[TEXT_BYTES] = "";
    ((void (*)(uint64_t, void **, char *))(uintptr_t)address)(size, pointers, text);
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strnlen(text, TEXT_BYTES), "backslashreplace");
}

static PyObject *die_with_parent(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
#ifdef __linux__
    prctl(PR_SET_PDEATHSIG, SIGKILL);
#endif
    Py_RETURN_NONE;
}

static PyObject *adopt_orphans(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
#ifdef __linux__
    prctl(PR_SET_CHILD_SUBREAPER, 1);
#endif
    Py_RETURN_NONE;
}

static PyObject *page_faults(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    struct rusage usage;
    if (getrusage(RUSAGE_SELF, &usage)) return PyErr_SetFromErrno(PyExc_OSError);
    return PyLong_FromLong(usage.ru_minflt + usage.ru_majflt);
}

static PyObject *children_cpu_ns(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    struct rusage usage;
    if (getrusage(RUSAGE_CHILDREN, &usage)) return PyErr_SetFromErrno(PyExc_OSError);
    long long seconds = (long long)usage.ru_utime.tv_sec + usage.ru_stime.tv_sec;
    return PyLong_FromLongLong((seconds * 1000000 + usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1000);
}

/* On macOS, `os` has `waitid` only from Python 3.13. */
static PyObject *has_children(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    siginfo_t ended;
    return PyBool_FromLong(!waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT));
}

/* These two stand in for /proc on macOS, and give nothing elsewhere. */
static PyObject *mach_threads(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
#ifdef __APPLE__
    struct proc_taskinfo task;
    if (proc_pidinfo(getpid(), PROC_PIDTASKINFO, 0, &task, sizeof task) == sizeof task) return PyLong_FromLong(task.pti_threadnum);
#endif
    return PyLong_FromLong(0);
}

static PyObject *dyld_images(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    PyObject *paths = PyList_New(0);
#ifdef __APPLE__
    const char *name;
    for (uint32_t i = 0; paths && (name = _dyld_get_image_name(i)); i++) {
        PyObject *path = PyUnicode_DecodeFSDefault(name);
        if (!path || PyList_Append(paths, path)) Py_CLEAR(paths);
        Py_XDECREF(path);
    }
#endif
    return paths;
}

static PyMethodDef methods[] = {
    {"has_children", has_children, METH_NOARGS, NULL},
    {"mach_threads", mach_threads, METH_NOARGS, NULL},
    {"dyld_images", dyld_images, METH_NOARGS, NULL},
    {"page_faults", page_faults, METH_NOARGS, NULL},
    {"children_cpu_ns", children_cpu_ns, METH_NOARGS, NULL},
    {"find_symbol", find_symbol, METH_VARARGS, NULL},
    {"call_hook", call_hook, METH_VARARGS, NULL},
    {"adopt_orphans", adopt_orphans, METH_NOARGS, NULL},
    {"die_with_parent", die_with_parent, METH_NOARGS, NULL},
    {NULL, NULL, 0, NULL},
};

int cb_add_native(PyObject *module) { return PyModule_AddFunctions(module, methods); }
