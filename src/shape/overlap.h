/* Whether strided operands share bytes. Both tests are exact, but answer yes for strides so
 * tangled that a bounded search cannot tell. */
#ifndef PK_SHAPE_OVERLAP_H
#define PK_SHAPE_OVERLAP_H

#include "patchkern/shape.h"

bool pk_overlaps_itself(const pk_layout *layout);

/* `distance` is the bytes from a's pointer to b's. */
bool pk_layouts_overlap(const pk_layout *a, const pk_layout *b, int64_t distance);

static inline int64_t pk_bytes_between(const void *from, const void *to) {
    return (int64_t)((uintptr_t)to - (uintptr_t)from);
}

/* The quick test to make first, on two results of pk_byte_extent. */
static inline bool pk_extents_meet(pk_range a, pk_range b, int64_t distance) {
    return distance + b.begin < a.end && distance + b.end > a.begin;
}

#endif
