/* The cost model of pooling. Costs count vector operations per output, and a cycle does two. */
#include <math.h>

#include "patchkern/cpu.h"
#include "src/pool/pool.h"
#include "src/shape/layout.h"

enum {
    WIDEST_SEPARABLE_SPAN = 512,

    UNROLLED_TAPS = 8,
    PHASED_LANES = 256,
    MOST_PHASES = 32,
    SQUARE_ROWS = 16, /* in a block, so that few are pooled twice */
    STAGED_OUTPUTS = 4096,
    STAGED_CHANNELS = 16, /* keeps the rows of a transposing copy a cache line long */
    TILE_VECTORS = 4
};
static const double STORE_COST = 3;
static const double FOLD_COST = 4;
static const double GATHER_COST = 2;
static const double BYTES_PER_CYCLE = 24;
static const double ZONE_CYCLES = 200;

static const pk_axis *row_axis(const pk_pool *pool) {
    return &pool->axes[pool->rank - 1];
}

static int last_axis(const pk_pool *pool) {
    return PK_SPACE + pool->rank - 1;
}

/* The most taps that are live at once, on the first `count` axes. */
static double live_taps(const pk_pool *pool, int count) {
    double taps = 1;
    for (int a = 0; a < count; a++) {
        const pk_axis *axis = &pool->axes[a];
        taps *= (double)pk_clamp(pk_ceil_div(axis->input, axis->dilation), 1, axis->kernel);
    }
    return taps;
}

/* The channels that lie together. */
static int64_t channel_run(const pk_pool *pool) {
    const pk_plan_info *info = &pool->plan.info;
    int64_t channels = pk_max(1, info->input.shape.dims[PK_CHANNEL]);
    if (info->input.channel_block)
        channels = pk_min(channels, info->input.channel_block);
    return info->output.channel_block ? pk_min(channels, info->output.channel_block) : channels;
}

static bool has_channels_last(const pk_layout *layout) {
    return layout->shape.dims[PK_CHANNEL] > 1 &&
           (layout->channel_block || pk_is_channels_last(&layout->shape));
}

static int choose_lane_axis(const pk_pool *pool) {
    if (has_channels_last(&pool->plan.info.input))
        return PK_CHANNEL;
    for (int a = pool->rank - 1; a >= 0; a--)
        if (pool->axes[a].output > 1)
            return PK_SPACE + a;
    return PK_CHANNEL;
}

static int64_t stride_of(const pk_layout *layout, int a) {
    return a == PK_CHANNEL && layout->channel_block ? 1 : layout->shape.strides[a];
}

/* Vectors per element, in lines of `count`. */
static double vectors(int64_t count, int64_t lanes) {
    return (double)pk_ceil_div(count, lanes) / (double)count;
}

static double folding_cost(double taps, int64_t run, int lanes) {
    return taps * vectors(run, lanes) + FOLD_COST;
}

typedef struct {
    double cost;
    pk_pool_method kernel;
    bool folds_runs, is_separable;
    int vectors, lanes; /* of a shuffle */
} method;

static const method declined = {INFINITY};

static method cheaper(method a, method b) {
    return b.cost < a.cost ? b : a;
}

/* Whether the last axis can be pooled after the others. */
static bool separates(const pk_pool *pool) {
    const pk_axis *row = row_axis(pool);
    return !pool->plan.has_indices && live_taps(pool, pool->rank - 1) <= PK_POOL_MAX_TAPS &&
           row->kernel <= PK_POOL_MAX_TAPS && pk_axis_span(row) <= WIDEST_SEPARABLE_SPAN;
}

/* Whether the kernel can take the last axis as a pk_pool_row. */
static bool has_simple_row(const pk_pool *pool) {
    const pk_axis *row = row_axis(pool);
    return separates(pool) && row->dilation == 1 &&
           pk_max(row->kernel, row->stride) <= PK_POOL_WIDEST_ROW && row->input > 0 &&
           row->pad_before < row->kernel && pk_axis_start(row, row->output - 1) < row->input;
}

static method across_channels(const pk_pool *pool) {
    const pk_axis *row = row_axis(pool);
    const pk_pool_job *job = &pool->job;
    bool packs = job->in_type != PK_FLOAT32 && job->op != PK_REDUCE_ARGMAX;
    int64_t lanes = pool->plan.kernels->lanes * (packs ? 4 : 1);
    int64_t channels = channel_run(pool);
    bool merges =
        row->stride == 1 && pool->plan.info.input.shape.strides[last_axis(pool)] == channels;
    double taps = live_taps(pool, pool->rank);
    double per_output = vectors(channels * (merges ? pk_min(row->output, 64) : 1), lanes);
    method best = {(taps + STORE_COST) * per_output};
    if (job->in_type != PK_FLOAT32 || job->op > PK_REDUCE_SUM)
        return best;
    /* Squares serve only the valid zone, and a small one poorly. */
    if (pool->rank == 2 && row->kernel == 3 && row[-1].kernel == 3 && row->input > 8)
        return (method){best.cost * 0.7, PK_POOL_SQUARES};
    if (!has_simple_row(pool) || live_taps(pool, pool->rank - 1) == 1 ||
        (row->output == 1 && channels > lanes))
        return best;
    double columns = (double)pk_min(row->input, (row->output - 1) * row->stride + row->kernel) /
                     (double)row->output;
    /* Its loops are unrolled, which makes up for storing the columns once the taps are many. */
    double down = (live_taps(pool, pool->rank - 1) + (taps > UNROLLED_TAPS ? -1.5 : 1)) * columns /
                  (double)lanes;
    return cheaper(
        best, (method){down + ((double)row->kernel + STORE_COST) * per_output, PK_POOL_COLUMNS});
}

static method gathering_or_folding(const pk_pool *pool) {
    const pk_layout *input = &pool->plan.info.input;
    const pk_axis *row = row_axis(pool);
    double taps = live_taps(pool, pool->rank);
    method gathering = {taps * GATHER_COST + STORE_COST};
    int64_t run = pk_min(row->kernel, row->input);
    if (pool->plan.has_indices || run < 2 || row->dilation > 1 ||
        input->shape.strides[last_axis(pool)] != 1)
        return gathering;
    if (pool->rank > 1 && run == input->shape.strides[last_axis(pool) - 1])
        run *= pk_clamp(row[-1].input, 1, row[-1].kernel);
    return cheaper(gathering, (method){folding_cost(taps, run, pool->plan.kernels->lanes),
                                       .folds_runs = true});
}

static method shuffling(const pk_pool *pool, int count) {
    const pk_axis *row = row_axis(pool);
    int lanes = pool->plan.kernels->lanes;
    int64_t room = row->input <= (int64_t)count * lanes
                       ? PK_MAX_ELEMENTS
                       : (int64_t)count * lanes - pk_axis_span(row);
    if (!has_simple_row(pool) || lanes < PK_POOL_SHUFFLE_LANES || room < 0 ||
        pool->plan.info.input.shape.strides[last_axis(pool)] != 1)
        return declined;
    int64_t outputs = pk_min(lanes, room / row->stride + 1);
    double picking = count == 2 && lanes < 16 ? 2 : 1; /* only AVX-512 permutes two vectors */
    double cost =
        live_taps(pool, pool->rank - 1) * count + (double)row->kernel * picking + STORE_COST;
    return (method){cost * vectors(row->output, outputs), PK_POOL_SHUFFLE, .vectors = count,
                    .lanes = (int)outputs};
}

static method two_passes(const pk_pool *pool) {
    const pk_axis *row = row_axis(pool);
    if (!separates(pool))
        return declined;
    int lanes = pool->plan.kernels->lanes;
    int64_t columns = pk_clamp(pk_range_size(pk_axis_reach(row, (pk_range){0, row->output})), 1,
                               pk_max(1, row->input));
    double down = (live_taps(pool, pool->rank - 1) + 2 * STORE_COST) * (double)columns /
                  (double)row->output * vectors(columns, lanes);
    double along = (double)row->kernel;
    double picking = (along + STORE_COST) * (double)row->stride * vectors(row->output, lanes);
    method best = {down + (row->stride <= lanes ? picking : along * GATHER_COST),
                   .is_separable = true};
    if (row->dilation == 1 && row->kernel > 1)
        best = cheaper(best, (method){down + folding_cost(along, row->kernel, lanes),
                                      .folds_runs = true, .is_separable = true});
    return best;
}

static method choose_method(const pk_pool *pool) {
    const pk_layout *input = &pool->plan.info.input;
    if (has_channels_last(input))
        return stride_of(input, PK_CHANNEL) == 1 ? across_channels(pool)
                                                 : gathering_or_folding(pool);
    method best = cheaper(gathering_or_folding(pool), two_passes(pool));
    return cheaper(best, cheaper(shuffling(pool, 1), shuffling(pool, 2)));
}

static int64_t size_on(const pk_pool *pool, int a) {
    const pk_plan_info *info = &pool->plan.info;
    if (a == PK_BATCH && (info->input.channel_block || info->output.channel_block))
        return pk_max(1, pk_ceil_div(info->output.shape.dims[PK_CHANNEL], channel_run(pool)));
    return a == PK_CHANNEL ? channel_run(pool) : pk_max(1, info->output.shape.dims[a]);
}

/* Spends what is left of a budget of outputs on the axes whose block is still 0, inner first. */
static void grow_block(pk_pool *pool, int64_t budget) {
    for (int a = last_axis(pool); a >= 0; a--) {
        if (pool->block[a])
            continue;
        pool->block[a] = pk_even_piece(size_on(pool, a), pk_max(budget, 1));
        budget /= pool->block[a];
    }
}

/* The channels of a block, when it may hold `most`; 0 leaves them to grow_block. */
static int64_t block_channels(const pk_pool *pool, int64_t most) {
    int64_t channels = channel_run(pool);
    if (pool->lane_axis != PK_CHANNEL)
        return pool->plan.info.stages_output ? pk_min(channels, STAGED_CHANNELS) : 0;
    int64_t unit = (int64_t)TILE_VECTORS * pool->plan.kernels->lanes;
    int64_t units = pk_even_piece(pk_ceil_div(channels, unit), pk_max(1, most / unit));
    return pk_min(channels, units * unit);
}

/* Border zones follow the valid one while their inputs are still in the cache. */
static void block_one_pass(pk_pool *pool) {
    const pk_plan_info *info = &pool->plan.info;
    double shrink = (double)pk_max(1, pk_shape_size(&info->output.shape)) /
                    (double)pk_max(1, pk_shape_size(&info->input.shape));
    int64_t budget = (int64_t)((double)pk_cpu()->l2_bytes / 16 * fmin(shrink, 1));
    budget = info->stages_output || pool->has_pieces ? STAGED_OUTPUTS / pool->phases
                                                     : pk_max(budget, STAGED_OUTPUTS);
    if (pool->job.method == PK_POOL_SQUARES && !info->stages_output)
        budget = pk_max(budget, SQUARE_ROWS * channel_run(pool) * row_axis(pool)->output);
    pool->block[PK_CHANNEL] = block_channels(pool, info->stages_output ? budget / 16 : budget);
    grow_block(pool, budget / pk_max(1, pool->block[PK_CHANNEL]));
}

/* The rows take a third of L1, or more where the columns that blocks share would cost too much. */
static void block_two_passes(pk_pool *pool) {
    const pk_axis *row = row_axis(pool);
    int64_t size = sizeof(float);
    int64_t budget = (int64_t)pk_cpu()->l1_bytes / 3 / size;
    int64_t span = pk_axis_span(row);
    int64_t least = pk_clamp(8 * (span - row->stride) / row->stride, 1, row->output);
    pool->block[PK_CHANNEL] = block_channels(pool, 0);
    budget /= pk_max(1, pool->block[PK_CHANNEL]);
    int64_t outputs = pk_even_piece(row->output, pk_max(least, (budget - span) / row->stride + 1));
    int64_t columns = (outputs - 1) * row->stride + span;
    pool->block[last_axis(pool)] = outputs;
    grow_block(pool, budget / columns);

    int64_t sizes[PK_BOX_RANK] = {0};
    for (int a = 0; a < PK_BOX_RANK; a++)
        sizes[a] = a == last_axis(pool) ? columns : pool->block[a];
    int64_t elements = pk_pool_dense_strides(pool, sizes, pool->row_strides);
    pool->row_bytes = (size_t)(elements * size + PK_CACHE_LINE);
}

static size_t scratch_bytes(const pk_pool *pool) {
    int64_t outputs = pk_pool_block_outputs(pool);
    size_t bytes = (size_t)6 * PK_CACHE_LINE + pool->row_bytes;
    if (pool->is_separable)
        bytes += (size_t)pool->block[last_axis(pool)] * sizeof(float);
    if (pool->plan.info.stages_output)
        bytes += (size_t)outputs * (sizeof(float) + (pool->plan.has_indices ? sizeof(int64_t) : 0));
    return bytes + (pool->has_pieces ? pk_pool_piece_bytes(pool) : 0);
}

/* A cut across what lies together in memory costs far more than one between planes or rows. */
static void set_cuts(pk_pool *pool) {
    pk_plan *plan = &pool->plan;
    const pk_plan_info *info = &plan->info;
    for (int a = 0; a <= last_axis(pool); a++)
        plan->cuts[a].cycles = ZONE_CYCLES * (1 + a);
    plan->cuts[pool->lane_axis].grain = plan->kernels->lanes;
    int64_t block = pk_max(info->input.channel_block, info->output.channel_block);
    if (block)
        plan->cuts[PK_CHANNEL].grain = block;
    if (!block || pool->lane_axis != PK_CHANNEL) {
        int64_t line = pk_max(1, info->output.shape.dims[pool->lane_axis]);
        plan->cuts[pool->lane_axis].cycles += info->cycles * fmin(0.4, 64 / (double)line);
    }
}

void pk_pool_choose(pk_pool *pool) {
    pk_plan_info *info = &pool->plan.info;
    const pk_pool_job *job = &pool->job;
    const pk_axis *row = row_axis(pool);
    method best = choose_method(pool);
    pool->job.method = best.kernel;
    pool->is_separable = best.is_separable;
    pool->folds_runs = best.folds_runs;
    pool->has_pieces = !best.is_separable && best.kernel == PK_POOL_TAPS &&
                       live_taps(pool, pool->rank) > PK_POOL_MAX_TAPS;
    pool->lane_axis = best.is_separable || best.kernel == PK_POOL_SHUFFLE ? last_axis(pool)
                                                                          : choose_lane_axis(pool);
    pool->row =
        (pk_pool_row){.kernel = row->kernel,
                      .stride = row->stride,

                      .in = info->input.shape.strides[last_axis(pool)],
                      .counts = pool->desc.kind == PK_POOL_AVERAGE && !pool->desc.count_include_pad,
                      .vectors = best.vectors,
                      .lanes = best.lanes};
    static const char *const names[] = {"direct", "squares", "columns", "shuffled"};
    info->algorithm = best.is_separable ? "separable" : names[best.kernel];
    bool has_phases = pool->has_pieces && has_channels_last(&info->input) && !best.folds_runs &&
                      !pool->plan.has_indices;
    pool->phases =
        has_phases ? pk_min(pk_ceil_div(PHASED_LANES, channel_run(pool)), MOST_PHASES) : 1;
    pool->order[0] = pool->lane_axis;
    for (int a = last_axis(pool), i = 1; a >= 0; a--)
        if (a != pool->lane_axis)
            pool->order[i++] = a;
    info->stages_output = info->output.shape.dims[pool->lane_axis] > 1 &&
                          stride_of(&info->output, pool->lane_axis) != 1;

    double outputs = (double)pk_shape_size(&info->output.shape);
    double touched = outputs + fmin((double)pk_shape_size(&info->input.shape),
                                    outputs * live_taps(pool, pool->rank));
    info->cycles = fmax(outputs * best.cost / 2,
                        touched * (double)pk_type_size(job->in_type) / BYTES_PER_CYCLE);
    if (pool->is_separable)
        block_two_passes(pool);
    else
        block_one_pass(pool);
    pool->plan.scratch_bytes = scratch_bytes(pool);
    set_cuts(pool);
}
