/* Wide or dilated windows on a channels-first input, in two passes: down the outer axes into rows
 * of column totals, then along those rows. In the second pass, vectors hold outputs in variant 0,
 * and the taps of one output in variant 1. */
#include "src/pool/methods/method.h"

/* The rows take a third of L1, or more if a block would have fewer than LEAST_OVERLAPS columns for
 * each one that it shares with the next block. */
enum { L1_PARTS = 3, LEAST_OVERLAPS = 8 };

static const char *consider(const pk_pool *pool, int variant, pk_pool_choice *choice) {
    const pk_axis *row = pk_pool_row_axis(pool);
    pk_work *work = &choice->work;
    int lanes = pool->plan.machine.lanes;
    double taps = (double)row->kernel;
    if (pool->has_channels_last)
        return "the input is not channels-first";
    if (pk_pool_has_one_window(pool))
        return "a plane has one window";
    int64_t columns = pk_clamp(pk_range_size(pk_axis_reach(row, (pk_range){0, row->output})), 1,
                               pk_max(1, row->input));
    double totals = (double)pk_ceil_div(columns, lanes) / (double)row->output;
    pk_pool_count_vectors(pool, work, pk_pool_most_taps(pool, pool->rank - 1), totals);
    pk_count(work, PK_POOL_STORE, totals); /* reading a total back costs as much as storing it */
    if (variant == 1 && row->dilation == 1 && row->kernel > 1)
        pk_pool_count_runs(choice, taps, row->kernel, 1 / (double)row->output);
    else if (row->stride > lanes)
        pk_count(work, PK_POOL_GATHER, taps);
    else
        pk_pool_count_vectors(pool, work, taps,
                              (double)row->stride * pk_vectors_per_element(row->output, lanes));
    choice->lane_axis = pk_pool_last(pool);
    pk_count(work, PK_POOL_SEPARATED_ROW, 1 / (double)row->output);
    pk_pool_count_zones(pool, pool->rank - 1, work);
    return pk_pool_check_separable(pool);
}

static void size_rows(pk_pool *pool) {
    const pk_axis *row = pk_pool_row_axis(pool);
    int64_t room = pool->plan.machine.l1 / L1_PARTS / (int64_t)sizeof(float);
    int64_t span = pk_axis_span(row);
    int64_t least = pk_clamp(LEAST_OVERLAPS * (span - row->stride) / row->stride, 1, row->output);
    int64_t fitting = (room / pk_max(1, pk_pool_block_channels(pool, 0)) - span) / row->stride + 1;
    int64_t outputs = pk_even_piece(row->output, pk_max(least, fitting));
    pk_pool_size_block(pool, (outputs - 1) * row->stride + span, room);
    pk_axis_order order = pool->order;
    order.pitched = 1;
    pool->row_bytes = (int64_t)pk_lay_out(&pool->rows, &order, pool->block) + PK_CACHE_LINE;
    pool->block[pk_pool_last(pool)] = outputs;
}

static void prepare(pk_pool *pool) {
    size_rows(pool);
    const pk_axis *row = pk_pool_row_axis(pool);
    int last = pk_pool_last(pool);
    int64_t width = pool->block[last];
    pk_pool_job job = pk_pool_keeping_totals(pool->job);
    bool adjacent = pool->input.shape.strides[last] == 1;
    pk_pool_kernel down =
        pk_pool_kernel_for(pool, &job, adjacent, pk_pool_most_taps(pool, pool->rank - 1),
                           pk_min(row->input, (width - 1) * row->stride + pk_axis_span(row)));
    pool->route = (pk_pool_route){down, down, adjacent};

    job = pk_pool_taking_totals(pool->job);
    job.has_slack = true;
    int64_t step = row->output > 1 ? row->stride : 0;
    pk_pool_kernel along = pk_pool_kernel_for(pool, &job, step, (double)row->kernel, width);
    /* The streaming kernel cannot give each output a divisor of its own. */
    pool->row_route = (pk_pool_route){along, step == 1 ? PK_POOL_ADJACENT : along, step};
    if (pool->choice.along_taps)
        pool->row_route = (pk_pool_route){PK_POOL_RUNS, PK_POOL_RUNS};
}

const pk_pool_method pk_pool_separable = {"separable", 2, consider, prepare, pk_pool_separably};
