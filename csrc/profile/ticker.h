/* Interrupts the calling thread at random moments of its own time: that which it runs or sleeps, and not that which
 * it waits for a CPU. A process has one ticker. */
#ifndef CB_TICKER_H
#define CB_TICKER_H

#include <stdbool.h>
#include <stdint.h>

/* Runs in a signal handler, and stands for `hits` periods. If it touches bad memory, it is abandoned. */
typedef void (*cb_on_tick)(uintptr_t pc, uint64_t hits, bool is_waiting);

/* Returns 0, or -1 with errno set. It starts paused. With `backs_off`, it leaves ever more time to a wait that it
 * keeps cutting short, for code that starts such a wait again from the beginning. */
int cb_ticker_open(int64_t period_ns, uint64_t seed, bool backs_off, cb_on_tick on_tick);
void cb_ticker_resume(void);
void cb_ticker_pause(void);

/* Returns how many system calls it made fail with EINTR. */
uint64_t cb_ticker_close(void);

#endif
