/* What lanewise and stencil share. A vector holds the channels of several whole groups. The
 * kernel goes over many pixels before it takes the next channels, and so does not follow a
 * channels-last tensor in memory. */
#ifndef PK_CONV_ALGORITHMS_SHARED_LANES_H
#define PK_CONV_ALGORITHMS_SHARED_LANES_H

#include "kernels/shared/burst.h"
#include "src/conv/algorithms/algorithm.h"

/* Returns a reason to decline if a vector's channels are not neighbours in some operand, or else
 * NULL. */
const char *pk_decline_unless_lanes(const pk_problem *problem, const pk_request *request,
                                    pk_choice *choice);

/* How many pixels can each keep one cache line in L1, if they lie `pitch` floats apart. */
static inline int64_t pk_pixels_in_l1(const pk_problem *problem, int64_t pitch) {
    return pk_rows_held(problem->machine->l1, pitch * (int64_t)sizeof(float));
}

/* Whether a box has whole, dense rows of images that outgrow the caches. The kernel would then
 * stall on every cache line, unless the rows are prefetched. */
bool pk_rows_are_in_memory(const pk_problem *problem, const pk_operands *operands,
                           const pk_box *box);

/* For such a box, how many rows to take at once, so that L2 holds them and the next as many. */
int64_t pk_rows_in_cache(const pk_problem *problem, const pk_operands *operands);

/* For such a box, gives the bytes of the input and of the output to prefetch for the rows that
 * follow `rows`. */
void pk_next_rows(const pk_problem *problem, const pk_operands *operands, int64_t image,
                  pk_range rows, pk_bytes *bursts);

#endif
