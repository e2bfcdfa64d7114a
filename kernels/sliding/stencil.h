/* The sliding kernel in two axes, for 3x3 depthwise windows. A strip of a few columns rolls down
 * the rows with all the weights in registers, so that each input vector is loaded once for all nine
 * taps.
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
    int64_t count;                   /* of outputs; at least 1 */
    int64_t input, output, residual; /* floats to the next position, or the next output */
    pk_range live;                   /* positions of a spatial axis; the others are not read */
} pk_stencil_axis;

/* The loops nest as strips, channels and rows. */
typedef struct pk_stencil_job {
    int stride; /* 1 or 2 */
    pk_stencil_axis channels, rows, columns;
    const float *input, *weights;
    int64_t weight_step;
    float *output;
    pk_epilogue epilogue;
    pk_bytes bursts[PK_BURSTS]; /* what a later job will touch; with lanes of channels */
} pk_stencil_job;

typedef struct pk_stencil_kernels {
    int pixel_columns, plane_columns; /* in a strip */

    /* Lanes are channels, which have stride 1. Weights are read in whole vectors, and those of the
     * next channels lie nine vectors on. */
    void (*run_pixels)(const pk_stencil_job *job);

    /* Lanes are columns, which have stride 1, and the channels' weights are neighbours. Every
     * middle tap is live, and dead columns count as 0. */
    void (*run_planes)(const pk_stencil_job *job);
} pk_stencil_kernels;

#endif
