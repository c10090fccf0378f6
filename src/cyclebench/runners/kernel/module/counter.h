/* The pinned cycle counter. Part of main.c. */
#include <linux/perf_event.h>

enum cb_counter_read cb_counter_read;
unsigned int cb_counter_index;

static int counter_error; /* why there is none */

#ifdef CONFIG_PERF_EVENTS

static struct perf_event *counter;

/* What perf_event_read_local() does, which modules cannot call. Interrupts must be off, on the counter's CPU. */
u32 cb_counter_by_driver(void) {
    counter->pmu->read(counter);
    return (u32)local64_read(&counter->count);
}

/* With interrupts off, so that the answer holds until they are on again. The counter may have been moved. */
static bool counter_is_running(void) {
    if (READ_ONCE(counter->state) != PERF_EVENT_STATE_ACTIVE || counter->oncpu != smp_processor_id()) return false;
#ifdef CONFIG_X86_64
    cb_counter_index = counter->hw.event_base_rdpmc;
#endif
    return true;
}

static bool can_read_directly(void) {
#if defined(CONFIG_X86_64)
    return true;
#elif defined(CONFIG_ARM64)
    /* Apple's PMU has other registers. */
    return counter->pmu->name && !strncmp(counter->pmu->name, "armv", 4);
#else
    return false;
#endif
}

/* A direct read is trusted only if it lies between two of the driver's, and holds most of their span. */
static enum cb_counter_read try_counter(bool direct) {
    u32 outer, inner = 0;
    int turn;
    if (!counter_is_running()) return CB_NO_COUNTER;
    outer = cb_counter_by_driver();
    if (direct) inner = cb_counter_directly();
    for (turn = 0; turn < 200000; turn++) barrier();
    if (direct) inner = cb_counter_directly() - inner;
    outer = cb_counter_by_driver() - outer;
    if (outer < 10000) return CB_NO_COUNTER;
    return direct && inner <= outer && inner > outer / 2 ? CB_READ_DIRECTLY : CB_READ_BY_DRIVER;
}

static void close_counter(void) {
    if (counter) perf_event_release_kernel(counter);
    counter = NULL;
}

/* Called on `cpu`. Creating a counter sleeps, so it comes long before interrupts go off. */
static void open_counter(int cpu, bool direct) {
    struct perf_event_attr attr = {
        .type = PERF_TYPE_HARDWARE, .size = sizeof attr, .config = PERF_COUNT_HW_CPU_CYCLES, .pinned = 1};
    struct perf_event *created = perf_event_create_kernel_counter(&attr, cpu, NULL, NULL, NULL);
    if (IS_ERR(created)) {
        counter_error = -PTR_ERR(created);
        return;
    }
    counter = created;
    local_irq_disable();
    cb_counter_read = try_counter(direct && can_read_directly());
    local_irq_enable();
    if (cb_counter_read != CB_NO_COUNTER) return;
    counter_error = EBUSY;
    close_counter();
}

#else

u32 cb_counter_by_driver(void) { return 0; }
static bool counter_is_running(void) { return false; }
static void close_counter(void) {}
static void open_counter(int cpu, bool direct) { counter_error = ENOSYS; }

#endif
