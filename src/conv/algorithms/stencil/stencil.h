/* 3x3 depthwise layers, in vectors of channels or along the row. The taps slide along both axes: a
 * register tile is a few columns wide, and goes down a band of rows. */
#ifndef PK_CONV_ALGORITHMS_STENCIL_H
#define PK_CONV_ALGORITHMS_STENCIL_H

#include "kernels/sliding/stencil.h"
#include "src/conv/algorithms/shared/lanes.h"

enum { PK_STENCIL_MOST_ROWS = 16 };

/* Whether each window's middle column is live. */
static inline bool pk_has_live_middles(const pk_axis *axis) {
    return axis->pad_before <= axis->dilation &&
           pk_axis_start(axis, axis->output - 1) + axis->dilation < axis->input;
}

/* How many of a lattice's pixels can each keep one cache line in L1. */
static inline int64_t pk_stencil_pixels_held(const pk_problem *problem, const pk_view *view) {
    return pk_pixels_in_l1(problem, view->strides[PK_SPACE + 1] * problem->axes[1].dilation);
}

/* The rows of a lattice in one band. Where the pitch crowds a tile's pixels into a few of L1's
 * sets, more rows would evict each other's lines before the stores reach them. The
 * rows' own pitch may do the same in L2. */
static inline int64_t pk_stencil_band_rows(const pk_problem *problem, const pk_operands *operands) {
    enum { PIXELS_PER_ROW = 7, ROW_SHARE = 6 };
    int64_t stride = problem->axes[0].stride;
    int64_t held =
        pk_stencil_pixels_held(problem, stride > 1 ? &operands->input : &operands->output);
    int64_t pitch =
        operands->input.strides[PK_SPACE] * problem->axes[0].dilation * (int64_t)sizeof(float);
    int64_t rows = pk_rows_held(problem->machine->l2, pitch) / (ROW_SHARE * stride);
    return pk_clamp(pk_min(rows, held / (PIXELS_PER_ROW * stride * stride)), 2,
                    PK_STENCIL_MOST_ROWS / stride);
}

#endif
