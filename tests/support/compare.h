/* Comparing results with an oracle's. */
#ifndef PK_TEST_COMPARE_H
#define PK_TEST_COMPARE_H

#include "patchkern/base.h"

/* |got - want| in the L2 norm. Where `want` is NaN or infinite, `got` must be the same. Any other
 * NaN gives infinity, so that `error <= bound` and `error > bound` both see it. */
double pk_test_l2_error(const float *got, const double *want, int64_t count);

/* The L2 norm of the finite values. */
double pk_test_l2_norm(const double *values, int64_t count);

/* The first index at which the bits differ, or -1. Any NaN equals any other. */
int64_t pk_test_first_difference(const float *a, const float *b, int64_t count);

#endif
