/* Which positions along an axis lie in the input, and not in its padding. */
#ifndef PK_KERNELS_SHARED_LIVE_H
#define PK_KERNELS_SHARED_LIVE_H

#include "common/integer.h"
#include "patchkern/window.h"

/* Bit i says whether position first + i is in `live`, for i below `count`, which is at most 31. */
static inline uint32_t pk_live_bits(pk_range live, int64_t first, int64_t count) {
    return ((1U << pk_clamp(live.end - first, 0, count)) - 1) &
           (~0U << pk_clamp(live.begin - first, 0, count));
}

#endif
