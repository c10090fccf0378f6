/* Separately defined functions that do the same work, or a known share more. */
#include <stdint.h>

#define MIX(name, turns)                                                \
    __attribute__((no_icf)) uint64_t name(void) {                       \
        static volatile uint64_t seed = 1;                              \
        static unsigned calls;                                          \
        uint64_t x = seed;                                              \
        calls++;                                                        \
        for (int i = turns; i; i--) x = (x ^ x >> 7) * 0x9e3779b1;      \
        return seed = x;                                                \
    }

MIX(chain_base, 2000)
MIX(chain_copy, 2000)
MIX(chain_half, 2010)
MIX(chain_one, 2020)
MIX(chain_five, 2100)

/* An uneven function does 5% more work than the even one, all of it in one call of so many. */
MIX(chain_even_10, 2000)
MIX(chain_uneven_10, calls % 10 ? 2000 : 3000)
MIX(chain_even_2000, 2000)
MIX(chain_uneven_2000, calls % 2000 ? 2000 : 202000)
