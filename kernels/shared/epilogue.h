/* The epilogue of every convolution kernel: output = activation(bias + sum + residual).
 * epilogue_inline.h applies it. */
#ifndef PK_KERNELS_SHARED_EPILOGUE_H
#define PK_KERNELS_SHARED_EPILOGUE_H

#include "patchkern/activation.h"

/* Any field may be NULL. A bias or scales that run along the lanes are read in whole vectors. */
typedef struct pk_epilogue {
    const float *bias; /* It holds int32 values where the sums are integers. */
    const float *residual;
    /* It is never PK_ACT_NONE, and ReLU and ReLU6 come as PK_ACT_CLAMP. */
    const pk_activation *activation;
    /* Integer sums are converted to float and multiplied by these, which lie as the bias does. */
    const float *scales;
    /* The scaled sums are rounded to bytes, with no residual or activation. Offsets into the output
     * then count bytes. */
    const struct pk_narrowing *narrowing;
} pk_epilogue;

#endif
