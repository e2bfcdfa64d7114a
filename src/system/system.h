/* The floating-point control register, beside all that os.h gives. */
#ifndef PK_SYSTEM_SYSTEM_H
#define PK_SYSTEM_SYSTEM_H

#include "patchkern/plan.h"
#include "src/system/os.h"

typedef uint64_t pk_float_mode;

pk_float_mode pk_float_mode_get(void);
void pk_float_mode_set(pk_float_mode mode);

/* The same mode, with denormals flushed to zero. */
pk_float_mode pk_float_mode_flushing(pk_float_mode mode);

/* Changes the mode from `current`. Writing the register is slow, so an equal mode is not set. */
static inline void pk_float_mode_change(pk_float_mode current, pk_float_mode next) {
    if (next != current)
        pk_float_mode_set(next);
}

#endif
