/* Chains of known cost. Some cost the same in every call, and some cost more in a minority of calls. */
#include "chain.h"

CHAIN(multiplies, MULTIPLY, 10)
CHAIN(additions, ADD, 100)
CHAIN(multiply_rotate_xor, MULTIPLY ROTATE XOR, 7)
CHAIN(add_rotate_xor, ADD ROTATE XOR, 100)
CHAIN(multiply_add, MULTIPLY ADD, 1000)

/* Each has a mean of 1,200 multiplies, and a usual call of 1,000. */
CHAIN(every_10th, MULTIPLY, calls % 10 ? 10 : 30)
CHAIN(every_2000th, MULTIPLY, calls % 2000 ? 10 : 4010)
