/* Direct convolution as an implicit GEMM: vectors hold output channels, and the micro-kernel
 * broadcasts each input. It takes any problem whose output is channels-last, so Winograd falls back
 * on it. */
#ifndef PK_CONV_ALGORITHMS_BROADCAST_H
#define PK_CONV_ALGORITHMS_BROADCAST_H

#include "src/conv/algorithms/algorithm.h"

/* Sizes the loops for the order that setup->by_taps names, and returns the scratch's bytes. */
size_t pk_broadcast_set_up(const pk_problem *problem, pk_broadcast_setup *setup);

/* Computes every lattices[a]-th output of a box on each spatial axis, from its first. The output
 * and the residual are channels-last, or have the same channel blocks. */
void pk_broadcast_run(const pk_problem *problem, const pk_broadcast_setup *setup,
                      const pk_operands *operands, const pk_box *box, const int64_t *lattices,
                      char *scratch);

#endif
