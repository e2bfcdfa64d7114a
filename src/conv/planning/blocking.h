/* The size of the blocks in which operands are staged, and what staging them costs. */
#ifndef PK_CONV_PLANNING_BLOCKING_H
#define PK_CONV_PLANNING_BLOCKING_H

#include "src/conv/planning/plan.h"

/* A block may outgrow the cache up to this, to reuse large weights or a wide halo. */
#define PK_MOST_STAGED_FLOATS (2.4 * (1 << 20))

/* Sets the plan's cuts from its parts' choices. */
void pk_set_cuts(pk_convolution *plan);

/* Sets the block and the sizes of the plan's staging, whose orders are set, and returns its cycles.
 * The cuts are set. */
double pk_size_staging(pk_convolution *plan);

#endif
