/* Adding one strided array of floats to another. */
#ifndef PK_KERNELS_ELEMENTWISE_ACCUMULATE_H
#define PK_KERNELS_ELEMENTWISE_ACCUMULATE_H

#include <stdbool.h>

#include "kernels/copy/copy.h"

typedef struct pk_accumulate_kernels {
    /* Adds over three axes, outermost first, whose steps count floats. With `owns_gaps`, it may
     * also read and rewrite unchanged the float after each target on axis 2. It touches no other.
     */
    void (*run)(float *to, const float *from, const pk_copy_axis *axes, bool owns_gaps);
} pk_accumulate_kernels;

#endif
