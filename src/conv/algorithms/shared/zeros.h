/* Skipping zero inputs: where the kernel can, what it costs, and how many zeros a box has. A
 * "density" is the share of the inputs that are not zero. */
#ifndef PK_CONV_ALGORITHMS_SHARED_ZEROS_H
#define PK_CONV_ALGORITHMS_SHARED_ZEROS_H

#include "kernels/broadcast/skip.h"
#include "src/conv/algorithms/shared/cost.h"

/* How many of a group's first panels the skipping kernel can take, which may be 0. The others are
 * narrow or paired. */
int64_t pk_skipping_panels(const pk_problem *problem);

/* The panels that one call takes, when `left` are left. Returns 0 if they are too few. */
int64_t pk_panels_together(const pk_problem *problem, int64_t left);

/* Counts calls for all of a group's panels, skipping zeros in those that can. */
void pk_count_skipping(pk_work *work, const pk_problem *problem, pk_tile_calls calls,
                       double density);

/* The density below which such calls take clearly less than `cycles`, or 0 if there is none. */
float pk_break_even(const pk_problem *problem, pk_tile_calls calls, double cycles);

/* Whether a sample of the `cells` that a box of outputs reads has a density below `most`. The
 * view's channels or its last axis must have a stride of 1. Sampling takes a small share of the
 * box's time. */
bool pk_is_sparse(const pk_problem *problem, const pk_view *input, const pk_box *cells,
                  const pk_box *outputs, float most);

/* The `zero` of a pk_tile_job for that problem, in `storage`; NULL if it never skips. */
static inline const float *pk_job_zero(const pk_problem *problem, float *storage) {
    volatile float one = 1;
    *storage = one - one;
    return problem->filter->skips ? storage : NULL;
}

#endif
