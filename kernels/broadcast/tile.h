/* The GEMM micro-kernel. It keeps a tile of MR rows by NR lanes in registers, and at each step adds
 * the outer product of MR broadcast scalars and NR / lanes vectors. Rows are found through a list
 * of offsets, and the K loop is a list of runs, so no im2col matrix is needed.
 *
 *     sum[i][j] = over runs r, and k below r.count:
 *         scalars[scalar_at[i] + r.scalar + k * scalar_step] *
 *         vectors[r.vector + k * vector_step + j]
 *
 * With pixels as the scalars and a panel of weights as the vectors, this is direct convolution or
 * Winograd's products. With the weights as the scalars, the lanes are neighbouring pixels of a row.
 */
#ifndef PK_KERNELS_BROADCAST_TILE_H
#define PK_KERNELS_BROADCAST_TILE_H

#include <stdbool.h>
#include <stdint.h>

#include "kernels/shared/burst.h"
#include "kernels/shared/epilogue.h"

#define PK_TILE_MAX_VECTORS 4
#define PK_TILE_MAX_HALVES 3

/* Consecutive steps of the K loop: where they start in each operand, and how many (at least 1). */
typedef struct pk_run {
    int64_t scalar, vector;
    int64_t count;
} pk_run;

/* A job is any number of rows, which the kernel divides into tiles. Offsets count floats. Row i of
 * an operand starts at its pointer plus entry i of its `_at` list. `vectors` is read in whole
 * vectors, and the other operands are touched only within `width`. */
typedef struct pk_tile_job {
    int64_t rows;  /* From 1 to 2^30. */
    int64_t width; /* NR, from 1 to max_vectors * lanes. */
    pk_run *runs;  /* A sum of several chains edits the list, and restores it. */
    int64_t run_count;
    /* A paired job takes two steps of K at once, in the even and the odd lanes. For a small NR that
     * fills the lanes and halves the broadcasts. It needs even counts and a scalar_step of 1, and
     * it rounds differently. */
    bool paired;
    /* The most steps in one chain (see chain.h), which must be even. With 0, or with integers, the
     * whole sum is one chain. */
    int64_t chain;

    const float *scalars;
    const int64_t *scalar_at;
    int64_t scalar_step;
    const float *vectors;
    int64_t vector_step; /* It may be 0 only if there is no run. */

    const float *partial; /* An earlier sum to add, or NULL. It may be the output. */
    const int64_t *partial_at;
    /* Optional: the value of 1 - 1 in the current rounding mode, which is added to float sums
     * before the residual. A sum of zero then has one sign, whichever zero products went into it.
     */
    const float *zero;
    pk_epilogue epilogue;
    bool bias_by_row; /* The scalars are the weights, so the bias and scales have one per row. */
    const int64_t *residual_at;
    float *output;
    const int64_t *output_at;
    int64_t output_gap, residual_gap; /* The floats to skip between the vectors of a row. */

    /* Memory that a later job will read, which the K loop prefetches into L2. It may be empty. */
    const void *ahead;
    int64_t ahead_bytes;
    /* More such memory, of which a part is prefetched before each tile. */
    pk_bytes bursts[PK_BURSTS];
} pk_tile_job;

typedef struct pk_tile_kernels {
    int max_vectors;
    /* The largest MR, by the number of vectors in NR. */
    int max_rows[PK_TILE_MAX_VECTORS + 1];
    /* The same for a paired job, by the number of half vectors. It is 0 where none can be paired.
     */
    int max_paired_rows[PK_TILE_MAX_HALVES + 1];
    float time; /* Of one multiply-add, where that of floats is 1. */
    void (*run)(const pk_tile_job *job);
} pk_tile_kernels;

#endif
