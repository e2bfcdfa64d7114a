/* The sliding micro-kernel in two axes, for 3x3 depthwise windows. A band of a few columns rolls
 * down the rows with all nine weights in registers, so each input vector is loaded only once.
 *
 *     sum[y][x] = over taps i and j, in that order, where the position is live:
 *         input[y * stride + i][x * stride + j] * weights[(3 * i + j) * weight_step] */
#ifndef PK_KERNELS_SLIDING_STENCIL_H
#define PK_KERNELS_SLIDING_STENCIL_H

#include "kernels/shared/burst.h"
#include "kernels/shared/epilogue.h"
#include "patchkern/window.h"

#define PK_STENCIL_TAPS 3

typedef struct pk_stencil_axis {
    int64_t count;                   /* The number of outputs, which is at least 1. */
    int64_t input, output, residual; /* The floats from one position, or output, to the next. */
    pk_range live;                   /* On a spatial axis, only these positions are read. */
} pk_stencil_axis;

/* From the outside in, the loops are over bands of columns, channels and rows. */
typedef struct pk_stencil_job {
    int stride; /* It is 1 or 2, on both axes. */
    pk_stencil_axis channels, rows, columns;
    const float *input, *weights;
    int64_t weight_step;
    float *output;
    pk_epilogue epilogue;
    pk_bytes bursts[PK_BURSTS]; /* Memory that run_pixels prefetches for a later job. */
    /* Unless the first is 0, run_planes prefetches this many floats past each load and store. */
    int64_t input_ahead, output_ahead;
    uint8_t flip, zero; /* For bytes, as in a pk_word_job. The steps then count bytes. */
} pk_stencil_job;

typedef struct pk_stencil_kernels {
    int pixel_columns, plane_columns; /* The widest band of each function below. */

    /* The lanes are channels, which must be adjacent in memory. Weights are read in whole vectors,
     * and each vector of channels has its own nine. */
    void (*run_pixels)(const pk_stencil_job *job);

    /* The same sums, from tiles of `across_rows` by `across_columns` pixels, for a stride of 1 and
     * of 2, that go across the channels. The channels are a multiple of `across_channels`, and the
     * weight_step is a vector. There are enough columns for a tile, and each window's middle
     * column is live. */
    int across_rows[2], across_columns[2], across_channels;
    void (*run_across)(const pk_stencil_job *job);

    /* The lanes are columns, which must be adjacent in memory. Channel c's weights start at
     * weights[c]. Every window's middle column must be live, and dead columns count as 0. */
    void (*run_planes)(const pk_stencil_job *job);
} pk_stencil_kernels;

#endif
