/* The sliding kernel in two axes, for 3x3 depthwise windows. A strip of a few columns rolls down
 * the rows with all the weights in registers, so that each input vector is loaded once for all nine
 * taps. Lanes are channels.
 *
 *     sum[y][x] = over taps i and j, in that order, where the position is live:
 *         input[y * stride + i][x * stride + j] * weights[(3 * i + j) * weight_step] */
#ifndef PK_KERNELS_STENCIL_H
#define PK_KERNELS_STENCIL_H

#include "kernels/burst.h"
#include "kernels/epilogue.h"
#include "patchkern/window.h"

#define PK_STENCIL_TAPS 3
#define PK_STENCIL_MAX_ROWS 16

typedef struct pk_stencil_axis {
    int64_t count;                   /* of outputs; at least 1 */
    pk_range live;                   /* positions; the others are not read */
    int64_t input, output, residual; /* floats to the next position, or the next output */
} pk_stencil_axis;

/* The loops nest as strips, vectors and rows. */
typedef struct pk_stencil_job {
    int stride; /* 1 or 2 */
    pk_stencil_axis rows, columns;
    int64_t width; /* channels, which have stride 1 */
    const float *input;
    const float *weights; /* read in whole vectors; nine of them on, are the next channels' */
    int64_t weight_step;
    float *output;
    pk_epilogue epilogue;
    pk_bytes bursts[PK_BURSTS]; /* what a later job will touch */
} pk_stencil_job;

typedef struct pk_stencil_kernels {
    int columns; /* of a strip */
    void (*run)(const pk_stencil_job *job);
} pk_stencil_kernels;

#endif
