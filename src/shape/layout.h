/* Checks and facts about operands' layouts. */
#ifndef PK_SHAPE_LAYOUT_H
#define PK_SHAPE_LAYOUT_H

#include "patchkern/shape.h"

/* pk_shape_check, and the type and the channel block; a message starts with `name`. */
pk_status pk_layout_check(const char *name, const pk_layout *layout);

/* Whether a checked shape was written without the strides that its dims need. */
bool pk_lacks_strides(const pk_shape *shape);

/* Refuses such a shape; a message starts with `name`. */
pk_status pk_check_strides(const char *name, const pk_shape *shape);

/* The offsets from a checked layout's lowest element to one past its highest; 0..0 if empty. */
pk_range pk_layout_extent(const pk_layout *layout);

/* The same in bytes. */
pk_range pk_byte_extent(const pk_layout *layout);

/* The same elements with no channel block: the lanes, spare ones too, become a last axis. */
pk_shape pk_layout_unblocked(const pk_layout *layout);

/* Whether channels are nearer in memory than the cells of every spatial axis. */
bool pk_is_channels_last(const pk_shape *shape);

/* A dense layout of these dims, with the type and the order in memory of `like`. */
pk_layout pk_layout_like(const pk_layout *like, const int64_t *dims);

/* The address of a shape's element 0. */
static inline char *pk_origin(const void *buffer, const pk_layout *layout) {
    return (char *)buffer + layout->shape.offset * (int64_t)pk_type_size(layout->type);
}

/* The offset of a channel, where channel blocks lie `stride` apart. A `block` of 0 means unblocked.
 */
static inline int64_t pk_blocked_offset(int64_t block, int64_t stride, int64_t channel) {
    return block ? channel / block * stride + channel % block : channel * stride;
}

/* The step between neighbours on an axis; for blocked channels, between those of one block. */
static inline int64_t pk_layout_step(const pk_layout *layout, int a) {
    return a == 1 && layout->channel_block ? 1 : layout->shape.strides[a];
}

#endif
