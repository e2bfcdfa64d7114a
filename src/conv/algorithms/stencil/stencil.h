/* 3x3 depthwise layers, in vectors of channels or along the row. The taps slide along both axes: a
 * register tile is a few columns wide, and goes down a band of rows. */
#ifndef PK_CONV_ALGORITHMS_STENCIL_H
#define PK_CONV_ALGORITHMS_STENCIL_H

#include "kernels/sliding/stencil.h"
#include "src/conv/algorithms/shared/lanes.h"

enum { PK_STENCIL_MOST_ROWS = 16 };

/* How many of a lattice's pixels can each keep one cache line in L1. */
static inline int64_t pk_stencil_pixels_held(const pk_problem *problem, const pk_view *view) {
    return pk_pixels_in_l1(problem, view->strides[PK_SPACE + 1] * problem->axes[1].dilation);
}

/* The rows of a lattice in one band. Where the pitch crowds a tile's pixels into a few of L1's
 * sets, more rows would evict each other's lines before the stores reach them. */
static inline int64_t pk_stencil_band_rows(const pk_problem *problem, const pk_operands *operands) {
    enum { PIXELS_PER_ROW = 7 };
    int64_t stride = problem->axes[0].stride;
    int64_t held =
        pk_stencil_pixels_held(problem, stride > 1 ? &operands->input : &operands->output);
    return pk_clamp(held / (PIXELS_PER_ROW * stride * stride), 2, PK_STENCIL_MOST_ROWS / stride);
}

#endif
