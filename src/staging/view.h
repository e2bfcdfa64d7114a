/* A view is an operand as an operator's loops see it: a pointer, an element type and strides. */
#ifndef PK_STAGING_VIEW_H
#define PK_STAGING_VIEW_H

#include "src/base/types.h"
#include "src/geometry/box.h"
#include "src/shape/layout.h"

/* Offsets and strides count elements. */
typedef struct pk_view {
    void *data;
    int64_t offset; /* of element 0, which lies outside a buffer that holds only a box */
    int64_t strides[PK_MAX_RANK];
    int block; /* the channel block, or 0 for none; the channels' stride is then the blocks' */
    pk_type type;
} pk_view;

/* The element at offset i of the layout is at data[i - shift]. An axis of size 1 gets stride 1, so
 * that it never hides a dense layout. */
static inline pk_view pk_view_of(const pk_layout *layout, const void *data, int64_t shift) {
    pk_view view = {
        (void *)data, layout->shape.offset - shift, {0}, layout->channel_block, layout->type};
    for (int a = 0; a < layout->shape.rank; a++)
        view.strides[a] = layout->shape.dims[a] > 1 ? layout->shape.strides[a] : 1;
    return view;
}

/* The bytes in an element. */
static inline int64_t pk_view_element(const pk_view *view) {
    return pk_size_of(view->type);
}

/* The offset from channel 0 to that one. */
static inline int64_t pk_channel_at(const pk_view *view, int64_t channel) {
    return pk_blocked_offset(view->block, view->strides[PK_CHANNEL], channel);
}

/* The offset of the element with those coordinates. */
static inline int64_t pk_point_at(const pk_view *view, int rank, const int64_t *at) {
    return at[PK_BATCH] * view->strides[PK_BATCH] + pk_channel_at(view, at[PK_CHANNEL]) +
           pk_dot(rank - PK_SPACE, at + PK_SPACE, view->strides + PK_SPACE);
}

/* The offset of a box's first element. */
static inline int64_t pk_corner_at(const pk_view *view, int rank, const pk_range *box) {
    int64_t offset = 0;
    for (int a = 0; a < rank; a++)
        offset +=
            a == PK_CHANNEL ? pk_channel_at(view, box[a].begin) : box[a].begin * view->strides[a];
    return offset;
}

/* The address of an element. Give the offset's sum over all the axes: where the buffer holds only a
 * far box, a part of that sum could make an address that wraps around. */
static inline void *pk_view_at(const pk_view *view, int64_t offset) {
    return (char *)view->data + (view->offset + offset) * pk_view_element(view);
}

#endif
