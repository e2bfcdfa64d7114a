/* The parts of the shape operations that the graph shares. Shapes here are already checked. */
#ifndef PK_SHAPE_DERIVE_H
#define PK_SHAPE_DERIVE_H

#include "patchkern/shape.h"

/* Checks an axis, which may be negative, against a rank. */
pk_status pk_axis_index(int64_t axis, int rank, int *index);

/* The same for a list with no repeats, as one bit per axis. */
pk_status pk_axis_set(int count, const int64_t *axes, int rank, unsigned *set);

/* The row-major shape of `dims` with the size of `shape`; one dim may be -1. */
pk_status pk_shape_reshaped(const pk_shape *shape, int rank, const int64_t *dims, pk_shape *result);

/* Gives `view`, which has its dims, the strides and the offset that walk the elements of `shape` in
 * row-major order. False where there are none. */
bool pk_shape_restride(const pk_shape *shape, pk_shape *view);

/* Keeps `count` elements of an axis, from `first` on. */
void pk_shape_take(pk_shape *shape, int axis, int64_t first, int64_t count, int64_t step);

bool pk_same_dims(const pk_shape *a, const pk_shape *b);

/* Whether two shapes list the same offsets under the same dims. */
bool pk_same_elements(const pk_shape *a, const pk_shape *b);

#endif
