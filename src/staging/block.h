/* A block is the part of an output that is computed at once, so that what it touches stays in a
 * cache. Every operator sizes its blocks here. */
#ifndef PK_STAGING_BLOCK_H
#define PK_STAGING_BLOCK_H

#include "src/geometry/box.h"

typedef struct pk_block_rule {
    int rank;
    const int64_t *dims;         /* of the whole output */
    int64_t grains[PK_MAX_RANK]; /* a cut axis's size is a multiple of this; 0 is never cut */

    /* What a block of those sizes touches, in any unit. NULL counts its pixels: the product of its
     * sizes on the axes other than the channels. */
    double (*footprint)(const void *context, const int64_t *sizes);
    /* Optional: the cost of the whole output in such blocks, which then picks the axis to cut.
     * Without it, outer axes are cut first. */
    double (*cycles)(const void *context, const int64_t *sizes);
    const void *context;

    double room; /* the footprint that fits the cache */
    /* Up to a footprint of `most`, a block may outgrow the cache: to keep about this many pixels,
     * or because a cut would not shrink it much, as when a wide halo is most of it. */
    double most;
    double least_pixels;
    bool counts_channels; /* a NULL footprint then counts elements instead of pixels */
} pk_block_rule;

/* Gives the sizes of the largest block that the rule allows. The block is larger than the room when
 * halving no axis would shrink its footprint, so size a buffer from the block itself. */
void pk_size_block(const pk_block_rule *rule, int64_t *sizes);

#endif
