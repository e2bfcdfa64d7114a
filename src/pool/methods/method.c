/* What the methods share. */
#include "src/pool/methods/method.h"

#include <math.h>

#include "src/staging/block.h"

enum {
    WIDEST_SEPARABLE_SPAN = 512,
    MERGED_OUTPUTS = 64,    /* a longer line wastes no lanes that are worth counting */
    SCRATCH_OUTPUTS = 4096, /* in a block that goes through the scratch */
    TRANSPOSED_LINE = 16,   /* floats, so that a transposing copy moves whole cache lines */
    L2_BYTES_PER_INPUT = 16,
    LEAST_UNPACKED_TAPS = 24 /* these pay for turning totals of packed bytes into floats */
};

double pk_pool_most_taps(const pk_pool *pool, int count) {
    double taps = 1;
    for (int a = 0; a < count; a++) {
        const pk_axis *axis = &pool->axes[a];
        taps *= (double)pk_clamp(pk_ceil_div(axis->input, axis->dilation), 1, axis->kernel);
    }
    return taps;
}

double pk_pool_regions(const pk_axis *axis) {
    int64_t overhang =
        pk_max(0, pk_axis_reach(axis, (pk_range){0, axis->output}).end - axis->input);
    int64_t step = pk_max(axis->stride, axis->dilation);
    return (double)pk_min(axis->output,
                          1 + pk_ceil_div(axis->pad_before, step) + pk_ceil_div(overhang, step));
}

void pk_pool_count_zones(const pk_pool *pool, int count, pk_work *work) {
    const pk_shape *shape = &pool->output.shape;
    double zones = 1;
    double outputs = (double)pk_max(1, shape->dims[PK_BATCH] * shape->dims[PK_CHANNEL]);
    for (int a = 0; a < pool->rank; a++) {
        zones *= a < count ? pk_pool_regions(&pool->axes[a]) : 1;
        outputs *= (double)pool->axes[a].output;
    }
    double blocks = pk_larger(1, outputs / (double)pk_pool_room(pool));
    zones = pk_smaller(outputs, zones * sqrt(blocks)) / outputs; /* each block meets some of them */
    pk_count(work, PK_POOL_ZONE, zones);
    pk_count(work, PK_POOL_ZONE_TAP,
             zones * pk_smaller(PK_POOL_MAX_TAPS, pk_pool_most_taps(pool, count)));
}

int64_t pk_pool_channel_run(const pk_pool *pool) {
    int64_t channels = pk_max(1, pool->input.shape.dims[PK_CHANNEL]);
    if (pool->input.channel_block)
        channels = pk_min(channels, pool->input.channel_block);
    return pool->output.channel_block ? pk_min(channels, pool->output.channel_block) : channels;
}

bool pk_pool_has_adjacent_channels(const pk_pool *pool) {
    const pk_layout *input = &pool->input;
    return pool->has_channels_last && pk_layout_step(input, PK_CHANNEL) == 1;
}

double pk_pool_channel_vectors(const pk_pool *pool) {
    const pk_axis *row = pk_pool_row_axis(pool);
    bool packs = pool->job.in_type != PK_FLOAT32 && pool->job.op != PK_REDUCE_ARGMAX;
    int64_t line = pk_pool_channel_run(pool);
    if (row->stride == 1 && pool->input.shape.strides[pk_pool_last(pool)] == line)
        line *= pk_min(row->output, MERGED_OUTPUTS);
    return pk_vectors_per_element(line, pool->plan.machine.lanes * (packs ? 4L : 1));
}

const char *pk_pool_check_floats(const pk_pool *pool) {
    if (!pk_pool_has_adjacent_channels(pool))
        return "the input's channels are not adjacent";
    bool suits = pool->job.in_type == PK_FLOAT32 && pool->job.op <= PK_REDUCE_SUM;
    return suits ? NULL : "it gives only maxima and sums of floats, with no indices";
}

const char *pk_pool_check_separable(const pk_pool *pool) {
    const pk_axis *row = pk_pool_row_axis(pool);
    if (pool->plan.has_indices)
        return "it gives no indices";
    bool fits = pk_pool_most_taps(pool, pool->rank - 1) <= PK_POOL_MAX_TAPS &&
                row->kernel <= PK_POOL_MAX_TAPS && pk_axis_span(row) <= WIDEST_SEPARABLE_SPAN;
    return fits ? NULL : "the window is too large";
}

const char *pk_pool_check_row(const pk_pool *pool) {
    const pk_axis *row = pk_pool_row_axis(pool);
    if (row->dilation > 1 || pk_max(row->kernel, row->stride) > PK_POOL_WIDEST_ROW)
        return "the last axis is dilated, or has a long kernel or stride";
    if (row->input == 0 || row->pad_before >= row->kernel ||
        pk_axis_start(row, row->output - 1) >= row->input)
        return "a window lies wholly in the padding of the last axis";
    return pk_pool_check_separable(pool);
}

int64_t pk_pool_block_channels(const pk_pool *pool, int64_t room) {
    int64_t channels = pk_pool_channel_run(pool);
    bool stages = pool->stages_output;
    if (pool->choice.lane_axis != PK_CHANNEL)
        return stages ? pk_min(channels, TRANSPOSED_LINE) : 0;
    int64_t tile = (int64_t)PK_POOL_TILE * pool->plan.machine.lanes;
    int64_t most = pk_max(1, room / (stages ? TRANSPOSED_LINE : 1) / tile);
    return pk_min(channels, tile * pk_even_piece(pk_ceil_div(channels, tile), most));
}

void pk_pool_size_block(pk_pool *pool, int64_t row, int64_t room) {
    int last = pk_pool_last(pool);
    int64_t channels = pk_pool_block_channels(pool, room);
    int64_t dims[PK_BOX_RANK] = {0};
    pk_block_rule rule = {.rank = last + 1, .dims = dims, .counts_channels = true};
    for (int a = 0; a <= last; a++) {
        dims[a] = pk_max(1, pool->output.shape.dims[a]);
        rule.grains[a] = a == PK_CHANNEL ? !channels : a < last || !row;
    }
    if (pool->input.channel_block || pool->output.channel_block) /* see regroup in blocks.c */
        dims[PK_BATCH] = pk_ceil_div(dims[PK_CHANNEL], pk_pool_channel_run(pool));
    dims[PK_CHANNEL] = channels ? channels : pk_pool_channel_run(pool);
    dims[last] = row ? row : dims[last];
    rule.room = (double)room;
    pk_size_block(&rule, pool->block);
}

/* A block's inputs stay in L2, so that its border zones find them there after the valid zone. */
int64_t pk_pool_room(const pk_pool *pool) {
    if (pool->stages_output || pool->ways)
        return SCRATCH_OUTPUTS / pk_max(1, pool->ways);
    double shrink = (double)pk_max(1, pk_shape_size(&pool->output.shape)) /
                    (double)pk_max(1, pk_shape_size(&pool->input.shape));
    double inputs = (double)pool->plan.machine.l2 / L2_BYTES_PER_INPUT;
    return pk_max((int64_t)(inputs * pk_smaller(shrink, 1)), SCRATCH_OUTPUTS);
}

pk_pool_kernel pk_pool_kernel_for(const pk_pool *pool, const pk_pool_job *job, int64_t step,
                                  double taps, int64_t width) {
    int64_t lanes = pool->plan.machine.lanes;
    if (step != 1)
        return job->has_slack && step > 1 && step <= lanes ? PK_POOL_PICKED : PK_POOL_GATHERED;
    if (job->in_type != PK_FLOAT32 && job->op == PK_REDUCE_ARGMAX)
        return PK_POOL_GATHERED;
    if (job->in_type != PK_FLOAT32)
        return job->out_type == PK_FLOAT32 && taps < LEAST_UNPACKED_TAPS ? PK_POOL_WIDENED
                                                                         : PK_POOL_PACKED;
    bool streams = job->op <= PK_REDUCE_SUM && pk_pool_is_plain(job) &&
                   (taps <= PK_POOL_STREAMS || width > PK_POOL_TILE * lanes);
    return streams ? PK_POOL_STREAMED : PK_POOL_ADJACENT;
}
