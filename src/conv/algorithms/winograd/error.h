/* The rounding error of Winograd's algorithm, and how its sums are cut to keep that in bounds. */
#ifndef PK_CONV_ALGORITHMS_WINOGRAD_ERROR_H
#define PK_CONV_ALGORITHMS_WINOGRAD_ERROR_H

#include "src/conv/algorithms/algorithm.h"

/* Sets the setup's chunk, chain and risk, for sums of `depth` products under a transform of that
 * growth (see pk_points_growth). Returns false if nothing keeps the error in bounds. Short chains
 * are slow, so they are tried only where the caller forced the algorithm. */
bool pk_bound_error(const pk_filter *filter, double growth, int64_t depth, bool forced,
                    pk_winograd_setup *setup);

#endif
