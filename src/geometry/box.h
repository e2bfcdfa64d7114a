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

/* A walk over the blocks of a box, which have at most `size` cells on each of its first `count`
 * axes:
 *
 *     for (pk_blocks block = pk_blocks_of(count, whole, size); pk_next_block(&block);) */
typedef struct pk_blocks {
    pk_box box; /* the current block */

    const pk_box *whole;
    const int64_t *size;
    int count;
    bool started;
} pk_blocks;

static inline pk_blocks pk_blocks_of(int count, const pk_box *whole, const int64_t *size) {
    return (pk_blocks){*whole, whole, size, count, false};
}

static inline bool pk_next_block(pk_blocks *walk) {
    for (int a = walk->count - 1; a >= 0; a--) {
        pk_range whole = walk->whole->axes[a];
        bool more = walk->box.axes[a].end < whole.end;
        int64_t begin = more ? walk->box.axes[a].end : whole.begin;
        walk->box.axes[a] = (pk_range){begin, pk_min(whole.end, begin + walk->size[a])};
        if (more)
            return true;
    }
    bool is_first = !walk->started;
    walk->started = true;
    return is_first;
}

#endif
