/* The broadcast algorithm's parts, for the fast algorithms to fall back on. */
#ifndef PK_CONV_ALGORITHMS_BROADCAST_H
#define PK_CONV_ALGORITHMS_BROADCAST_H

#include "src/conv/algorithms/algorithm.h"

/* Returns the scratch's size. */
size_t pk_broadcast_set_up(const pk_problem *problem, pk_broadcast_setup *setup);

size_t pk_broadcast_scratch_bytes(const pk_filter *filter, const pk_broadcast_setup *setup);

/* The output and the residual are channels-last, or in the same blocks. */
void pk_broadcast_run(const pk_problem *problem, const pk_broadcast_setup *setup,
                      const pk_operands *operands, const pk_box *box, char *scratch);

#endif
