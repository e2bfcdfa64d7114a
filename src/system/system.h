/* The floating-point control register, beside all that os.h gives. */
#ifndef PK_SYSTEM_SYSTEM_H
#define PK_SYSTEM_SYSTEM_H

#include "patchkern/plan.h"
#include "src/system/os.h"

typedef uint64_t pk_float_mode;

#ifdef __x86_64__
/* These are inline because, on a Zen 5, setting and restoring the mode through one shared function
 * can add 30 ns to a call. */
static inline pk_float_mode pk_float_mode_get(void) {
    return __builtin_ia32_stmxcsr();
}

static inline void pk_float_mode_set(pk_float_mode mode) {
    __builtin_ia32_ldmxcsr((unsigned)mode);
}
#else
pk_float_mode pk_float_mode_get(void);
void pk_float_mode_set(pk_float_mode mode);
#endif

/* The same mode, with denormals flushed to zero. */
pk_float_mode pk_float_mode_flushing(pk_float_mode mode);

/* Changes the mode from `current`. Writing the register is slow, so an equal mode is not set. */
static inline void pk_float_mode_change(pk_float_mode current, pk_float_mode next) {
    if (next != current)
        pk_float_mode_set(next);
}

#endif
