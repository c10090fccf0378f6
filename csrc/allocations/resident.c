#include "allocations/resident.h"

#include "profile/supported.h"

#if CB_CAN_OBSERVE
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* It uses no stdio, whose buffers would be counted as the body's. */
static int64_t peak_bytes(void) {
    char status[8192];
    int file = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
    if (file < 0) return -1;
    ssize_t length = read(file, status, sizeof status - 1);
    close(file);
    status[length > 0 ? length : 0] = '\0';
    const char *line = strstr(status, "VmHWM:");
    return line ? 1024 * strtoll(line + strlen("VmHWM:"), NULL, 10) : -1;
}

int64_t cb_resident_begin(void) {
    int file = open("/proc/self/clear_refs", O_WRONLY | O_CLOEXEC);
    if (file < 0) return -1;
    ssize_t written = write(file, "5", 1);
    close(file);
    return written == 1 ? peak_bytes() : -1;
}

int64_t cb_resident_rise(int64_t start_bytes) {
    int64_t end_bytes = start_bytes < 0 ? -1 : peak_bytes();
    return end_bytes > start_bytes ? end_bytes - start_bytes : 0;
}
#endif
