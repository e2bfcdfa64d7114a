/* The GEMM micro-kernel that skips zeros. It takes the dense kernel's job and its packed weights,
 * and leaves out each step whose scalars are zero. If the weights are finite and the job has a
 * `zero`, the two give the same bits.
 *
 * A register tile is one row by several panels, or two rows where one would have too few sums to
 * hide the latency of a multiply-add. K is cut into slices of up to 64 steps, whose weights stay in
 * L1 while all the rows pass. For each tile and slice, a mask has a bit for every step at which
 * some scalar is not zero, and the inner loop visits the set bits. */
#ifndef PK_KERNELS_BROADCAST_SKIP_H
#define PK_KERNELS_BROADCAST_SKIP_H

#include "kernels/broadcast/tile.h"

enum { PK_SKIP_MOST_STEPS = 64 };
/* The bounds on a job's width: in vectors, in panels and in floats. */
enum { PK_SKIP_LEAST_VECTORS = 4, PK_SKIP_MOST_PANELS = 6, PK_SKIP_MOST_WIDTH = 144 };

/* The rows in a register tile of that many vectors. */
static inline int pk_skip_rows(int64_t vectors) {
    return vectors <= 6 ? 2 : 1;
}

/* The job's width is whole panels, each of `vector_step` floats, and at least two vectors. It has a
 * run or more, a scalar_step of 1, and one chain. It is not paired, and its bias is by lane. Its
 * `ahead` is the panels that the next job starts on, or NULL. */
typedef struct pk_skip_job {
    const pk_tile_job *tile;
    int64_t panel_step; /* The floats from a panel to the next. */
    int64_t slice;      /* The most steps in a slice, from 1 to PK_SKIP_MOST_STEPS. */
    float *held;        /* Room for the sums between slices: one row more than the job has. */
    /* Room for rows + 1 masks for each slice. With `has_masks`, an earlier job has filled it, which
     * had the same scalars, runs and slice, and as many rows in a tile. */
    uint64_t *masks;
    bool has_masks;
    bool fetches_outputs; /* It prefetches the residual, or else the output. */
} pk_skip_job;

typedef struct pk_skip_kernels {
    int most_vectors; /* A job is from PK_SKIP_LEAST_VECTORS to this many wide. */
    void (*run)(const pk_skip_job *job);
    /* How many of 1 to PK_SKIP_MOST_STEPS floats are not zero. A NaN is not. */
    int (*count_nonzero)(const float *x, int64_t count);
} pk_skip_kernels;

#endif
