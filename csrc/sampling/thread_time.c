#include "sampling/thread_time.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#ifndef RUSAGE_THREAD
#define RUSAGE_THREAD RUSAGE_SELF
#endif

cb_switches cb_switches_open(void) {
    return (cb_switches){.schedstat = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC), .switches = -1};
}

/* The kernel's total changes only at a context switch, so the file is read only after one. */
void cb_switches_read(cb_switches *self) {
    struct rusage usage;
    char text[96] = "", *second;
    if (getrusage(RUSAGE_THREAD, &usage) || usage.ru_nvcsw + usage.ru_nivcsw == self->switches) return;
    self->switches = usage.ru_nvcsw + usage.ru_nivcsw;
#ifdef __APPLE__
    self->sleeps = self->switches; /* XNU books a sleep as an involuntary switch, so any switch may be one. */
#else
    self->sleeps = usage.ru_nvcsw;
#endif
    if (self->schedstat < 0 || pread(self->schedstat, text, sizeof text - 1, 0) <= 0) return;
    (void)strtoll(text, &second, 10);
    self->waited_ns = strtoll(second, NULL, 10);
}

void cb_switches_close(cb_switches *self) {
    if (self->schedstat >= 0) close(self->schedstat);
}

int64_t cb_thread_cpu_ns(void) {
    struct timespec now = {0, 0};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static int64_t ns_of(struct timeval time) { return (int64_t)time.tv_sec * 1000000000 + time.tv_usec * 1000; }

cb_usage cb_process_usage(void) {
    struct rusage own = {0}, children = {0};
    struct timespec now = {0, 0};
    getrusage(RUSAGE_CHILDREN, &children);
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    getrusage(RUSAGE_SELF, &own);
    int64_t own_ns = (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
    return (cb_usage){own_ns + ns_of(children.ru_utime) + ns_of(children.ru_stime), ns_of(own.ru_stime) + ns_of(children.ru_stime)};
}
