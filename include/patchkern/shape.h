/* Strided shapes: where each element of a tensor lies. */
#ifndef PATCHKERN_SHAPE_H
#define PATCHKERN_SHAPE_H

#include "base.h"

#ifdef __cplusplus
extern "C" {
#endif

#define PK_MAX_RANK 8

/* No dim, element count, stride or offset may pass this. */
#define PK_MAX_ELEMENTS ((int64_t)1 << 56)

/* Element i lies at offset + i . strides, counted in elements. A plain value.
 * Operators take their dims in the order batch, channels, spatial axes, whatever the strides. */
typedef struct pk_shape {
    int rank;
    int64_t dims[PK_MAX_RANK];
    int64_t strides[PK_MAX_RANK];
    int64_t offset;
} pk_shape;

/* An operand, less its pointer. With a channel block B (8 for nChw8c, 16 for nChw16c), channel c
 * lies at (c / B) * strides[1] + c % B. Spare lanes are ignored on input and zero on output. */
typedef struct pk_layout {
    pk_shape shape;
    pk_type type;
    int channel_block;
} pk_layout;

/* Dense shapes, with dims in logical order. Bad dims give a shape that pk_shape_check, and so
 * every function that takes it, refuses. */
PK_API pk_shape pk_shape_new(int rank, const int64_t *dims);
PK_API pk_shape pk_shape_channels_last(int rank, const int64_t *dims);
PK_API pk_shape pk_nchw(int64_t batch, int64_t channels, int64_t height, int64_t width);
PK_API pk_shape pk_nhwc(int64_t batch, int64_t channels, int64_t height, int64_t width);

/* A dense float32 layout in blocks of `block` channels. */
PK_API pk_layout pk_layout_blocked(int rank, const int64_t *dims, int block);

/* Checks the rank, the signs of the dims, and every product against PK_MAX_ELEMENTS. */
PK_API pk_status pk_shape_check(const pk_shape *shape);

/* The number of elements of a checked shape. */
PK_API int64_t pk_shape_size(const pk_shape *shape);

/* The bytes that a buffer needs, from its pointer to the end of the layout's last element. */
PK_API size_t pk_layout_bytes(const pk_layout *layout);

#ifdef __cplusplus
}
#endif
#endif
