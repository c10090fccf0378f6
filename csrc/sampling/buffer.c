#include "sampling/buffer.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { ALIGNMENT = 64 };

/* SplitMix64. */
static uint64_t next_random(uint64_t *state) {
    uint64_t bits = *state += 0x9e3779b97f4a7c15u;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9u;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebu;
    return bits ^ bits >> 31;
}

uint64_t cb_mix(uint64_t value) { return next_random(&value); }

static size_t round_up(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

#define FILL_REALS(type)                              \
    for (size_t i = 0; i < bytes / sizeof(type); i++) \
    ((type *)data)[i] = (type)(0.5 + (double)(next_random(&seed) >> 11) * 0x1p-53)

void cb_fill_randomly(unsigned char *data, size_t bytes, char fill, uint64_t seed) {
    if (fill == 'f') {
        FILL_REALS(float);
    } else if (fill == 'd') {
        FILL_REALS(double);
    } else if (fill == 'g') {
        FILL_REALS(long double);
    } else if (fill != '0') {
        uint64_t mask = fill == 'b' ? 0x0101010101010101u : UINT64_MAX, bits;
        for (; bytes >= sizeof bits; data += sizeof bits, bytes -= sizeof bits) {
            bits = next_random(&seed) & mask;
            memcpy(data, &bits, sizeof bits);
        }
        bits = next_random(&seed) & mask;
        memcpy(data, &bits, bytes);
    }
}

int cb_buffer_open(cb_buffer *buffer, size_t bytes, char fill, uint64_t seed, size_t slack_bytes) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t used = round_up(bytes + slack_bytes, ALIGNMENT), usable = round_up(used, page);
    unsigned char *mapping = mmap(NULL, usable + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0);
    if (mapping == MAP_FAILED) return errno;
    if (mprotect(mapping + page, usable, PROT_READ | PROT_WRITE)) {
        int error = errno;
        munmap(mapping, usable + 2 * page);
        return error;
    }
    *buffer = (cb_buffer){mapping + page + usable - used, mapping, usable + 2 * page};
    cb_fill_randomly(buffer->data, bytes, fill, seed);
    return 0;
}

void cb_buffer_close(cb_buffer *buffer) { munmap(buffer->mapping, buffer->mapped_bytes); }
