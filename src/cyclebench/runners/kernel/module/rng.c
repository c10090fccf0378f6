/* The `rng` suite: each body fills 1 KiB, retrying until every word is a success. */
#include <linux/random.h>
#if defined(CONFIG_X86_64) || defined(CONFIG_ARM64)
#include <asm/cpufeature.h>
#endif

#include "target.h"

/* The retries of one call are bounded, because interrupts are off meanwhile. */
enum { WORDS = 1024 / 8, MAX_RETRIES = 50000 };

struct tally {
    u64 calls, retries, words[WORDS];
    bool gave_up;
};

/* Some broken CPUs claim success and give the same word for ever. */
static void report(const struct tally *tally, char *text) {
    if (tally->gave_up) cb_print(text, "broken it failed 50,000 times in one call, and was given up");
    else if (tally->words[0] == tally->words[WORDS - 1]) cb_print(text, "broken it reports success but repeats its output");
    else cb_print(text, "retries %llu %llu", tally->retries, tally->calls);
}

#define SOURCE(name, present, fill)                                                             \
    static struct tally name##_tally;                                                           \
    static bool name##_absent(void) { return !(present); }                                      \
    static void name##_bind(uint64_t size, void **buffers, char *text) {                        \
        name##_tally.calls = name##_tally.retries = 0;                                          \
    }                                                                                           \
    static void name##_report(char *text) { report(&name##_tally, text); }                      \
    CB_TIMED(name##_timed, , fill)                                                              \
    static void name##_body(struct cb_reading *reading) {                                       \
        name##_timed(reading);                                                                  \
        name##_tally.calls++;                                                                   \
    }                                                                                           \
    const struct cb_target cb_rng_##name = {                                                    \
        .body = name##_body, .empty = nothing, .absent = name##_absent, .bind = name##_bind, .report = name##_report};

#define INSTRUCTION(name, present, code)                                      \
    static inline void fill_##name(struct tally *tally) {                     \
        unsigned int at = 0, failures = 0;                                    \
        while (at < WORDS && !tally->gave_up) {                               \
            u64 word;                                                         \
            unsigned char ok;                                                 \
            __asm__ __volatile__(code : "=r"(word), "=r"(ok) : : "cc");       \
            if (ok) tally->words[at++] = word;                                \
            else if (++failures == MAX_RETRIES) tally->gave_up = true;        \
        }                                                                     \
        tally->retries += failures;                                           \
    }                                                                         \
    SOURCE(name, present, fill_##name(&name##_tally))

CB_TIMED(nothing, , (void)0)

#if defined(CONFIG_X86_64)
INSTRUCTION(rdrand, boot_cpu_has(X86_FEATURE_RDRAND), "rdrand %0\n\tsetc %1")
INSTRUCTION(rdseed, boot_cpu_has(X86_FEATURE_RDSEED), "rdseed %0\n\tsetc %1")
#elif defined(CONFIG_ARM64)
INSTRUCTION(rndr, read_sysreg(id_aa64isar0_el1) >> 60, "mrs %0, s3_3_c2_c4_0\n\tcset %w1, ne")
INSTRUCTION(rndrrs, read_sysreg(id_aa64isar0_el1) >> 60, "mrs %0, s3_3_c2_c4_1\n\tcset %w1, ne")
#endif

SOURCE(get_random_bytes, true, get_random_bytes(get_random_bytes_tally.words, sizeof get_random_bytes_tally.words))
