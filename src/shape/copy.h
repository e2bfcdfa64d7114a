/* The strided copy that underlies staging and every other change of layout. */
#ifndef PK_SHAPE_COPY_H
#define PK_SHAPE_COPY_H

#include "kernels/copy/copy.h"
#include "kernels/table.h"
#include "patchkern/shape.h"
#include "src/shape/loops.h"

/* Copies a box of `rank` dims (at most PK_MAX_RANK) of elements of `size` bytes: 1, 2, 4 or 8.
 * Strides count elements, with any sign; the source's may be 0. The two sides share no element. It
 * writes no other byte, reads none past the source's ends, allocates nothing, and is cheap enough
 * to call on blocks of a few KiB. */
void pk_copy_strided(const pk_kernels *kernels, size_t size, int rank, const int64_t *dims,
                     void *to, const int64_t *to_strides, const void *from,
                     const int64_t *from_strides);

enum { PK_MOST_COPY_LOOPS = PK_MAX_RANK + 2 };

/* The same copy over non-empty loops, in any order, which it overwrites. Their operand 0 is the
 * target, and operand 1 the source. */
void pk_copy_loops(const pk_kernels *kernels, int64_t bytes, int count, pk_loop *loops, void *to,
                   const void *from);

/* Loop `a` as an axis for a kernel. A negative `a` gives an axis of one turn. */
static inline pk_copy_axis pk_copy_axis_at(const pk_loop *loops, int a) {
    return a < 0 ? (pk_copy_axis){1}
                 : (pk_copy_axis){loops[a].count, loops[a].steps[0], loops[a].steps[1]};
}

#endif
