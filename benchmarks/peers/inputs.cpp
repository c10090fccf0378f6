// Bodies whose cost does, or does not, depend on what their input holds.
#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>

uint64_t branchy(const uint8_t *data, size_t size) {
    uint64_t sum = 0;
    for (size_t i = 0; i < size; i++)
        if (data[i] & 1) {
            __asm__ volatile("" : "+r"(sum)); // Keeps the branch.
            sum += data[i];
        }
    return sum;
}

static int order(const void *a, const void *b) {
    int left = *(const int *)a, right = *(const int *)b;
    return (left > right) - (left < right);
}

void by_qsort(int *data, size_t size) { qsort(data, size, sizeof(int), order); }
void by_std_sort(int *data, size_t size) { std::sort(data, data + size); }

uint64_t fnv1a(const uint8_t *data, size_t size) {
    uint64_t hash = 0xcbf29ce484222325u;
    for (size_t i = 0; i < size; i++) hash = (hash ^ data[i]) * 0x100000001b3u;
    return hash;
}

void copy(uint8_t *out, const uint8_t *data, size_t size) { memcpy(out, data, size); }

uint64_t chain(const uint64_t *data, size_t size) {
    uint64_t value = data[0] | 1, factor = value;
    while (size--) {
        __asm__ volatile("" : "+r"(value));
        value *= factor;
    }
    return value;
}

uint64_t sum(const uint64_t *data, size_t size) {
    uint64_t total = 0;
    for (size_t i = 0; i < size; i++) total += data[i];
    return total;
}

uint32_t dot(const uint32_t *data, size_t size) {
    uint32_t total = 0;
    for (size_t i = 0; i < size; i++) total += data[i] * (data[i] >> 3);
    return total;
}
