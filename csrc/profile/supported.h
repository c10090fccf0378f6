/* Profiles and counts of allocations rely on Linux's signals and ELF's tables. */
#ifndef CB_PROFILE_SUPPORTED_H
#define CB_PROFILE_SUPPORTED_H

#if defined(__linux__) && (defined(__x86_64__) || defined(__aarch64__))
#define CB_CAN_OBSERVE 1
#else
#define CB_CAN_OBSERVE 0
#endif

#endif
