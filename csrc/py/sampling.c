#include "py/module.h"

#include "py/counters.h"
#include "py/heap.h"
#include "py/lanes.h"
#include "py/profile.h"
#include "timers/clock.h"

enum { MAX_SIDES = 256 };

/* Returns the number of bytes that were filled. */
static PyObject *run_plan(cb_sampling *plan, PyObject *lanes, PyObject *pipes, Py_buffer *samples) {
    cb_python_body bodies[CB_LANES] = {{0}};
    int hand_to[MAX_SIDES];
    Py_ssize_t sides = PyTuple_GET_SIZE(pipes);
    plan->lane_count = (size_t)PyTuple_GET_SIZE(lanes);
    bool valid = plan->lane_count && plan->lane_count <= CB_LANES && sides <= MAX_SIDES && plan->samples_per_turn &&
                 plan->round_length && plan->round_length <= plan->length &&
                 plan->max_samples <= (size_t)samples->len / cb_sample_bytes(plan);
    for (size_t i = 0; i < plan->length; i++) valid &= plan->schedule[i] == plan->side || plan->schedule[i] < sides;
    if (!valid) return PyErr_Format(PyExc_ValueError, "the schedule does not fit its lanes, pipes or buffer");
    for (Py_ssize_t i = 0; i < sides; i++)
        if ((hand_to[i] = (int)PyLong_AsLong(PyTuple_GET_ITEM(pipes, i))) == -1 && PyErr_Occurred()) return NULL;
    for (size_t i = 0; i < plan->lane_count; i++)
        if (cb_read_lane(PyTuple_GET_ITEM(lanes, i), &plan->lanes[i], &bodies[i])) return NULL;

    plan->hand_to = hand_to;
    cb_heap heap = {0};
    plan->heap = &heap;
    plan->stir_turns = plan->lanes[CB_BODY].native ? 0 : plan->stir_turns;
    ptrdiff_t count = cb_take_samples(plan, samples->buf);
    cb_heap_release(&heap);
    if (count < 0 && !PyErr_Occurred()) PyErr_SetString(PyExc_OSError, "a pipe between the sides was closed");
    for (size_t i = 0; i < plan->lane_count; i++) cb_release_batch(&bodies[i]);
    return count < 0 ? NULL : PyLong_FromSize_t((size_t)count * cb_sample_bytes(plan));
}

static PyObject *take_samples(PyObject *Py_UNUSED(module), PyObject *args, PyObject *keywords) {
    static char *names[] = {"lanes", "samples", "status", "side", "schedule", "loops", "max_samples", "round_length",
                            "samples_per_turn", "rewarm_loops", "warm_up_ticks", "limit_ticks", "wait_on", "hand_to",
                            "probe_turns", "loop_weights", "stack_offset", "counters", "counted_control", "spin_ticks",
                            "microsecond_ticks", "stir_turns", "reads_usage", NULL};
    PyObject *lanes, *pipes, *counters, *filled = NULL;
    Py_buffer samples, status;
    unsigned long long loops, rewarm_loops, warm_up_ticks, limit_ticks, spin_ticks, microsecond_ticks;
    cb_sampling plan = {.interrupted = PyErr_CheckSignals, .stir = cb_heap_stir, .observer = cb_profiler()};
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "O!w*w*by#KnnnKKKiO!k(dd)nOnKKnp", names, &PyTuple_Type, &lanes, &samples,
                                     &status, &plan.side, &plan.schedule, &plan.length, &loops, &plan.max_samples,
                                     &plan.round_length, &plan.samples_per_turn, &rewarm_loops, &warm_up_ticks,
                                     &limit_ticks, &plan.wait_on, &PyTuple_Type, &pipes, &plan.probe_turns,
                                     &plan.weights.branch, &plan.weights.jump, &plan.stack_offset, &counters,
                                     &plan.counted_control, &spin_ticks, &microsecond_ticks, &plan.stir_turns,
                                     &plan.reads_usage))
        return NULL;
    plan.loops = loops;
    plan.rewarm_loops = rewarm_loops;
    plan.warm_up_ticks = warm_up_ticks;
    plan.limit_ticks = limit_ticks;
    plan.spin_ticks = spin_ticks;
    plan.microsecond_ticks = microsecond_ticks;
    plan.stack_offset %= 4096;
    plan.status = status.buf;
    if (status.len < 16) PyErr_SetString(PyExc_ValueError, "the status page is too small");
    else if (counters == Py_None || (plan.counters = cb_group_from_object(counters)))
        filled = run_plan(&plan, lanes, pipes, &samples);
    PyBuffer_Release(&samples);
    PyBuffer_Release(&status);
    return filled;
}

static PyObject *time_chains(PyObject *Py_UNUSED(module), PyObject *arg) {
    unsigned long turns = PyLong_AsUnsignedLong(arg);
    if (PyErr_Occurred()) return NULL;
    cb_chain_ticks ticks = cb_time_chains(turns ? turns : 1);
    return Py_BuildValue("(dddd)", ticks.cycle, ticks.multiply, ticks.branch, ticks.jump);
}

static PyObject *await_free_core(PyObject *Py_UNUSED(module), PyObject *args) {
    unsigned long probe_turns;
    cb_loop_weights weights;
    double clean_ratio;
    unsigned long long patience_ticks;
    if (!PyArg_ParseTuple(args, "k(dd)dK", &probe_turns, &weights.branch, &weights.jump, &clean_ratio, &patience_ticks))
        return NULL;
    return PyBool_FromLong(cb_await_free_core(probe_turns, weights, clean_ratio, patience_ticks));
}

static PyObject *ticks_fenced(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    return PyLong_FromUnsignedLongLong(cb_now_fenced());
}

static PyMethodDef methods[] = {
    {"take_samples", CB_METHOD(take_samples), METH_VARARGS | METH_KEYWORDS, NULL},
    {"time_chains", time_chains, METH_O, NULL},
    {"await_free_core", await_free_core, METH_VARARGS, NULL},
    {"ticks_fenced", ticks_fenced, METH_NOARGS, NULL},
    {NULL, NULL, 0, NULL},
};

int cb_add_sampling(PyObject *module) {
    if (PyModule_AddIntConstant(module, "CHAIN_LENGTH", CB_CHAIN_LENGTH)) return -1;
    if (PyModule_AddIntConstant(module, "SAMPLE_BYTES", sizeof(cb_sample))) return -1;
    return PyModule_AddFunctions(module, methods);
}
