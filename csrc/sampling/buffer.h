/* Arguments for native targets: seeded random elements that end a little before a guard page. */
#ifndef CB_BUFFER_H
#define CB_BUFFER_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    void *data, *mapping;
    size_t mapped_bytes;
} cb_buffer;

/* `fill` is 'i' for random bytes, 'b' for 0 or 1, 'f', 'd' or 'g' for float, double or long double in [0.5, 1.5),
 * and '0' to write nothing. A shorter fill with the same seed is the start of a longer one. */
void cb_fill_randomly(unsigned char *data, size_t bytes, char fill, uint64_t seed);

/* Makes a seed of a counter. */
uint64_t cb_mix(uint64_t value);

/* At least `slack_bytes` zeros follow the data. Returns 0 or an errno. */
int cb_buffer_open(cb_buffer *buffer, size_t bytes, char fill, uint64_t seed, size_t slack_bytes);
void cb_buffer_close(cb_buffer *buffer);

#endif
