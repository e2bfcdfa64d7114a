/* Activations as a pass over rows that are still in the cache. */
#ifndef PK_KERNELS_ELEMENTWISE_ACTIVATE_H
#define PK_KERNELS_ELEMENTWISE_ACTIVATE_H

#include <stdint.h>

#include "patchkern/activation.h"

typedef struct pk_activate_kernels {
    /* Works in place, on `rows` rows of `width` floats. Row i starts at x + row_at[i], or at x + i
     * * step when row_at is NULL. ReLU and ReLU6 must come as PK_ACT_CLAMP. */
    void (*run)(const pk_activation *activation, float *x, const int64_t *row_at, int64_t step,
                int64_t rows, int64_t width);
} pk_activate_kernels;

#endif
