/* The C library, as regions use it.
 *
 * Each function is declared under a name of ours and bound to the real symbol. Its own header would hide it
 * under -std=c99, slow down every build, and take names such as `read` and `link` from the user.
 */
#ifndef CYCLEBENCH_REGIONS_SYSTEM_H
#define CYCLEBENCH_REGIONS_SYSTEM_H

#include <stddef.h>
#include <stdint.h>

#include "../timer.h"

/* Inline, so that no code is emitted for a function that is not used, even at -O0. */
#define CB_LOCAL static __inline__ __attribute__((unused))
#define CB_CALLED static __inline__ __attribute__((unused, noinline))
#define CB_COLD static __inline__ __attribute__((unused, cold))
#define CB_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define CB_LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define CB_STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)

#define CB_QUOTE_(text) #text
#define CB_QUOTE(text) CB_QUOTE_(text)
#define CB_SYMBOL(name) __asm__(CB_QUOTE(__USER_LABEL_PREFIX__) #name)

/* Until 2.34, glibc had these only in programs that link libpthread. The others have one thread. */
#if defined(__GLIBC__) && __GLIBC__ == 2 && __GLIBC_MINOR__ < 34
#define CB_IF_THREADED __attribute__((weak))
#define CB_THREADED (cb_os_key_create != NULL)
#else
#define CB_IF_THREADED
#define CB_THREADED 1
#endif

#ifdef __APPLE__
typedef unsigned long cb_os_key;
#else
typedef unsigned cb_os_key;
#endif

#if defined(__GLIBC__) || defined(__LP64__)
typedef long cb_os_offset;
#else
typedef int64_t cb_os_offset;
#endif

#if !defined(__linux__)
#define CB_MAP_ANONYMOUS 0x1000
#elif defined(__mips__)
#define CB_MAP_ANONYMOUS 0x800
#else
#define CB_MAP_ANONYMOUS 0x20
#endif
#if !defined(__linux__)
#define CB_LIMIT_OPEN_FILES 8
#elif defined(__mips__)
#define CB_LIMIT_OPEN_FILES 5
#else
#define CB_LIMIT_OPEN_FILES 7
#endif
#ifdef __APPLE__
#define CB_CLOCK_THREAD_CPU 16
#else
#define CB_CLOCK_THREAD_CPU 3
#endif
enum { CB_READ_WRITE = 3, CB_MAP_SHARED = 1, CB_MAP_PRIVATE = 2, CB_CLOCK_MONOTONIC_RAW = 4, CB_LIMIT_FILE_SIZE = 1 };

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)
extern char *cb_os_getenv(const char *) CB_SYMBOL(getenv);
extern int cb_os_getpid(void) CB_SYMBOL(getpid);
extern int cb_os_yield(void) CB_SYMBOL(sched_yield);
extern int cb_os_getrlimit(int, void *) CB_SYMBOL(getrlimit);
extern int cb_os_clock(int, void *) CB_SYMBOL(clock_gettime);
extern int cb_os_mkstemp(char *) CB_SYMBOL(mkstemp);
extern long cb_os_read(int, void *, size_t) CB_SYMBOL(read);
extern long cb_os_write(int, const void *, size_t) CB_SYMBOL(write);
extern int cb_os_close(int) CB_SYMBOL(close);
extern void *cb_os_mmap(void *, size_t, int, int, int, cb_os_offset) CB_SYMBOL(mmap);
extern int cb_os_munmap(void *, size_t) CB_SYMBOL(munmap);
extern int cb_os_dprintf(int, const char *, ...) CB_SYMBOL(dprintf) __attribute__((format(printf, 2, 3)));
extern int cb_os_snprintf(char *, size_t, const char *, ...) CB_SYMBOL(snprintf) __attribute__((format(printf, 3, 4)));
extern int cb_os_key_create(cb_os_key *, void (*)(void *)) CB_SYMBOL(pthread_key_create) CB_IF_THREADED;
extern int cb_os_key_delete(cb_os_key) CB_SYMBOL(pthread_key_delete) CB_IF_THREADED;
extern void *cb_os_key_get(cb_os_key) CB_SYMBOL(pthread_getspecific) CB_IF_THREADED;
extern int cb_os_key_set(cb_os_key, const void *) CB_SYMBOL(pthread_setspecific) CB_IF_THREADED;
#ifdef __linux__
extern int *cb_os_errno(void) CB_SYMBOL(__errno_location);
extern long cb_os_syscall(long, ...) CB_SYMBOL(syscall);
#else
extern int *cb_os_errno(void) CB_SYMBOL(__error);
#endif
extern int cb_os_atexit(void (*)(void)) CB_SYMBOL(atexit);
extern int cb_os_atfork(void (*)(void), void (*)(void), void (*)(void)) CB_SYMBOL(pthread_atfork);
#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

CB_LOCAL void cb_lock(int *lock) {
    while (__atomic_exchange_n(lock, 1, __ATOMIC_ACQUIRE)) cb_os_yield();
}

CB_LOCAL void cb_unlock(int *lock) { CB_STORE(*lock, 0); }

/* The last quarter of the descriptors is left to the program, and to the files that hold its regions. */
CB_COLD int cb_file_is_reserved(int file) {
    uint64_t limits[2] = {0, 0};
    return cb_os_getrlimit(CB_LIMIT_OPEN_FILES, limits) == 0 && (uint64_t)file >= limits[0] - limits[0] / 4;
}

/* NULL on failure. `file` is -1 for private memory. */
CB_COLD char *cb_map(size_t bytes, int file) {
    int flags = file < 0 ? CB_MAP_PRIVATE | CB_MAP_ANONYMOUS : CB_MAP_SHARED;
    void *memory = cb_os_mmap(NULL, bytes, CB_READ_WRITE, flags, file, 0);
    return (intptr_t)memory == -1 ? NULL : (char *)memory;
}

#endif
