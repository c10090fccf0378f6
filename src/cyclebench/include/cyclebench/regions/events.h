/* The events of a C program's regions: which they are, and how a thread opens and reads them.
 *
 * `cyclebench record` hands over the encoding of any event. By itself a program knows the kernel's generic
 * events and raw codes.
 */
#ifndef CYCLEBENCH_REGIONS_EVENTS_H
#define CYCLEBENCH_REGIONS_EVENTS_H

#include "../perf.h"
#include "tally.h"

#ifdef __linux__
#include <sys/syscall.h>
#endif

/* The flags of csrc/counters/group.h. */
enum { CB_IN_USER = 1, CB_IN_KERNEL = 2, CB_IN_BOTH = 3, CB_READ_DIRECTLY = 8 };
enum { CB_PERF_HARDWARE = 0, CB_PERF_SOFTWARE = 1, CB_PERF_CACHE = 3, CB_PERF_RAW = 4, CB_PAGE_BYTES = 4096 };

typedef struct {
    uint64_t type, config, config1, config2, flags, scope, cpu_plus_1;
    double overhead;
    const char *unavailable; /* NULL, or the reason, inside `text`. */
    size_t text_bytes;
    char text[512]; /* As in cb_event_tally. */
} cb_region_event;

typedef struct {
    int file;
    void *page;
} cb_open_event;

typedef struct {
    uint64_t count, enabled_ns, running_ns;
} cb_event_reading;

CB_COLD int cb_event_open(const cb_region_event *event, cb_open_event *open) {
#if defined(__linux__) && defined(SYS_perf_event_open)
    struct {
        uint32_t type, size;
        uint64_t config, sample_period, sample_type, read_format;
        __extension__ uint64_t disabled : 1, inherit : 1, pinned : 1, exclusive : 1, exclude_user : 1,
            exclude_kernel : 1, exclude_hv : 1, others : 57;
        uint64_t wakeup, config1, config2;
    } attr;
    const long cpu = (long)event->cpu_plus_1 - 1, close_on_exec = 8;
    const int too_many_files = 24; /* EMFILE */
    __builtin_memset(&attr, 0, sizeof attr);
    attr.type = (uint32_t)event->type;
    attr.size = sizeof attr;
    attr.config = event->config;
    attr.config1 = event->config1;
    attr.config2 = event->config2;
    attr.read_format = 3; /* With the times enabled and running. */
    attr.exclude_user = !(event->flags & CB_IN_USER);
    attr.exclude_kernel = !(event->flags & CB_IN_KERNEL);
    attr.exclude_hv = (event->flags & CB_IN_BOTH) != CB_IN_BOTH;
    open->page = NULL;
    open->file = (int)cb_os_syscall(SYS_perf_event_open, &attr, cpu < 0 ? 0L : -1L, cpu, -1L, close_on_exec);
    if (open->file < 0) return *cb_os_errno();
    if (cb_file_is_reserved(open->file)) {
        cb_os_close(open->file);
        open->file = -1;
        return too_many_files;
    }
    if (event->flags & CB_READ_DIRECTLY && cpu < 0) {
        void *page = cb_os_mmap(NULL, CB_PAGE_BYTES, 1, CB_MAP_SHARED, open->file, 0);
        if ((intptr_t)page != -1) open->page = page;
    }
    return 0;
#else
    (void)event;
    open->page = NULL;
    return open->file = -1;
#endif
}

/* A forked child has no page, and something else may lie at its address. */
CB_COLD void cb_event_close(cb_open_event *open, int forked) {
    cb_open_event was = *open;
    open->file = -1;
    open->page = NULL;
    if (was.page && !forked) cb_os_munmap(was.page, CB_PAGE_BYTES);
    if (was.file >= 0) cb_os_close(was.file);
}

CB_INLINE int cb_event_read(const cb_open_event *open, cb_event_reading *reading) {
    cb_perf_times times;
    if (cb_perf_read(open->page, &reading->count, &times))
        return open->file >= 0 && cb_os_read(open->file, reading, sizeof *reading) == (long)sizeof *reading;
    reading->enabled_ns = times.enabled_ns;
    reading->running_ns = times.running_ns;
    return 1;
}

CB_COLD size_t cb_length_before(const char *text, char end) {
    size_t length = 0;
    while (text[length] && text[length] != end) length++;
    return length;
}

CB_COLD int cb_is_word(const char *text, size_t length, const char *word) {
    return __builtin_strlen(word) == length && !__builtin_memcmp(text, word, length);
}

/* The length of the first item of a list. Commas inside `pmu/.../` do not end it. */
CB_COLD size_t cb_item_length(const char *list) {
    size_t length = 0;
    int inside = 0;
    for (; list[length] && (inside || list[length] != ','); length++) inside ^= list[length] == '/';
    return length;
}

CB_COLD uint64_t cb_parse_hex(const char **text) {
    uint64_t value = 0;
    for (;; ++*text) {
        int digit = **text, letter = digit | 0x20;
        if (digit >= '0' && digit <= '9') value = value << 4 | (uint64_t)(digit - '0');
        else if (letter >= 'a' && letter <= 'f') value = value << 4 | (uint64_t)(letter - 'a' + 10);
        else return value;
    }
}

CB_COLD void cb_event_refuse(cb_region_event *event, const char *reason, size_t reason_bytes) {
    char *place = event->text + event->text_bytes + 1;
    cb_os_snprintf(place, sizeof event->text - event->text_bytes - 1, "%.*s", (int)reason_bytes, reason);
    event->unavailable = place;
    event->text_bytes += 1 + __builtin_strlen(place);
}

/* A line of CYCLEBENCH_RECORD_EVENTS is the name, a tab, and seven numbers or `!` and a reason. */
CB_COLD int cb_event_from_recorder(cb_region_event *event) {
    const char *line = cb_os_getenv("CYCLEBENCH_RECORD_EVENTS");
    uint64_t numbers[7];
    int i;
    for (; line && *line; line += cb_length_before(line, '\n'), line += *line != 0) {
        size_t length = cb_length_before(line, '\t');
        if (!line[length] || !cb_is_word(line, length, event->text)) continue;
        line += length + 1;
        if (*line == '!') {
            cb_event_refuse(event, line + 1, cb_length_before(line + 1, '\n'));
            return 1;
        }
        for (i = 0; i < 7; i++, line += *line == ' ') numbers[i] = cb_parse_hex(&line);
        event->type = numbers[0], event->config = numbers[1], event->config1 = numbers[2];
        event->config2 = numbers[3], event->flags = numbers[4], event->scope = numbers[5];
        event->cpu_plus_1 = numbers[6];
        return 1;
    }
    return 0;
}

CB_COLD int cb_event_encode(cb_region_event *event, size_t length) {
    static const struct {
        char name[20];
        uint32_t type, config;
    } known[] = {
        {"cycles", CB_PERF_HARDWARE, 0},           {"instructions", CB_PERF_HARDWARE, 1},
        {"cache-references", CB_PERF_HARDWARE, 2}, {"cache-misses", CB_PERF_HARDWARE, 3},
        {"branches", CB_PERF_HARDWARE, 4},         {"branch-misses", CB_PERF_HARDWARE, 5},
        {"l1d-misses", CB_PERF_CACHE, 0x10000},    {"task-clock", CB_PERF_SOFTWARE, 1},
        {"page-faults", CB_PERF_SOFTWARE, 2},      {"context-switches", CB_PERF_SOFTWARE, 3},
        {"cpu-migrations", CB_PERF_SOFTWARE, 4},   {"minor-faults", CB_PERF_SOFTWARE, 5},
        {"major-faults", CB_PERF_SOFTWARE, 6},
    };
    const char *digits = event->text + 1;
    size_t i;
    for (i = 0; i < sizeof known / sizeof *known; i++) {
        if (!cb_is_word(event->text, length, known[i].name)) continue;
        event->type = known[i].type;
        event->config = known[i].config;
        return 1;
    }
    if (event->text[0] != 'r' || length < 2 || length > 17) return 0;
    event->type = CB_PERF_RAW;
    event->config = cb_parse_hex(&digits);
    return digits == event->text + length;
}

#ifndef CB_SYSFS
#define CB_SYSFS "/sys"
#endif

/* The number in a file, or 0. */
CB_COLD uint64_t cb_number_in(const char *path) {
#ifdef __linux__
    const long current_folder = -100;
    char text[32] = {0};
    const char *digits = text;
    int file = (int)cb_os_syscall(SYS_openat, current_folder, path, 0L);
    if (file < 0) return 0;
    if (cb_os_read(file, text, sizeof text - 1) < 0) text[0] = 0;
    cb_os_close(file);
    return cb_parse_hex(&digits);
#else
    (void)path;
    return 0;
#endif
}

/* Intel's small cores have a PMU of their own, and Arm's a lower capacity. */
CB_COLD int cb_is_hybrid(void) {
    char path[512];
    uint64_t first = 0, capacity;
    int cpu;
    if (cb_number_in(CB_SYSFS "/bus/event_source/devices/cpu_atom/type")) return 1;
    for (cpu = 0;; cpu++) {
        cb_os_snprintf(path, sizeof path, "%s/devices/system/cpu/cpu%d/cpu_capacity", CB_SYSFS, cpu);
        if ((capacity = cb_number_in(path)) == 0) return 0;
        if (!first) first = capacity;
        if (capacity != first) return 1;
    }
}

/* Chooses the modes by trying them. Returns why the event cannot be counted, or NULL. */
CB_COLD const char *cb_event_choose(cb_region_event *event) {
    size_t length = cb_length_before(event->text, ':');
    const char *suffix = event->text + length;
    uint64_t asked = !__builtin_strcmp(suffix, ":u") ? CB_IN_USER : !__builtin_strcmp(suffix, ":k") ? CB_IN_KERNEL : 0;
    int software, clock, in_scheduler, error;
    cb_open_event trial;
    if ((*suffix && !asked) || !cb_event_encode(event, length))
        return "a C program does not know this name by itself; run it under `cyclebench record --events`";
    software = event->type == CB_PERF_SOFTWARE;
    /* The event would count on one kind of core, and be scaled up to stand for the others. */
    if (!software && cb_is_hybrid())
        return "this CPU has several kinds of core; run on one kind, under `cyclebench record --cpus --events`";
    clock = software && event->config == 1;
    in_scheduler = software && (event->config == 3 || event->config == 4);
    if ((clock && asked) || (in_scheduler && asked == CB_IN_USER)) return "it has no such mode; leave out the suffix";
    event->scope = asked ? asked : (uint64_t)CB_IN_BOTH;
    /* The clock runs on in the kernel whatever is asked, and user mode needs the least privilege. */
    event->flags = (clock ? (uint64_t)CB_IN_USER : event->scope) | (software ? 0 : CB_READ_DIRECTLY);
    error = cb_event_open(event, &trial);
    if (error && !asked && !clock && !in_scheduler) {
        event->scope = CB_IN_USER;
        event->flags &= ~(uint64_t)CB_IN_KERNEL;
        error = cb_event_open(event, &trial);
    }
    cb_event_close(&trial, 0);
    if (error < 0) return "C regions count events only on Linux";
    if (error == 1 || error == 13) return "the kernel does not permit it; `cyclebench doctor` says how to allow it";
    if (error == 23 || error == 24) return "too many files are open; raise `ulimit -n`";
    return error ? "this machine has no PMU, or none with this event; `cyclebench doctor` says which" : NULL;
}

/* Adds the events of a list with commas to the `count` in `events`, and returns the new count. */
CB_COLD int cb_events_parse(cb_region_event *events, int count, const char *list) {
    for (; list && *list; list += cb_item_length(list), list += *list != 0) {
        cb_region_event *event = &events[count];
        const char *reason;
        size_t length;
        int i = 0;
        while (*list == ' ') list++;
        for (length = cb_item_length(list); length && list[length - 1] == ' ';) length--;
        while (i < count && !cb_is_word(list, length, events[i].text)) i++;
        if (!length || i < count) continue;
        if (count == CB_MAX_REGION_EVENTS || length >= sizeof event->text / 2) {
            cb_os_dprintf(2, "cyclebench: an event is left out: regions count at most %d, with short names\n",
                          (int)CB_MAX_REGION_EVENTS);
            continue;
        }
        __builtin_memcpy(event->text, list, length);
        event->text_bytes = length;
        if (!cb_event_from_recorder(event) && (reason = cb_event_choose(event)) != NULL)
            cb_event_refuse(event, reason, __builtin_strlen(reason));
        count++;
    }
    return count;
}

/* The amount that CYCLEBENCH_REGION_OVERHEAD gives for `name`, or `otherwise`. strtod would follow the locale. */
CB_COLD double cb_given_overhead(const char *name, double otherwise) {
    const char *list = cb_os_getenv("CYCLEBENCH_REGION_OVERHEAD"), *at, *digits;
    size_t length = __builtin_strlen(name);
    for (; list && *list; list += cb_item_length(list), list += *list != 0) {
        double amount = 0, unit = 1;
        while (*list == ' ') list++;
        if (__builtin_strncmp(list, name, length) || list[length] != '=') continue;
        for (at = digits = list + length + 1; *at >= '0' && *at <= '9'; at++) amount = amount * 10 + (*at - '0');
        if (*at == '.')
            for (at++; *at >= '0' && *at <= '9'; at++) amount += (*at - '0') * (unit /= 10);
        if (at > digits && amount < 1e18 && (!*at || *at == ',' || *at == ' ')) return amount;
        cb_os_dprintf(2, "cyclebench: the overhead of %s is not a number from 0 up, and is ignored\n", name);
    }
    return otherwise;
}

#endif
