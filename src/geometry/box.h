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

/* The smallest box that holds some boxes, none of them empty. */
static inline pk_box pk_bounding_box(int rank, const pk_box *boxes, int64_t count) {
    pk_box bounds = {0};
    for (int64_t i = 0; i < count; i++)
        for (int a = 0; a < rank; a++)
            bounds.axes[a] = pk_range_hull(bounds.axes[a], boxes[i].axes[a]);
    return bounds;
}

/* Writes a range of a box's pixels, counted in row-major order, as fewer than 2 * rank boxes.
 * Returns how many. */
static inline int pk_pixel_boxes(int rank, const pk_box *whole, pk_range pixels, pk_box *boxes) {
    int count = 0;
    while (pixels.begin < pixels.end) {
        pk_box *box = &boxes[count++];
        *box = *whole;
        int64_t taken = 1;
        bool grows = true; /* the box is whole on the later axes */
        for (int64_t a = rank - 1, rest = pixels.begin; a >= 0; a -= a == PK_SPACE ? 2 : 1) {
            int64_t size = pk_range_size(whole->axes[a]);
            int64_t length = grows ? pk_min(size - rest % size, pk_range_size(pixels) / taken) : 1;
            box->axes[a].begin += rest % size;
            box->axes[a].end = box->axes[a].begin + length;
            grows &= length == size;
            taken *= length;
            rest /= size;
        }
        pixels.begin += taken;
    }
    return count;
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
