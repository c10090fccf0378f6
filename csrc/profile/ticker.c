#include "profile/ticker.h"

#include "profile/supported.h"

#if CB_CAN_OBSERVE
#include <errno.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/syscall.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#include "sampling/thread_time.h"

#ifndef sigev_notify_thread_id
#define sigev_notify_thread_id _sigev_un._tid
#endif

#define TICK (SIGRTMAX - 3)

/* A signal that is no later than this was only being delivered. A later one waited for a system call to end. */
enum { DELIVERY_NS = 25000, SOONEST_NS = 10000 };

typedef struct {
    int64_t wall_ns, cpu_ns;
    cb_switches switches;
} moment;

static struct {
    int timer;
    long thread;
    int64_t period_ns, left_ns, patience_ns;
    bool backs_off;
    uint64_t noise, cut_short;
    cb_on_tick on_tick;
    moment mark; /* when `left_ns` was right */
    volatile sig_atomic_t running, guarded;
    sigjmp_buf escape;
    struct sigaction old_tick, old_segv, old_bus;
    sigset_t old_mask;
} ticker;

/* A fixed period could beat against a batch. */
static int64_t next_interval_ns(void) {
    ticker.noise = ticker.noise * 6364136223846793005u + 1442695040888963407u;
    return ticker.period_ns / 2 + (int64_t)(ticker.noise >> 16) % ticker.period_ns;
}

/* Takes the thread's own time since the mark from `left_ns`, and says whether it slept. */
static bool move_mark(void) {
    moment before = ticker.mark, *now = &ticker.mark;
    struct timespec wall;
    cb_switches_read(&now->switches);
    now->cpu_ns = cb_thread_cpu_ns();
    clock_gettime(CLOCK_MONOTONIC, &wall);
    now->wall_ns = (int64_t)wall.tv_sec * 1000000000 + wall.tv_nsec;
    int64_t on_cpu_ns = now->cpu_ns - before.cpu_ns;
    int64_t with_sleep_ns = now->wall_ns - before.wall_ns - (now->switches.waited_ns - before.switches.waited_ns);
    bool slept = now->switches.sleeps != before.switches.sleeps;
    ticker.left_ns -= slept && with_sleep_ns > on_cpu_ns ? with_sleep_ns : on_cpu_ns;
    return slept;
}

static void skip_to_now(void) {
    int64_t left_ns = ticker.left_ns;
    move_mark();
    ticker.left_ns = left_ns;
}

/* The C library has had these calls outside librt only since 2.34. */
static void set_timer(int64_t ns) {
    struct itimerspec once = {.it_value = {ns / 1000000000, ns % 1000000000}};
    syscall(SYS_timer_settime, ticker.timer, 0, &once, NULL);
}

static void arm(int64_t soonest_ns) { set_timer(ticker.left_ns > soonest_ns ? ticker.left_ns : soonest_ns); }

typedef struct {
    uintptr_t pc;
    long long *result; /* of the system call that has just returned, or else null */
    bool will_restart; /* the kernel has stepped back to a system call, to make it again */
} interruption;

static interruption interruption_of(mcontext_t *registers) {
#if defined(__x86_64__)
    /* The two bytes of `syscall` leave the address after them in RCX. */
    uintptr_t pc = (uintptr_t)registers->gregs[REG_RIP], after = (uintptr_t)registers->gregs[REG_RCX];
    return (interruption){pc, after == pc ? &registers->gregs[REG_RAX] : NULL, after == pc + 2};
#else
    const uint32_t *code = (const uint32_t *)registers->pc, svc = 0xd4000001;
    bool has_returned = registers->pc % 4096 && code[-1] == svc;
    return (interruption){registers->pc, has_returned ? (long long *)&registers->regs[0] : NULL, code[0] == svc};
#endif
}

/* A signal ends nanosleep, poll and a timed futex wait early, whatever SA_RESTART says. Until this handler returns,
 * the kernel still knows how to go on with them, so the wait is finished here and the body never learns of it.
 * Says whether a system call fails all the same. */
static bool finish_wait(long long *result) {
    if (!result || *result != -EINTR) return false;
    long again = syscall(SYS_restart_syscall);
    *result = again < 0 ? -errno : again;
    return *result == -EINTR;
}

static void call_guarded(uintptr_t pc, uint64_t hits, bool is_waiting) {
    if (!sigsetjmp(ticker.escape, 0)) {
        ticker.guarded = 1;
        ticker.on_tick(pc, hits, is_waiting);
    }
    ticker.guarded = 0;
}

static void tick(mcontext_t *registers) {
    interruption at = interruption_of(registers);
    bool is_cut_short = finish_wait(at.result), slept = move_mark();
    bool is_waiting = is_cut_short || (slept && (at.result || at.will_restart));
    ticker.cut_short += is_cut_short;
    if (ticker.left_ns < SOONEST_NS) {
        uint64_t hits = 0;
        if (!is_waiting && ticker.left_ns > -DELIVERY_NS) ticker.left_ns = 0;
        do hits++;
        while ((ticker.left_ns += next_interval_ns()) <= 0);
        call_guarded(at.pc, hits, is_waiting);
        /* This handler's time is not the body's, unless a wait goes on meanwhile. */
        if (!is_waiting) skip_to_now();
    }
    ticker.patience_ns = is_cut_short && ticker.backs_off ? 2 * ticker.patience_ns + ticker.period_ns : 0;
    /* A wait that goes on needs time to be back in the kernel. */
    arm(is_cut_short || at.will_restart ? ticker.period_ns + ticker.patience_ns : SOONEST_NS);
}

static void on_signal(int number, siginfo_t *info, void *context) {
    (void)number, (void)info;
    int error = errno;
    if (ticker.running) tick(&((ucontext_t *)context)->uc_mcontext);
    errno = error;
}

/* A stack that is interrupted half-way through a call or a return can lead anywhere. */
static void on_fault(int number, siginfo_t *info, void *context) {
    if (ticker.guarded && syscall(SYS_gettid) == ticker.thread) siglongjmp(ticker.escape, 1);
    const struct sigaction *old = number == SIGSEGV ? &ticker.old_segv : &ticker.old_bus;
    if (old->sa_flags & SA_SIGINFO) {
        old->sa_sigaction(number, info, context);
    } else {
        sigaction(number, old, NULL);
        raise(number);
    }
}

int cb_ticker_open(int64_t period_ns, uint64_t seed, bool backs_off, cb_on_tick on_tick) {
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = TICK};
    event.sigev_notify_thread_id = (int)(ticker.thread = syscall(SYS_gettid));
    if (syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &ticker.timer)) return -1;
    ticker.period_ns = period_ns;
    ticker.noise = seed;
    ticker.backs_off = backs_off;
    ticker.patience_ns = 0;
    ticker.cut_short = 0;
    ticker.on_tick = on_tick;
    ticker.left_ns = next_interval_ns() - period_ns / 2;
    ticker.mark.switches = cb_switches_open();

    struct sigaction ticks = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    struct sigaction faults = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK};
    sigaction(TICK, &ticks, &ticker.old_tick);
    sigaction(SIGSEGV, &faults, &ticker.old_segv);
    sigaction(SIGBUS, &faults, &ticker.old_bus);
    sigset_t ours;
    sigemptyset(&ours);
    sigaddset(&ours, TICK);
    pthread_sigmask(SIG_UNBLOCK, &ours, &ticker.old_mask);
    raise(TICK); /* Returning from a handler makes the kernel forget any wait that a SIGSTOP once interrupted. */
    return 0;
}

void cb_ticker_resume(void) {
    skip_to_now();
    ticker.running = 1;
    arm(SOONEST_NS);
}

void cb_ticker_pause(void) {
    ticker.running = 0;
    set_timer(0);
    move_mark();
    if (ticker.left_ns < 0) ticker.left_ns = 0;
}

uint64_t cb_ticker_close(void) {
    syscall(SYS_timer_delete, ticker.timer);
    signal(TICK, SIG_IGN); /* This drops one that is still pending. */
    sigaction(TICK, &ticker.old_tick, NULL);
    sigaction(SIGSEGV, &ticker.old_segv, NULL);
    sigaction(SIGBUS, &ticker.old_bus, NULL);
    pthread_sigmask(SIG_SETMASK, &ticker.old_mask, NULL);
    cb_switches_close(&ticker.mark.switches);
    return ticker.cut_short;
}
#endif
