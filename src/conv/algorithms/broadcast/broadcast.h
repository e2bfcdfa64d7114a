/* Direct convolution as an implicit GEMM: vectors hold output channels, and the micro-kernel
 * broadcasts each input. It takes any problem whose output is channels-last, so Winograd falls back
 * on it. */
#ifndef PK_CONV_ALGORITHMS_BROADCAST_H
#define PK_CONV_ALGORITHMS_BROADCAST_H

#include "src/conv/algorithms/algorithm.h"

/* Sizes the loops for the order that setup->by_taps names, and returns the scratch's bytes. */
size_t pk_broadcast_set_up(const pk_problem *problem, const pk_request *request,
                           pk_broadcast_setup *setup);

/* For a setup that can skip zeros, the density below which its kernel then takes less than that
 * share of the dense one's time. */
float pk_broadcast_break_even(const pk_problem *problem, const pk_broadcast_setup *setup,
                              double share);

/* The pixels of a box that a run computes. */
typedef struct pk_pixels {
    int64_t lattices[PK_MAX_SPATIAL]; /* every so-many-th on each axis, from the box's first */
    /* If there are any, only those in these boxes, which do not overlap. They share the loading of
     * the weights. */
    const pk_box *boxes;
    int64_t box_count;
    bool are_sparse; /* they are known to read mostly zeros */
} pk_pixels;

/* The output and the residual are channels-last, or have the same channel blocks. */
void pk_broadcast_run(const pk_problem *problem, const pk_broadcast_setup *setup,
                      const pk_operands *operands, const pk_box *box, const pk_pixels *pixels,
                      char *scratch);

#endif
