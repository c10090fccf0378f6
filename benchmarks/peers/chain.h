/* Defines functions that are one chain of dependent instructions, so that published latencies give their cost. */
#include <stdint.h>

/* In these, %0 is the chain's value and %1 is another register. */
#ifdef __x86_64__
#define MULTIPLY "imul %0, %0\n"
#define ADD "add %1, %0\n"
#define ROTATE "ror $13, %0\n"
#define XOR "xor %1, %0\n"
#else
#define MULTIPLY "mul %0, %0, %0\n"
#define ADD "add %0, %0, %1\n"
#define ROTATE "ror %0, %0, 13\n"
#define XOR "eor %0, %0, %1\n"
#endif

/* Runs `step` 100 times in each of `turns`, which is evaluated once a call and may use the number of `calls` so far.
   The value is carried from call to call, so that calls cannot overlap. */
#define CHAIN(name, step, turns)                                                            \
    uint64_t name(void) {                                                                   \
        static uint64_t carried = 3, calls;                                                 \
        uint64_t value = carried, other = ++calls * 0x9e3779b97f4a7c15u;                    \
        for (long left = turns; left; left--)                                               \
            __asm__ __volatile__(".rept 100\n" step ".endr" : "+r"(value) : "r"(other));    \
        return carried = value;                                                             \
    }
