#ifndef CB_PY_PROFILE_H
#define CB_PY_PROFILE_H

#include "sampling/sampler.h"

/* Null unless a profile has been started. */
cb_observer *cb_profiler(void);

#endif
