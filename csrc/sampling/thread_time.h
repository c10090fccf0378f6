/* What the kernel knows of where the calling thread's time went. All of it may be used in a signal handler. */
#ifndef CB_THREAD_TIME_H
#define CB_THREAD_TIME_H

#include <stdint.h>

typedef struct {
    int schedstat;
    long switches, sleeps;
    int64_t waited_ns; /* for a CPU, since the thread started */
} cb_switches;

cb_switches cb_switches_open(void);
void cb_switches_read(cb_switches *self);
void cb_switches_close(cb_switches *self);

int64_t cb_thread_cpu_ns(void);

/* Of all threads, and of the children that have been waited for. */
typedef struct {
    int64_t cpu_ns, system_ns;
} cb_usage;

cb_usage cb_process_usage(void);

#endif
