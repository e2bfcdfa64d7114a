/* Strided shapes: where each element of a tensor lies. */
#ifndef PATCHKERN_SHAPE_H
#define PATCHKERN_SHAPE_H

#include "base.h"
#include "window.h"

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
    /* Tells strides that are all 0 from strides that were left out, which an input or weights may
     * not have. Every shape that the library makes from dims has it set. */
    bool has_strides;
} pk_shape;

/* An operand, less its pointer. With a channel block B (4, 8 or 16, as in nChw16c), channel c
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

/* The bytes that a buffer needs, from its pointer to the end of the layout's last element; 0 for
 * a layout that is empty or not valid. */
PK_API size_t pk_layout_bytes(const pk_layout *layout);

/* With those strides, and the offset that puts the lowest element at 0. */
PK_API pk_status pk_shape_strided(int rank, const int64_t *dims, const int64_t *strides,
                                  pk_shape *shape);

/* With that offset. NULL strides are row-major. */
PK_API pk_status pk_shape_offset(int rank, const int64_t *dims, const int64_t *strides,
                                 int64_t offset, pk_shape *shape);

/* Facts about checked shapes. Here and below, a negative axis or index counts from the end. */

PK_API int pk_shape_rank(const pk_shape *shape);

/* Whether the elements are dense and row-major, from any offset. */
PK_API bool pk_shape_contiguous(const pk_shape *shape);

/* Compares the dims, the strides and the offset. */
PK_API bool pk_shape_equal(const pk_shape *a, const pk_shape *b);

/* An axis's dim. Where there is no such axis, the first fails and the second gives `fallback`. */
PK_API pk_status pk_shape_at(const pk_shape *shape, int64_t axis, int64_t *dim);
PK_API int64_t pk_shape_at_or(const pk_shape *shape, int64_t axis, int64_t fallback);

/* Walks the elements' offsets in row-major order. */
typedef struct pk_shape_iterator {
    pk_shape shape; /* its offset is the next one */
    int64_t index[PK_MAX_RANK];
    int64_t left;
} pk_shape_iterator;

PK_API pk_shape_iterator pk_shape_iter(const pk_shape *shape);

/* False after the last element. */
PK_API bool pk_shape_next(pk_shape_iterator *iterator, int64_t *offset);

/* New shapes over the same elements. `result` may be `shape`. */

/* Other dims, in the same row-major order; one of them may be -1, and is inferred. It fails where
 * no strides can give that order. */
PK_API pk_status pk_shape_view(const pk_shape *shape, int rank, const int64_t *dims,
                               pk_shape *result);

/* Parts of the first `count` axes. A range may be empty, but not reversed or past an end. */
PK_API pk_status pk_shape_range(const pk_shape *shape, int count, const pk_range *ranges,
                                pk_shape *result);

/* Every steps[a]-th element of the first `count` axes; a negative step starts at the far end. */
PK_API pk_status pk_shape_step(const pk_shape *shape, int count, const int64_t *steps,
                               pk_shape *result);

/* Drop axes of size 1: those listed, those among the first `count`, or all. */
PK_API pk_status pk_shape_squeeze(const pk_shape *shape, int count, const int64_t *axes,
                                  pk_shape *result);
PK_API pk_status pk_shape_squeeze_first(const pk_shape *shape, int64_t count, pk_shape *result);
PK_API pk_status pk_shape_squeeze_all(const pk_shape *shape, pk_shape *result);

/* Add axes of size 1: one that is `axis` of the result, or enough in front to reach `rank`. */
PK_API pk_status pk_shape_unsqueeze(const pk_shape *shape, int64_t axis, pk_shape *result);
PK_API pk_status pk_shape_extend_front(const pk_shape *shape, int64_t rank, pk_shape *result);

/* `shape` stretched, with strides of 0, to the dims that it and `other` broadcast to. The result's
 * axes from `ignore_from` on are neither checked nor stretched; PK_MAX_RANK ignores none. */
PK_API pk_status pk_shape_broadcast(const pk_shape *shape, const pk_shape *other,
                                    int64_t ignore_from, pk_shape *result);

/* Swaps two axes. */
PK_API pk_status pk_shape_transpose(const pk_shape *shape, int64_t a, int64_t b, pk_shape *result);

/* Axis i of the result is axes[i] of the shape. */
PK_API pk_status pk_shape_permute(const pk_shape *shape, int count, const int64_t *axes,
                                  pk_shape *result);

/* Holds the text of any shape, with its terminator. */
#define PK_SHAPE_TEXT_BYTES 400

/* Writes "Shape[2, 3]", then " strides [1, 2]" and " offset 4" where these are not pk_shape_new's.
 * Returns as snprintf does. */
PK_API size_t pk_shape_format(const pk_shape *shape, char *text, size_t size);

/* Reads that form, with any white space between its parts, and checks the shape. */
PK_API pk_status pk_shape_parse(const char *text, pk_shape *shape);

#ifdef __cplusplus
}
#endif
#endif
