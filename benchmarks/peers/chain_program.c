/* Usage: chain_program MULTIPLIES [THREADS]. Each thread runs one chain of dependent multiplies. */
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>

#define STEP value *= factor; __asm__ volatile("" : "+r"(value));
#define TEN STEP STEP STEP STEP STEP STEP STEP STEP STEP STEP

static void *chain(void *multiplies) {
    uint64_t value = 3, factor = (uintptr_t)multiplies | 1;
    for (uintptr_t left = (uintptr_t)multiplies / 10; left; left--) { TEN }
    return NULL;
}

void one_thread(long multiplies) { chain((void *)multiplies); }

void two_threads(long multiplies) {
    pthread_t other;
    pthread_create(&other, NULL, chain, (void *)multiplies);
    chain((void *)multiplies);
    pthread_join(other, NULL);
}

int main(int count, char **words) { (count > 2 ? two_threads : one_thread)(atol(words[1])); }
