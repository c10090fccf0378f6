#include "py/python_stack.h"

#if CB_CAN_PROFILE
#include <stdbool.h>
#include <stddef.h>
#include <sys/mman.h>

#define Py_BUILD_CORE
#if PY_VERSION_HEX >= 0x030E0000
#include <internal/pycore_interpframe_structs.h>
#else
#include <internal/pycore_frame.h>
#endif

#if PY_VERSION_HEX >= 0x030E0000
#define CODE_OF(frame) ((PyCodeObject *)((frame)->f_executable.bits & ~(uintptr_t)3))
#define IS_ENTRY(frame) ((frame)->owner >= FRAME_OWNED_BY_INTERPRETER)
#elif PY_VERSION_HEX >= 0x030D0000
#define CODE_OF(frame) ((PyCodeObject *)(frame)->f_executable)
#define IS_ENTRY(frame) ((frame)->owner == FRAME_OWNED_BY_CSTACK)
#elif PY_VERSION_HEX >= 0x030C0000
#define CODE_OF(frame) ((frame)->f_code)
#define IS_ENTRY(frame) ((frame)->owner == FRAME_OWNED_BY_CSTACK)
#else
#define CODE_OF(frame) ((frame)->f_code)
#define IS_ENTRY(frame) false
#endif

#if PY_VERSION_HEX >= 0x030D0000
#define RUNNING_FRAME(thread) ((thread)->current_frame)
#define INSTRUCTION_OF(frame) ((const char *)(frame)->instr_ptr)
#else
#define RUNNING_FRAME(thread) ((thread)->cframe->current_frame)
#define INSTRUCTION_OF(frame) ((const char *)(frame)->prev_instr)
#endif

enum { SLOTS = 1 << 15, MAX_FUNCTIONS = SLOTS / 2, TEXT_BYTES = 1 << 24, MAX_LENGTH = 4096 };

typedef struct {
    int kind;
    Py_ssize_t length;
    const char *data;
} text;

/* A code object may be freed before the profile ends, so its names are copied when it is first seen. */
typedef struct {
    const void *code, *name_object;
    int first_line;
    text name, file;
} function;

static struct {
    PyThreadState *thread;
    const _PyInterpreterFrame *base;
    size_t count, used_bytes;
    uint16_t slots[SLOTS]; /* an index into `functions`, plus 1 */
    function functions[MAX_FUNCTIONS];
    _Alignas(4) char texts[TEXT_BYTES];
} *seen;

int cb_python_stacks_open(void) {
    seen = mmap(NULL, sizeof *seen, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (seen == MAP_FAILED) return PyErr_NoMemory(), -1;
    seen->thread = PyThreadState_Get();
    return 0;
}

void cb_python_stacks_start_here(void) { seen->base = RUNNING_FRAME(seen->thread); }

static bool copy_text(PyObject *string, text *copy) {
    if (Py_TYPE(string) != &PyUnicode_Type || (size_t)PyUnicode_GET_LENGTH(string) > MAX_LENGTH) return false;
    *copy = (text){(int)PyUnicode_KIND(string), PyUnicode_GET_LENGTH(string), seen->texts + seen->used_bytes};
    size_t bytes = (size_t)(copy->length * copy->kind);
    if (seen->used_bytes + bytes > TEXT_BYTES) return false;
    memcpy(seen->texts + seen->used_bytes, PyUnicode_DATA(string), bytes);
    seen->used_bytes += (bytes + 3) / 4 * 4;
    return true;
}

/* -1 if there is no room for it, or it is no code object. */
static int index_of(PyCodeObject *code) {
    if (!code || Py_TYPE(code) != &PyCode_Type) return -1;
    size_t at = (uintptr_t)code / 16 * 2654435761u % SLOTS;
    for (; seen->slots[at]; at = (at + 1) % SLOTS) {
        const function *known = &seen->functions[seen->slots[at] - 1];
        if (known->code == code && known->name_object == code->co_qualname && known->first_line == code->co_firstlineno)
            return seen->slots[at] - 1;
    }
    function found = {.code = code, .name_object = code->co_qualname, .first_line = code->co_firstlineno};
    if (seen->count == MAX_FUNCTIONS || !copy_text(code->co_qualname, &found.name) ||
        !copy_text(code->co_filename, &found.file))
        return -1;
    seen->functions[seen->count] = found;
    seen->slots[at] = (uint16_t)++seen->count;
    return (int)seen->count - 1;
}

static void read_position(const _PyInterpreterFrame *frame, int position[4]) {
    PyCodeObject *code = CODE_OF(frame);
    ptrdiff_t offset = INSTRUCTION_OF(frame) - code->co_code_adaptive;
    if (offset >= 0 && offset < 2 * Py_SIZE(code))
        PyCode_Addr2Location(code, (int)offset, &position[0], &position[2], &position[1], &position[3]);
}

void cb_read_python_stack(cb_python_stack *stack) {
    stack->count = stack->evaluator = 0;
    memset(stack->position, -1, sizeof stack->position);
    const _PyInterpreterFrame *frame = RUNNING_FRAME(seen->thread);
    for (int steps = 0; frame && frame != seen->base && steps < CB_MAX_FRAMES; frame = frame->previous, steps++) {
        int index = IS_ENTRY(frame) ? -1 : index_of(CODE_OF(frame));
        if (index >= 0 && !stack->count) read_position(frame, stack->position);
        if (index >= 0) stack->functions[stack->count++] = (uint64_t)index;
#if PY_VERSION_HEX >= 0x030C0000
        if (!stack->evaluator && stack->count && IS_ENTRY(frame)) stack->evaluator = (uintptr_t)frame;
#else
        stack->evaluator = (uintptr_t)seen->thread->cframe;
#endif
    }
}

static PyObject *string_of(text copy) { return PyUnicode_FromKindAndData(copy.kind, copy.data, copy.length); }

PyObject *cb_python_stacks_close(void) {
    PyObject *list = PyList_New((Py_ssize_t)seen->count);
    for (size_t i = 0; list && i < seen->count; i++) {
        const function *each = &seen->functions[i];
        PyObject *entry = Py_BuildValue("(NNi)", string_of(each->name), string_of(each->file), each->first_line);
        if (entry) PyList_SET_ITEM(list, (Py_ssize_t)i, entry);
        else Py_CLEAR(list);
    }
    munmap(seen, sizeof *seen);
    return list;
}
#endif
