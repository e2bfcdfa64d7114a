/* Large windows, as one pass for each axis: see src/passes/passes.h. In variant 0 a row holds all
 * the channels that are adjacent, and in variant 1 a few vectors of them. */
#include <string.h>

#include "src/pool/methods/method.h"

enum { FEW_CHANNELS = 64, EXACT_BYTE_SUMS = (1 << 24) / UINT8_MAX };

/* For a window that the other methods take in one piece too, and for a larger one. */
enum { SMALL_SCRATCH = 1 << 20, MOST_SCRATCH = 11 << 20 };

static bool requantizes(const pk_pool *pool) {
    return pool->job.finish.scale != 1 || pool->job.finish.zero_point != pool->job.in_zero_point;
}

static pk_rows_op op_of(const pk_pool_job *job) {
    if (job->op != PK_REDUCE_MAX)
        return PK_ROWS_SUM;
    return job->in_type == PK_FLOAT32 ? PK_ROWS_MAX
           : job->in_type == PK_UINT8 ? PK_ROWS_MAX_UINT8
                                      : PK_ROWS_MAX_INT8;
}

static const char *declines(const pk_pool *pool) {
    if (pool->plan.has_indices)
        return "it gives no indices";
    if (pk_shape_size(&pool->input.shape) == 0)
        return "the input is empty";
    if (pk_pool_has_one_window(pool))
        return "a plane has one window";
    for (int a = 0; a < pool->rank; a++) {
        const pk_axis *axis = &pool->axes[a];
        if (pk_max(axis->pad_before, axis->pad_after) >= pk_axis_span(axis) ||
            axis->dilation > axis->input || pk_axis_start(axis, axis->output - 1) >= axis->input)
            return "a window may lie wholly in the padding";
    }
    bool sums_bytes = pool->job.in_type != PK_FLOAT32 && pool->job.op == PK_REDUCE_SUM;
    return sums_bytes && pk_pool_most_taps(pool, pool->rank - 1) > EXACT_BYTE_SUMS
               ? "the sums of the outer axes would not be exact"
               : NULL;
}

static bool keeps_values(const pk_pool *pool) {
    return pool->job.op == PK_REDUCE_MAX
               ? !requantizes(pool)
               : pool->desc.kind == PK_POOL_SUM && pool->job.in_type == PK_FLOAT32;
}

/* Counts what follows the passes, for one output. */
static void count_ends(const pk_pool *pool, const pk_passes *passes, pk_work *work) {
    int64_t outputs = pk_pool_row_axis(pool)->output * passes->width;
    double vectors = pk_vectors_per_element(outputs, work->machine->lanes);
    if (pk_pool_picks(pool, passes)) {
        bool shuffles = passes->width == 1 && pk_pool_row_axis(pool)->stride <= 4;
        pk_count(work, PK_POOL_PICK, shuffles ? vectors : 1 / (double)passes->width);
        pk_count(work, PK_PASS_CALL, 2 / (double)outputs);
    }
    if (!keeps_values(pool)) {
        pk_count(work, pool->job.out_type == PK_FLOAT32 ? PK_POOL_DIVISION : PK_POOL_NARROWING,
                 vectors);
        pk_count(work, PK_POOL_FINISHED_ROW, 1 / (double)outputs);
    }
    if (pk_layout_step(&pool->output, passes->width > 1 ? PK_CHANNEL : pk_pool_last(pool)) != 1 &&
        outputs > 1)
        pk_count(work, PK_POOL_GATHER, PK_MOST_TERMS);
}

static const char *consider(const pk_pool *pool, int variant, pk_pool_choice *choice) {
    const char *reason = declines(pool);
    int64_t adjacent = pk_pool_has_adjacent_channels(pool) ? pk_pool_channel_run(pool) : 1;
    if (reason || (variant == 1 && adjacent <= FEW_CHANNELS))
        return reason ? reason : "the window is too large";
    pk_passes *passes = &choice->passes;
    *passes = (pk_passes){pool->rank, .op = op_of(&pool->job),
                          .width = variant ? FEW_CHANNELS : adjacent};
    for (int a = 0; a < pool->rank; a++)
        passes->axes[a] = pk_axis_trimmed(pool->axes[a]);
    bool converts = pk_pool_converts(&pool->job);
    passes->sums_integers = converts && pool->job.in_type != PK_FLOAT32 &&
                            pk_pool_most_taps(pool, pool->rank) > EXACT_BYTE_SUMS;
    passes->fetches = converts || pool->input.shape.strides[pk_pool_last(pool)] != passes->width;
    pk_work work = {choice->work.machine};
    passes->has_far_rows =
        pk_has_far_rows(work.machine, (double)pk_layout_bytes(&pool->input) +
                                          (double)pk_layout_bytes(&pool->output));
    bool is_small = pk_pool_most_taps(pool, pool->rank) <= PK_POOL_MAX_TAPS;
    if (!pk_passes_size(passes, is_small ? SMALL_SCRATCH : MOST_SCRATCH, &work))
        return "the window is too large";
    /* A last set of channels costs as much as a whole one. */
    double outputs = (double)adjacent / (double)pk_ceil_div(adjacent, passes->width);
    for (int a = 0; a < pool->rank; a++)
        outputs *= (double)pool->axes[a].output;
    pk_add_work(&choice->work, &work, 1 / outputs);
    count_ends(pool, passes, &choice->work);
    choice->lane_axis = passes->width > 1 ? PK_CHANNEL : pk_pool_last(pool);
    return NULL;
}

static void prepare(pk_pool *pool) {
    const pk_passes *passes = &pool->choice.passes;
    pool->stages_output = false;
    pool->block[PK_BATCH] = 1;
    pool->block[PK_CHANNEL] = passes->width;
    memcpy(pool->block + PK_SPACE, passes->block, sizeof passes->block);
    pool->keeps_values = keeps_values(pool);
    pk_pool_job job = pk_pool_keeping_totals(pool->job);
    int axis = pool->choice.lane_axis;
    bool adjacent = pk_layout_step(&pool->input, axis) == 1;
    pk_pool_kernel fetching = pk_pool_kernel_for(pool, &job, adjacent, 1, pool->block[axis]);
    pool->route = (pk_pool_route){fetching, fetching, adjacent};
}

const pk_pool_method pk_pool_runs = {"runs", 2, consider, prepare, pk_pool_by_runs};
