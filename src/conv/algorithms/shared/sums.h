/* For algorithms that read their input through a copy, and leave bare sums in a row of the scratch.
 */
#ifndef PK_CONV_ALGORITHMS_SHARED_SUMS_H
#define PK_CONV_ALGORITHMS_SHARED_SUMS_H

#include "src/conv/algorithms/algorithm.h"

/* Copies cells of the problem's input, which may lie in a halo that has not been staged. */
void pk_copy_input(const pk_problem *problem, const pk_operands *operands, const pk_box *cells,
                   const pk_view *to);

/* Sums for a row of outputs from `at` on. With a `width` over 1, they are of that many channels,
 * which have one bias and are interleaved in the sums, the output and the residual alike. */
typedef struct pk_sums {
    const int64_t *at;
    int64_t outputs, width;
    const float *from;
    int64_t step;
    bool have_bias;
} pk_sums;

/* Gives them the epilogue, and stores them. */
void pk_store_sums(const pk_problem *problem, const pk_operands *operands, const pk_sums *sums);

/* Counts that for one channel of one image. */
void pk_count_stores(pk_work *work, const pk_problem *problem, const pk_request *request,
                     int64_t row);

#endif
