/* Whether strided operands share bytes. Both tests are exact, but answer yes for strides so
 * tangled that a bounded search cannot tell. */
#ifndef PK_SHAPE_OVERLAP_H
#define PK_SHAPE_OVERLAP_H

#include "patchkern/shape.h"

bool pk_overlaps_itself(const pk_layout *layout);

/* `distance` is the bytes from a's pointer to b's. */
bool pk_layouts_overlap(const pk_layout *a, const pk_layout *b, int64_t distance);

#endif
