/* Adding one strided array of floats to another. */
#ifndef PK_KERNELS_ELEMENTWISE_ACCUMULATE_H
#define PK_KERNELS_ELEMENTWISE_ACCUMULATE_H

#include <stdbool.h>
#include <stdint.h>

/* The steps count floats, and the count is at least 1. */
typedef struct pk_accumulate_axis {
    int64_t count, to, from;
} pk_accumulate_axis;

typedef struct pk_accumulate_kernels {
    /* Adds over three axes, outermost first. With `owns_gaps`, it may also read and rewrite
     * unchanged the float after each target on axis 2. It touches no other. */
    void (*run)(float *to, const float *from, const pk_accumulate_axis *axes, bool owns_gaps);
} pk_accumulate_kernels;

#endif
