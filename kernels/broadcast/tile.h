/* The broadcast kernel: a register tile of rows x vectors, summed over a list of runs.
 *
 *     sum[i][j] = over runs r, and k below r.count:
 *         scalars[scalar_at[i] + r.scalar + k * scalar_step] *
 *         vectors[r.vector + k * vector_step + j]
 *
 * With pixels as rows and weights as vectors it is direct convolution, or a fast algorithm's
 * products; with output channels as rows and the input as vectors it runs along the row. */
#ifndef PK_KERNELS_BROADCAST_TILE_H
#define PK_KERNELS_BROADCAST_TILE_H

#include <stdbool.h>
#include <stdint.h>

#include "kernels/shared/burst.h"
#include "kernels/shared/epilogue.h"

#define PK_TILE_MAX_VECTORS 4
#define PK_TILE_MAX_HALVES 3

typedef struct pk_run {
    int64_t scalar, vector;
    int64_t count; /* at least 1 */
} pk_run;

/* Offsets count floats. Row i of an operand starts at its pointer + its list's entry i. `vectors`
 * is read in whole vectors; the other operands are touched only within `width`. */
typedef struct pk_tile_job {
    int64_t rows;  /* 1 to 2^30 */
    int64_t width; /* 1 to max_vectors * lanes */
    pk_run *runs;  /* a sum of several chains changes them, and puts them back */
    int64_t run_count;
    /* Takes two steps at a time, in half vectors: for narrow widths, it fills the lanes and halves
     * the broadcasts. It needs even counts and a scalar_step of 1, and rounds differently. */
    bool paired;
    /* The most steps in a chain (see chain.h): an even number. With 0, or with
     * integers, the sum is one chain. */
    int64_t chain;

    const float *scalars;
    const int64_t *scalar_at;
    int64_t scalar_step;
    const float *vectors;
    int64_t vector_step; /* not 0 */

    const float *partial; /* an earlier sum to add, or NULL; it may be the output */
    const int64_t *partial_at;
    pk_epilogue epilogue;
    bool bias_by_row; /* the scalars are the weights */
    const int64_t *residual_at;
    float *output;
    const int64_t *output_at;
    int64_t output_gap, residual_gap; /* floats to skip between a row's vectors */

    /* What a later job will read, fetched into L2 at an even pace; may be 0 bytes. */
    const void *ahead;
    int64_t ahead_bytes;
    /* More of the same, fetched in bursts before each register tile. */
    pk_bytes bursts[PK_BURSTS];
} pk_tile_job;

typedef struct pk_tile_kernels {
    int max_vectors;
    int max_rows[PK_TILE_MAX_VECTORS + 1];       /* of the register tile, by its vectors */
    int max_paired_rows[PK_TILE_MAX_HALVES + 1]; /* by its halves; 0 where it cannot pair */
    void (*run)(const pk_tile_job *job);
} pk_tile_kernels;

#endif
