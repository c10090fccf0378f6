#include "sampling/inputs.h"

#include <string.h>

#include "sampling/buffer.h"

enum { LINE_BYTES = 64 };

#if defined(__x86_64__)
const bool cb_can_flush = true;
#define FLUSH(line) __asm__ __volatile__("clflush (%0)" : : "r"(line) : "memory")
#define DRAIN() __asm__ __volatile__("mfence" : : : "memory")
#elif defined(__aarch64__)
const bool cb_can_flush = true;
#define FLUSH(line) __asm__ __volatile__("dc civac, %0" : : "r"(line) : "memory")
#define DRAIN() __asm__ __volatile__("dsb sy" : : : "memory")
#else
const bool cb_can_flush = false;
#define FLUSH(line) (void)(line)
#define DRAIN() __sync_synchronize()
#endif

static void renew(const cb_input *input, unsigned char *data, uint64_t number) {
    if (!input->contents) {
        /* Written all the same, so that the caches hold what they would after new content. */
        volatile unsigned char *lines = data;
        for (size_t at = 0; at < input->renewed_bytes; at += LINE_BYTES) lines[at] = lines[at];
    } else if (input->kept) {
        memcpy(data, input->kept, input->renewed_bytes);
    } else {
        number %= input->contents;
        cb_fill_randomly(data, input->renewed_bytes, input->fill, number ? cb_mix(input->seed ^ cb_mix(number)) : input->seed);
    }
}

void cb_inputs_renew(cb_inputs *self, uint64_t calls) {
    void **buffer = self->rows;
    if (self->restore) self->restore();
    for (; calls; calls--, self->next++)
        for (size_t i = 0; i < self->count; i++) renew(&self->inputs[i], *buffer++, self->next);
    /* Stores that are still on their way would be the next call's cost. */
    DRAIN();
    if (!self->cold) return;
    for (size_t i = 0; self->rows + i < buffer; i++)
        for (size_t at = 0; at < self->inputs[i % self->count].bytes; at += LINE_BYTES) FLUSH((char *)self->rows[i] + at);
    DRAIN();
}
