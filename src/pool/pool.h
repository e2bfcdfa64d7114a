/* A pooling plan. choose.c picks one of the methods in methods/, with its blocks and its kernels.
 * The code in running/ then pools a box block by block, and each block zone by zone. */
#ifndef PK_POOL_POOL_H
#define PK_POOL_POOL_H

#include "kernels/pool/pool.h"
#include "patchkern/pool.h"
#include "src/passes/passes.h"
#include "src/plan/plan.h"
#include "src/staging/stage.h"

/* The kernels that one pass over a block calls. */
typedef struct pk_pool_route {
    pk_pool_kernel valid, border; /* for the valid zone, and for the other zones */
    int64_t step; /* the input's step between lanes that they need, or 0 if any will do */
} pk_pool_route;

/* One way to run a method, and the work that it does for each output. */
typedef struct pk_pool_choice {
    const struct pk_pool_method *method;
    pk_work work;
    int lane_axis;      /* vectors of outputs run along this axis */
    bool along_taps;    /* a vector holds adjacent taps of one output, until it is reduced */
    int vectors, lanes; /* as in pk_pool_row */
    pk_passes passes;   /* of the method "runs"; otherwise its rank is 0 */
} pk_pool_choice;

/* Where the other layout would fill the vectors better, blocks of both operands are transposed
 * through the scratch: see transpose.c. */
typedef struct pk_pool_transposing {
    int64_t block[PK_BOX_RANK]; /* of the output; all zeros if the plan does not transpose */
    size_t input_bytes, output_bytes;
    double turns; /* the plan's work, over that of pooling the transposed layouts once */
} pk_pool_transposing;

typedef struct pk_pool {
    pk_plan plan;
    pk_pool_desc desc; /* with its defaults filled in */
    int rank;          /* counts the spatial axes, but for trailing ones with nothing to pool */
    pk_axis axes[PK_MAX_SPATIAL];
    const pk_patch *patch;
    /* With count_include_pad, a patch that takes the padding for input. Its live taps are those
     * that an average counts. */
    const pk_patch *counted;
    pk_pool_job job; /* holds only the operator, the types and the finishing */
    pk_view numbers; /* an element's offset in this view is its index */

    /* The operands as the method sees them. A transposed block's images count as more channels. */
    pk_layout input, output;
    pk_pool_transposing transposing;
    bool stages_output;     /* the method's vectors do not lie along the output's memory */
    bool has_channels_last; /* the input has several channels, and is channels-last or blocked */
    pk_pool_choice choice;
    pk_pool_route route, row_route; /* of the first pass, and of the separable method's second */
    pk_axis_order order;            /* of arrays in the scratch, with the lane axis innermost */
    int64_t block[PK_BOX_RANK];
    pk_view staged;    /* a block of outputs, if the plan stages them */
    pk_view rows;      /* a block's column totals, between the separable method's passes */
    int64_t row_bytes; /* the size of those, or 0 */
    /* 0, unless windows are pooled in pieces. Then each piece's taps are dealt out in turn to this
     * many separate totals, to fill the vectors when the channels are few. */
    int64_t ways;
    bool keeps_values; /* under "runs", an output is its window's sum or maximum as it is */
} pk_pool;

/* Chooses the method, the blocks, the kernels and the cuts of a plan whose geometry is set. */
void pk_pool_choose(pk_pool *pool);

/* transpose.c: sets the layouts and the blocks for pooling channels-last, or else channels-first.
 * Returns false if that cannot be done, or would change nothing. */
bool pk_pool_set_transposing(pk_pool *pool, bool to_pixels);
void pk_pool_count_transposing(const pk_pool *pool, pk_work *work);

void pk_pool_explain(const pk_plan *plan, pk_text *text);
void pk_pool_run(const pk_plan *plan, const pk_pointers *buffers, const pk_box *box, char *scratch);
size_t pk_pool_scratch_bytes(const pk_pool *pool);

/* The last spatial axis, which is called the row, as an axis of a box and as a window's. */
static inline int pk_pool_last(const pk_pool *pool) {
    return PK_SPACE + pool->rank - 1;
}

static inline const pk_axis *pk_pool_row_axis(const pk_pool *pool) {
    return &pool->axes[pool->rank - 1];
}

static inline bool pk_pool_transposes(const pk_pool *pool) {
    return pool->transposing.block[PK_BATCH] > 0;
}

static inline int64_t pk_pool_block_outputs(const pk_pool *pool) {
    int64_t outputs = 1;
    for (int a = 0; a < PK_SPACE + pool->rank; a++)
        outputs *= pool->block[a];
    return outputs;
}

/* Whether the terms of a window differ from its elements, in their type or by a power. */
static inline bool pk_pool_converts(const pk_pool_job *job) {
    return job->op == PK_REDUCE_POWERS || (job->op == PK_REDUCE_SUM && job->in_type != PK_FLOAT32);
}

/* The job that stores another's totals unfinished, as floats. */
static inline pk_pool_job pk_pool_keeping_totals(pk_pool_job job) {
    job.out_type = PK_FLOAT32;
    job.finish = (pk_pool_finish){.scale = 1, .divisor = 1, .root = 1};
    return job;
}

/* The job that combines such totals, and finishes them. */
static inline pk_pool_job pk_pool_taking_totals(pk_pool_job job) {
    job.op = pk_pool_takes_max(job.op) ? PK_REDUCE_MAX : PK_REDUCE_SUM;
    job.in_type = PK_FLOAT32;
    job.indices = NULL;
    return job;
}

#endif
