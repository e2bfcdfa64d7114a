/* What the algorithms with whole groups in a vector's lanes share. They go from pixel to pixel,
 * across the order of memory. */
#ifndef PK_CONV_ALGORITHMS_SHARED_LANES_H
#define PK_CONV_ALGORITHMS_SHARED_LANES_H

#include "kernels/shared/burst.h"
#include "src/conv/algorithms/algorithm.h"

/* Declines operands in which a vector's channels are not neighbours; otherwise NULL. */
const char *pk_decline_unless_lanes(const pk_problem *problem, const pk_request *request,
                                    pk_choice *choice);

/* How many pixels this far apart L1 holds a line of: a pitch near 4 KiB uses few of its sets. */
int64_t pk_pixels_in_l1(int64_t pitch);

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
