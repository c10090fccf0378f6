/* 500 threads, all alive at once, each of which enters a region 200 times. */
#define _POSIX_C_SOURCE 200809L
#include <pthread.h>

#include "cyclebench.h"

enum { THREADS = 500, ENTRIES = 200 };

static pthread_barrier_t all;

static void *work(void *unused) {
    for (int i = 0; i < ENTRIES; i++) {
        CB_REGION("work");
    }
    pthread_barrier_wait(&all);
    return unused;
}

int main(void) {
    pthread_t threads[THREADS];
    pthread_barrier_init(&all, NULL, THREADS);
    for (int i = 0; i < THREADS; i++)
        if (pthread_create(&threads[i], NULL, work, NULL)) return 1;
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    return 0;
}
