/* What lanewise and stencil share. A vector holds the channels of several whole groups, and a
 * kernel takes it from pixel to pixel, which is not the order of a channels-last tensor in memory.
 */
#ifndef PK_CONV_ALGORITHMS_SHARED_LANES_H
#define PK_CONV_ALGORITHMS_SHARED_LANES_H

#include "kernels/shared/burst.h"
#include "src/conv/algorithms/algorithm.h"

/* Declines operands in which a vector's channels are not neighbours; otherwise NULL. */
const char *pk_decline_unless_lanes(const pk_problem *problem, const pk_request *request,
                                    pk_choice *choice);

/* How many pixels that lie `pitch` floats apart L1 can hold a cache line of. */
static inline int64_t pk_pixels_in_l1(const pk_problem *problem, int64_t pitch) {
    return pk_rows_held(problem->machine->l1, pitch * (int64_t)sizeof(float));
}

/* Whether a box has whole, dense rows of images that outgrow the caches. Going down their columns
 * would wait for each line in turn. */
bool pk_rows_are_in_memory(const pk_problem *problem, const pk_operands *operands,
                           const pk_box *box);

/* For such a box: how many rows fit L2 together with the next as many. */
int64_t pk_rows_in_cache(const pk_problem *problem, const pk_operands *operands);

/* For such a box: what the next as many rows add to the input and the output. */
void pk_next_rows(const pk_problem *problem, const pk_operands *operands, int64_t image,
                  pk_range rows, pk_bytes *bursts);

#endif
