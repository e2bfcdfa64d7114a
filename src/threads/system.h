/* All that the library asks of the clock and the floating-point unit's controls. */
#ifndef PK_THREADS_SYSTEM_H
#define PK_THREADS_SYSTEM_H

#include "patchkern/plan.h"

typedef uint64_t pk_float_mode;

pk_float_mode pk_float_mode_get(void);
void pk_float_mode_set(pk_float_mode mode);

/* The same mode, with denormals flushed to zero. */
pk_float_mode pk_float_mode_flushing(pk_float_mode mode);

/* A monotonic clock, for the planner's measuring mode. */
double pk_seconds(void);

#endif
