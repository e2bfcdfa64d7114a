/* Adding one strided block of floats to another. */
#ifndef PK_KERNELS_ELEMENTWISE_ACCUMULATE_H
#define PK_KERNELS_ELEMENTWISE_ACCUMULATE_H

#include <stdbool.h>
#include <stdint.h>

/* The steps count floats, and the count is at least 1. */
typedef struct pk_accumulate_axis {
    int64_t count, to, from;
} pk_accumulate_axis;

typedef struct pk_accumulate_kernels {
    /* Over three axes, outermost first. It touches no other float, unless the caller owns those
     * between the targets on axis 2. */
    void (*run)(float *to, const float *from, const pk_accumulate_axis *axes, bool owns_gaps);
} pk_accumulate_kernels;

#endif
