/* Whether strided operands share bytes. Both tests are exact, but answer yes for strides so
 * tangled that a bounded search cannot tell. */
#ifndef PK_SHAPE_OVERLAP_H
#define PK_SHAPE_OVERLAP_H

#include "patchkern/shape.h"

bool pk_overlaps_itself(const pk_layout *layout);

/* Whether two checked operands share a byte. */
bool pk_operands_overlap(const pk_layout *a, const void *a_data, const pk_layout *b,
                         const void *b_data);

static inline int64_t pk_bytes_between(const void *from, const void *to) {
    return (int64_t)((uintptr_t)to - (uintptr_t)from);
}

/* The quick test that pk_operands_overlap starts with, for callers that keep each operand's
 * pk_byte_extent. */
static inline bool pk_extents_meet(pk_range a, const void *a_data, pk_range b, const void *b_data) {
    int64_t distance = pk_bytes_between(a_data, b_data);
    return distance + b.begin < a.end && distance + b.end > a.begin;
}

#endif
