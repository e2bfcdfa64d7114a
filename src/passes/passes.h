/* A separable window, as one pass for each axis, from the first to the last. Separable convolutions
 * and large pools run on this.
 *
 * A slab is the cells that have one place on an axis. Each pass combines slabs into a few of its
 * own in the scratch, and the next pass takes those while they are in the cache. A pass either
 * weighs its window, or reduces it: takes its sum or its maximum. Reducing subtracts nothing, so a
 * NaN or an outlier stays in its own windows, and its cost hardly depends on the window's size:
 *
 *   - On an outer axis it uses runs, as in van Herk's method. Cuts lie at the multiples of the
 *     kernel's size, and a window is the run that ends at its cut joined to the one that starts
 *     there.
 *   - Along a row it doubles twice in each round, from windows of n cells to windows of 4n.
 *
 * In both, an output's bits do not depend on the box. */
#ifndef PK_PASSES_PASSES_H
#define PK_PASSES_PASSES_H

#include "kernels/passes/rows.h"
#include "src/machine/machine.h"
#include "src/staging/stage.h"

enum { PK_MOST_WEIGHED = 256, PK_MOST_TERMS = 6 };

typedef struct pk_passes {
    /* Given. */
    int rank;
    pk_axis axes[PK_MAX_SPATIAL];
    bool weighs[PK_MAX_SPATIAL]; /* a kernel of at most PK_MOST_WEIGHED floats */
    pk_border border;            /* other than zeros only for floats */
    pk_rows_op op;
    bool sums_integers; /* the sums of the outer axes are whole numbers, and the last may pass 2^24
                         */
    int64_t width;      /* the channels that go together, interleaved */
    /* The input is read through `fetch`. Otherwise it has the type of the op, and its rows hold
     * just those channels. */
    bool fetches;
    bool has_far_rows; /* see pk_has_far_rows */

    /* From pk_passes_size. */
    int64_t block[PK_MAX_SPATIAL]; /* outputs */
    int64_t steps[PK_MAX_SPATIAL]; /* the bytes between cells, in the scratch */
    int64_t row_bytes;             /* of a padded row, which the last pass reads */
    size_t scratch_bytes;
} pk_passes;

/* Sizes the blocks, and counts the work for one set of channels in one image. Returns false if a
 * block would not fit in `most` bytes of scratch. */
bool pk_passes_size(pk_passes *passes, double most, pk_work *work);

/* Some outputs of one row, but for their last step. Output i of the range starts at element
 * i * stride * width of each term. If the last axis weighs, the one term is the padded row.
 * Otherwise the output is the sum or the maximum of the terms. Each may be read a tile past its
 * end.
 */
typedef struct pk_row_terms {
    int64_t at[PK_BOX_RANK]; /* the first output */
    int64_t outputs;
    const char *terms[PK_MOST_TERMS];
    int64_t count;
    float *spare;               /* as long as a padded row */
    pk_bytes bursts[PK_BURSTS]; /* what the last step should prefetch */
} pk_row_terms;

typedef struct pk_passes_job {
    const pk_kernels *kernels;
    const pk_view *input, *output; /* the output is only prefetched */
    const float *weights[PK_MAX_SPATIAL];
    /* Stores some cells in a view, in the type of the op. NULL copies them from the input. */
    void (*fetch)(void *context, const pk_box *cells, const pk_view *to);
    void (*finish)(void *context, const pk_row_terms *row);
    void *context;
} pk_passes_job;

/* Computes a block of one image, which has at most `width` channels. The input has the same. */
void pk_passes_run(const pk_passes *passes, const pk_passes_job *job, const pk_box *block,
                   char *scratch);

#endif
