/* The native stack of an interrupted thread, by GCC's own unwinder where that is installed. */
#ifndef CB_NATIVE_STACK_H
#define CB_NATIVE_STACK_H

#include <stddef.h>
#include <stdint.h>

void cb_unwinder_load(void);

/* For a signal handler that interrupted `pc`. Gives an address within each call, innermost first, up to the frame
 * that holds the stack address `outer`, and returns their number. */
size_t cb_native_stack(uintptr_t pc, uintptr_t outer, uint64_t *addresses, size_t room);

/* Where the function around an address starts, even in a stripped library. 0 if that is not known. */
uintptr_t cb_function_start(uintptr_t address);

#endif
