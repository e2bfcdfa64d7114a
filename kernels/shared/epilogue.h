/* The epilogue of every convolution kernel: output = activation(bias + sum + residual).
 * epilogue_inline.h applies it. */
#ifndef PK_KERNELS_SHARED_EPILOGUE_H
#define PK_KERNELS_SHARED_EPILOGUE_H

#include <stdint.h>

#include "patchkern/activation.h"

/* Any field may be NULL. A bias or scales that run along the lanes are read in whole vectors. */
typedef struct pk_epilogue {
    const float *bias; /* It holds int32 values where the sums are integers. */
    const float *residual;
    /* It is never PK_ACT_NONE, and ReLU and ReLU6 come as PK_ACT_CLAMP. */
    const pk_activation *activation;
    /* Integer sums are converted to float and multiplied by these, which lie as the bias does.
     * Without them the output is int32, and takes no residual or activation. */
    const float *scales;
    /* The scaled sums are rounded to bytes, and offsets into the output count bytes. There is then
     * no residual, and an activation can only be a clamp that the narrowing already includes. */
    const struct pk_narrowing *narrowing;
    /* With scales: the part of the bias that may take a sum past int32. Without it, each sum fits.
     */
    const int32_t *wide_bias;
} pk_epilogue;

#endif
