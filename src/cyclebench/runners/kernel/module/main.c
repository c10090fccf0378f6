/* The module. Root writes a request to `run` in debugfs, which measures one round, and then reads `samples`.
 *
 * A request is: ROUND SEED SIZE TRIALS BUDGET_NS TARGET...
 * The round runs in the writer's own task, so a signal ends it, and a crash in a target kills only that task.
 */
#include <linux/debugfs.h>
#include <linux/module.h>
#include <linux/seq_file.h>
#include <linux/uaccess.h>
#include <linux/version.h>

#if !defined(CONFIG_MODULE_UNLOAD) || !defined(CONFIG_DEBUG_FS)
#error "cyclebench needs a kernel with CONFIG_MODULE_UNLOAD and CONFIG_DEBUG_FS"
#endif

#include "target.h"

#include "clock.h"
#include "counter.h"
#include "sampler.h"

enum { MAX_TRIALS = 1000000, MAX_REQUEST_BYTES = 1024 };

/* Generated, and ended by NULL. */
extern const struct cb_target *const cb_targets[];

static int cpu = -1, pmu = CB_READ_DIRECTLY, owner;
module_param(cpu, int, 0400);
MODULE_PARM_DESC(cpu, "the CPU to measure on; by default the last, since the first takes most interrupts");
module_param(pmu, int, 0400);
MODULE_PARM_DESC(pmu, "0 for no cycle counter, 1 to read it directly if that works, 2 to read it through its driver");
module_param(owner, int, 0444);
MODULE_PARM_DESC(owner, "the process that will unload the module");

static struct dentry *folder;
static unsigned long busy; /* not a mutex, which a killed task would keep */

void cb_print(char *text, const char *format, ...) {
    va_list values;
    va_start(values, format);
    vsnprintf(text, CB_TEXT_BYTES, format, values);
    va_end(values);
}

/* Runs `work` in this task, on the chosen CPU. */
static int on_the_cpu(int (*work)(void *), void *argument) {
    static cpumask_t before;
    int error;
    cpumask_copy(&before, current->cpus_ptr);
    error = set_cpus_allowed_ptr(current, cpumask_of(cpu));
    if (error) return error;
    error = work(argument);
    set_cpus_allowed_ptr(current, &before);
    return error;
}

static bool next_number(char **text, u64 *number) {
    char *word = strsep(text, " ");
    return word && !kstrtou64(word, 10, number);
}

static int serve(void *argument) {
    char *text = strim(argument);
    struct request request;
    u64 known = 0, number;
    while (cb_targets[known]) known++;
    free_sides();
    if (!next_number(&text, &request.round) || !next_number(&text, &request.seed) ||
        !next_number(&text, &request.size) || !next_number(&text, &request.trials) ||
        !next_number(&text, &request.budget_ns) || !text)
        return -EINVAL;
    if (!request.trials || request.trials > MAX_TRIALS || request.size >> 56) return -EINVAL;
    while (text) {
        if (!next_number(&text, &number) || number >= known || side_count == MAX_SIDES) return -EINVAL;
        if (cb_targets[number]->buffer_count > MAX_BUFFERS) return -EINVAL;
        sides[side_count++].target = cb_targets[number];
    }
    return run_round(&request, cpu);
}

static ssize_t write_run(struct file *file, const char __user *from, size_t bytes, loff_t *offset) {
    static char text[MAX_REQUEST_BYTES];
    int error = -EFAULT;
    if (bytes >= sizeof text) return -EINVAL;
    text[bytes] = 0;
    if (!copy_from_user(text, from, bytes)) error = running ? -ENOTRECOVERABLE : on_the_cpu(serve, text);
    return error ? error : (ssize_t)bytes;
}

static void show_machine(struct seq_file *out) {
    int at;
    seq_printf(out, "timer %s %llu %llu %d", CB_TIMER_NAME, declared_hz(), timer_step.ticks, timer_step.steps);
    for (at = 0; at < ARRAY_SIZE(points); at++) seq_printf(out, " %llu %llu", points[at].ticks, points[at].ns);
    seq_printf(out, "\ncpu %d %d %d %lu %d\n", cpu, cb_counter_read, counter_error, chain_turns, CB_ADD_CYCLES);
    seq_printf(out, "compiler %s%s\n", IS_ENABLED(CONFIG_CC_IS_GCC) ? "gcc " : "", __VERSION__);
}

static void show_sample(struct seq_file *out, const struct sample *sample) {
    const struct chains *before = &sample->before, *after = &sample->after;
    if (sample->starts_stretch)
        seq_printf(out, "chains %d %d %d %d %d %d\n", before->add, before->multiply, before->canary, after->add,
                   after->multiply, after->canary);
    seq_printf(out, "%u %u %u %u\n", sample->body.ticks, sample->body.cycles, sample->empty.ticks,
               sample->empty.cycles);
}

/* The file's records are the machine, and then for each side its heading and its samples. */
static struct side *side_at(loff_t position, u32 *record) {
    unsigned int at;
    for (at = 0, position--; at < side_count; position -= sides[at++].count + 1) {
        *record = position;
        if (position <= sides[at].count) return &sides[at];
    }
    return NULL;
}

static void *start_records(struct seq_file *out, loff_t *position) {
    u32 record;
    *(loff_t *)out->private = *position;
    return !*position || side_at(*position, &record) ? out->private : NULL;
}

static void *next_record(struct seq_file *out, void *place, loff_t *position) {
    ++*position;
    return start_records(out, position);
}

static void stop_records(struct seq_file *out, void *place) {}

static int show_record(struct seq_file *out, void *place) {
    u32 record = 0;
    struct side *side = *(loff_t *)place ? side_at(*(loff_t *)place, &record) : NULL;
    if (!side) show_machine(out);
    else if (record) show_sample(out, &side->samples[record - 1]);
    else seq_printf(out, "side %s %llu %s\n", side == running ? "crashed" : side->state ?: "ok", side->call_ns, side->report);
    return 0;
}

static const struct seq_operations records = {
    .start = start_records, .next = next_record, .stop = stop_records, .show = show_record};

/* One of the two files is open at a time, so nothing is read while it changes. */
static int open_run(struct inode *inode, struct file *file) {
    if (!capable(CAP_SYS_MODULE)) return -EPERM;
    return test_and_set_bit(0, &busy) ? -EBUSY : 0;
}

static int release_run(struct inode *inode, struct file *file) {
    clear_bit(0, &busy);
    return 0;
}

static int open_samples(struct inode *inode, struct file *file) {
    int error = open_run(inode, file);
    if (error) return error;
    error = seq_open_private(file, &records, sizeof(loff_t));
    if (error) release_run(inode, file);
    return error;
}

static int release_samples(struct inode *inode, struct file *file) {
    seq_release_private(inode, file);
    return release_run(inode, file);
}

static const struct file_operations run_file = {
    .owner = THIS_MODULE, .open = open_run, .write = write_run, .release = release_run};
static const struct file_operations samples_file = {
    .owner = THIS_MODULE, .open = open_samples, .read = seq_read, .release = release_samples};

static int prepare(void *unused) {
    calibrate();
    if (pmu) open_counter(cpu, pmu == CB_READ_DIRECTLY);
    return 0;
}

static int __init start(void) {
    int error;
    if (cpu < 0) cpu = cpumask_last(cpu_online_mask);
    if (cpu >= nr_cpu_ids || !cpu_online(cpu)) return -ENXIO;
    error = on_the_cpu(prepare, NULL);
    if (error) return error;
    folder = debugfs_create_dir(KBUILD_MODNAME, NULL);
    if (IS_ERR(folder)) {
        close_counter();
        return PTR_ERR(folder);
    }
    /* An open file holds the module. The checked kind would also wait, at unloading, for a task that crashed. */
    debugfs_create_file_unsafe("run", 0200, folder, NULL, &run_file);
    debugfs_create_file_unsafe("samples", 0400, folder, NULL, &samples_file);
    return 0;
}

static void __exit stop(void) {
    debugfs_remove_recursive(folder);
    close_counter();
    free_sides();
}

module_init(start);
module_exit(stop);
MODULE_DESCRIPTION("Times single calls with interrupts off");
MODULE_LICENSE("Dual MIT/GPL");
