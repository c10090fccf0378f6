#include <linux/limits.h>

#define CHAR_BIT 8
