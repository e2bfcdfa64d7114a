/* A sliding window's parameters, shared by convolution, pooling and patches. */
#ifndef PATCHKERN_WINDOW_H
#define PATCHKERN_WINDOW_H

#include "base.h"

#ifdef __cplusplus
extern "C" {
#endif

#define PK_MAX_SPATIAL 4

typedef enum pk_padding {
    PK_PAD_EXPLICIT = 0,   /* pad_before and pad_after, as given */
    PK_PAD_VALID = 1,      /* none */
    PK_PAD_SAME_UPPER = 2, /* ceil(input / stride) outputs; an odd cell goes after */
    PK_PAD_SAME_LOWER = 3, /* the same, and an odd cell goes before */
    PK_PAD_POOL_FLOOR = 4, /* explicit, as ONNX's pooling counts it */
    PK_PAD_POOL_CEIL = 5   /* explicit, keeping a last window that overhangs the padding */
} pk_padding;

/* On each axis, output o and tap k read input o * stride + k * dilation - pad_before.
 * A stride or dilation of 0 means 1. Pads must be 0 in the valid and same modes. */
typedef struct pk_window {
    int64_t kernel[PK_MAX_SPATIAL];
    int64_t stride[PK_MAX_SPATIAL];
    int64_t dilation[PK_MAX_SPATIAL];
    int64_t pad_before[PK_MAX_SPATIAL];
    int64_t pad_after[PK_MAX_SPATIAL];
    pk_padding padding;
} pk_window;

/* The half-open range begin..end. */
typedef struct pk_range {
    int64_t begin, end;
} pk_range;

#ifdef __cplusplus
}
#endif
#endif
