/* A pooling plan. It cuts a box into blocks, and pools each in one pass over its zones. Wide
 * windows on channels-first tensors take two: down the outer axes into padded rows, then along
 * those. */
#ifndef PK_POOL_POOL_H
#define PK_POOL_POOL_H

#include "kernels/pool/pool.h"
#include "patchkern/pool.h"
#include "src/plan/plan.h"

/* Element i of a box lies at data + offset + i . strides, counted in elements. */
typedef struct pk_pool_view {
    char *data;
    int64_t offset;
    int64_t strides[PK_BOX_RANK];
} pk_pool_view;

typedef struct pk_pool {
    pk_plan plan;
    pk_pool_desc desc; /* with its defaults filled in */
    int rank;          /* of the spatial axes, less trailing ones with nothing to pool */
    pk_axis axes[PK_MAX_SPATIAL];
    pk_pool_job job;      /* the operator and the types */
    pk_pool_view numbers; /* of the input's elements, for indices */

    int lane_axis;          /* vectors run along it, and it is innermost in scratch */
    int order[PK_BOX_RANK]; /* the axes, from that one outward */
    bool folds_runs;        /* vectors run along the taps instead, wherever those are adjacent */
    bool has_pieces;        /* windows are too large for one call of the kernel */
    bool is_separable;      /* takes two passes */
    pk_pool_row row;        /* what does not depend on the box, where the kernel takes the row */
    int64_t phases;         /* the neighbouring taps of a piece that are pooled side by side */
    int64_t block[PK_BOX_RANK];
    int64_t row_strides[PK_BOX_RANK];
    size_t row_bytes;
} pk_pool;

/* Chooses the passes, the blocks, the scratch and the cuts of a plan whose geometry is set. */
void pk_pool_choose(pk_pool *pool);

void pk_pool_run(const pk_plan *plan, const pk_pointers *buffers, const pk_box *box, char *scratch);

/* One pass: the kernel's job, less what depends on the zone. */
typedef struct pk_pool_pass {
    const pk_pool *pool;
    const pk_axis *axes;
    pk_pool_job job;
    bool folds_runs;
    pk_pool_view in, out, numbers;
    int64_t first_divided; /* the column of job.finish.divisors[0] */
    char *scratch;         /* pk_pool_piece_bytes, when the plan has pieces */
} pk_pool_pass;

/* Pools a box of outputs for which that box of taps, which may be empty, is live. */
void pk_pool_zone(const pk_pool_pass *pass, const pk_box *outputs, const pk_range *taps);

/* The scratch for pooling a block piece by piece. */
size_t pk_pool_piece_bytes(const pk_pool *pool);

/* What the two passes keep from block to block. */
typedef struct pk_pool_rows {
    char *data;
    float *divisors;
    pk_range columns; /* the outputs that the padding and the divisors were made for */
} pk_pool_rows;

void pk_pool_separably(const pk_pool_pass *whole, const pk_box *block, pk_pool_rows *rows);

/* An average's divisor in a zone with those live taps; 1 for the other kinds. */
float pk_pool_divisor(const pk_pool *pool, const pk_range *outputs, const pk_range *taps);

/* Dense strides for these sizes, with the plan's lane axis innermost. Returns the elements. */
int64_t pk_pool_dense_strides(const pk_pool *pool, const int64_t *sizes, int64_t *strides);

/* A dense view of a box of outputs; `sizes` receives the box's own. */
pk_pool_view pk_pool_dense_view(const pk_pool *pool, const pk_box *box, void *data, int64_t *sizes);

/* Makes a job store unfinished totals as floats, for another job to take. */
static inline void pk_pool_keep_totals(pk_pool_job *job) {
    job->out_type = PK_FLOAT32;
    job->finish = (pk_pool_finish){1, 1, 1, NULL, 0};
}

static inline void pk_pool_take_totals(pk_pool_job *job) {
    bool adds = job->op == PK_REDUCE_SUM || job->op == PK_REDUCE_POWERS;
    job->op = adds ? PK_REDUCE_SUM : PK_REDUCE_MAX;
    job->in_type = PK_FLOAT32;
}

/* The offset of a box's first element. */
static inline int64_t pk_pool_offset(const pk_pool_view *view, int rank, const pk_box *box) {
    int64_t offset = view->offset;
    for (int a = 0; a < PK_SPACE + rank; a++)
        offset += box->axes[a].begin * view->strides[a];
    return offset;
}

static inline int64_t pk_pool_block_outputs(const pk_pool *pool) {
    int64_t outputs = 1;
    for (int a = 0; a < PK_SPACE + pool->rank; a++)
        outputs *= pool->block[a];
    return outputs;
}

static inline int64_t pk_pool_element_size(pk_type type) {
    return type == PK_FLOAT32 ? sizeof(float) : 1;
}

#endif
