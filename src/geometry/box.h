/* Walking boxes, point by point or block by block, in row-major order. */
#ifndef PK_GEOMETRY_BOX_H
#define PK_GEOMETRY_BOX_H

#include "patchkern/plan.h"
#include "src/geometry/axis.h"

/* A box's axes: batch, channels, then the spatial ones. */
enum { PK_BATCH, PK_CHANNEL, PK_SPACE, PK_BOX_RANK = PK_SPACE + PK_MAX_SPATIAL };

static inline int64_t pk_ranges_size(int count, const pk_range *ranges) {
    int64_t size = 1;
    for (int a = 0; a < count; a++)
        size *= pk_range_size(ranges[a]);
    return size;
}

static inline void pk_first_point(int count, const pk_range *ranges, int64_t *point) {
    for (int a = 0; a < count; a++)
        point[a] = ranges[a].begin;
}

/* False after the last point. */
static inline bool pk_next_point(int count, const pk_range *ranges, int64_t *point) {
    for (int a = count - 1; a >= 0; a--) {
        if (++point[a] < ranges[a].end)
            return true;
        point[a] = ranges[a].begin;
    }
    return false;
}

static inline int64_t pk_dot(int count, const int64_t *point, const int64_t *strides) {
    int64_t offset = 0;
    for (int a = 0; a < count; a++)
        offset += point[a] * strides[a];
    return offset;
}

static inline pk_box pk_whole_box(const pk_shape *shape) {
    pk_box box = {0};
    for (int a = 0; a < shape->rank; a++)
        box.axes[a].end = shape->dims[a];
    return box;
}

/* Blocks have at most `size` cells on each axis. */
static inline pk_box pk_first_block(int count, const pk_box *box, const int64_t *size) {
    pk_box block = *box;
    for (int a = 0; a < count; a++)
        block.axes[a].end = pk_min(box->axes[a].end, box->axes[a].begin + size[a]);
    return block;
}

/* False after the last block. */
static inline bool pk_next_block(int count, const pk_box *box, const int64_t *size, pk_box *block) {
    for (int a = count - 1; a >= 0; a--) {
        bool more = block->axes[a].end < box->axes[a].end;
        int64_t begin = more ? block->axes[a].end : box->axes[a].begin;
        block->axes[a] = (pk_range){begin, pk_min(box->axes[a].end, begin + size[a])};
        if (more)
            return true;
    }
    return false;
}

#endif
