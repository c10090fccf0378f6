/* What a target gives the sampler. It includes little, so that it clashes with little in the user's source. */
#ifndef CB_TARGET_H
#define CB_TARGET_H

#include <linux/compiler.h>
#include <linux/types.h>

#include "cyclebench/timer.h"

#define CB_TEXT_BYTES 96

/* The cost of one call, overhead included. No call that is kept comes near 2**32 of either. */
struct cb_reading {
    u32 ticks, cycles;
};

struct cb_buffer {
    u32 element_bytes;
    char fill; /* i for random bits, b for bools, f for floats, d for doubles */
};

/* Only `body` and `empty` are required. */
struct cb_target {
    void (*body)(struct cb_reading *reading);
    void (*empty)(struct cb_reading *reading);
    bool (*absent)(void);
    void (*bind)(uint64_t size, void **buffers, char *text);
    void (*unbind)(void);
    /* Writes `returned VALUE`, `retries COUNT CALLS` or `broken REASON`. */
    void (*report)(char *text);
    const struct cb_buffer *buffers;
    unsigned int buffer_count;
    bool vector; /* every function above needs the FPU guards */
};

enum cb_counter_read { CB_NO_COUNTER, CB_READ_DIRECTLY, CB_READ_BY_DRIVER };
extern enum cb_counter_read cb_counter_read;
extern unsigned int cb_counter_index;
u32 cb_counter_by_driver(void);
__attribute__((format(printf, 2, 3))) void cb_print(char *text, const char *format, ...);

CB_INLINE u32 cb_counter_directly(void) {
    unsigned long count = 0;
#if defined(__x86_64__)
    __asm__ __volatile__("rdpmc\n\tlfence" : "=a"(count) : "c"(cb_counter_index) : "rdx", "memory");
#elif defined(__aarch64__)
    __asm__ __volatile__("mrs %0, pmccntr_el0\n\tisb" : "=r"(count) : : "memory");
#endif
    return (u32)count;
}

CB_INLINE void cb_fence(void) {
#if defined(__x86_64__)
    __asm__ __volatile__("lfence" : : : "memory");
#elif defined(__aarch64__)
    __asm__ __volatile__("isb" : : : "memory");
#else
    (void)cb_ticks_fenced();
#endif
}

/* A driver that stores the count runs on into what follows, so a fence holds that back. */
CB_INLINE u32 cb_fenced_by_driver(void) {
    u32 count = cb_counter_by_driver();
    cb_fence();
    return count;
}

#define CB_COUNTED(read, call) \
    cb_start = cb_ticks_fenced(), cb_cycles = read(), call, cb_fence(), cb_cycles = read() - cb_cycles

#ifndef __nocfi
#define __nocfi
#endif

/* Hides where a value came from, so that a body's code and its empty twin's are the same from here on. */
#define CB_OPAQUE(variable) __asm__ __volatile__("" : "+r"(variable))

/* Defines a function that times `call`, after the untimed statements `prepare`.
 * Each has its own call site, which therefore always predicts well. */
#define CB_TIMED(name, prepare, call)                                                           \
    static __nocfi __attribute__((flatten, aligned(64))) void name(struct cb_reading *cb_out) { \
        u32 cb_start, cb_cycles = 0;                                                            \
        prepare;                                                                                \
        if (cb_counter_read == CB_READ_DIRECTLY) {                                              \
            CB_COUNTED(cb_counter_directly, call);                                              \
            cb_out->ticks = (u32)cb_ticks_fenced() - cb_start;                                  \
        } else if (cb_counter_read == CB_READ_BY_DRIVER) {                                      \
            CB_COUNTED(cb_fenced_by_driver, call);                                              \
            cb_out->ticks = (u32)cb_ticks_fenced() - cb_start;                                  \
        } else {                                                                                \
            cb_start = cb_ticks_fenced(), call;                                                 \
            cb_out->ticks = (u32)cb_ticks_fenced() - cb_start;                                  \
        }                                                                                       \
        cb_out->cycles = cb_cycles;                                                             \
    }

/* The kernel cannot print a float, so its bits are printed. */
#define CB_PRINT_RETURNED(text, room, format, value)                                 \
    do {                                                                             \
        union {                                                                      \
            __typeof__(1 ? (value) : (value)) plain;                                 \
            unsigned long long bits;                                                 \
        } cb_value = {value};                                                        \
        if (format[1] == '.') cb_print(text, "returned double %llx", cb_value.bits); \
        else cb_print(text, "returned " format, cb_value.plain);                     \
    } while (0)

#endif
