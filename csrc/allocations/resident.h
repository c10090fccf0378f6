/* How far this process's resident size rises over a stretch of code, whichever allocator it uses. */
#ifndef CB_ALLOCATIONS_RESIDENT_H
#define CB_ALLOCATIONS_RESIDENT_H

#include <stdint.h>

/* Starts the kernel's record of the peak again. Returns the resident bytes, or -1 if it cannot. */
int64_t cb_resident_begin(void);

/* How far the peak has lain above what `begin` returned. It is 0 where that cannot be told. */
int64_t cb_resident_rise(int64_t start_bytes);

#endif
