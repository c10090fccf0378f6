/* The calling thread's Python frames, read in a signal handler from the interpreter's own structures. */
#ifndef CB_PY_PYTHON_STACK_H
#define CB_PY_PYTHON_STACK_H

#include "py/module.h"

#include <stdint.h>

#include "profile/supported.h"

#define CB_CAN_PROFILE (CB_CAN_OBSERVE && PY_VERSION_HEX < 0x03100000)

enum { CB_MAX_FRAMES = 512 };

typedef struct {
    size_t count;
    uint64_t functions[CB_MAX_FRAMES]; /* innermost first, as indices into the list that `close` gives */
    int position[4];                   /* of the innermost: as in `co_positions()`, with -1 for None */
    uintptr_t evaluator;               /* an address in the C frame that runs the innermost, or 0 */
} cb_python_stack;

/* Returns 0, or -1 with an exception set. */
int cb_python_stacks_open(void);

/* The frames that are running now are no part of the stacks that follow. */
void cb_python_stacks_start_here(void);

void cb_read_python_stack(cb_python_stack *stack);

/* A list with the qualified name, the file and the first line of each function that was seen. */
PyObject *cb_python_stacks_close(void);

#endif
