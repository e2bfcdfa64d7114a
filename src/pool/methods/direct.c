/* The method that takes any pool: each output is computed from its own taps. Vectors hold outputs
 * in variant 0, and the taps of one output in variant 1. */
#include "src/pool/methods/method.h"

enum { DEALT_LANES = 256, MOST_WAYS = 32 }; /* the lanes that dealing out the taps aims to fill */

static const char *consider(const pk_pool *pool, int variant, pk_pool_choice *choice) {
    const pk_axis *row = pk_pool_row_axis(pool);
    const int64_t *strides = pool->input.shape.strides + pk_pool_last(pool);
    double taps = pk_pool_most_taps(pool, pool->rank);
    int64_t run = pk_min(row->kernel, row->input);
    for (int a = 0; !pool->has_channels_last && a < pool->rank; a++)
        choice->lane_axis = pool->axes[a].output > 1 ? PK_SPACE + a : choice->lane_axis;
    if (pk_pool_has_adjacent_channels(pool)) {
        pk_pool_count_vectors(pool, &choice->work, taps, pk_pool_channel_vectors(pool));
    } else if (variant == 0 || pool->plan.has_indices || run < 2 || row->dilation > 1 ||
               *strides != 1) {
        pk_count(&choice->work, PK_POOL_GATHER, taps);
        pk_count(&choice->work, PK_POOL_STORE, 1);
    } else {
        if (pool->rank > 1 && run == strides[-1]) /* whole rows make one run */
            run *= pk_clamp(row[-1].input, 1, row[-1].kernel);
        /* With one output in a plane, the planes make a line. */
        bool is_global = choice->lane_axis == PK_CHANNEL;
        pk_pool_count_runs(choice, taps, run,
                           is_global ? 0 : pk_pool_regions(row) / (double)row->output);
    }
    if (taps > PK_POOL_MAX_TAPS)
        pk_count(&choice->work, PK_POOL_PIECE,
                 taps / PK_POOL_MAX_TAPS /
                         (choice->along_taps ? (double)pk_min(run, pool->plan.machine.lanes) : 1) +
                     1);
    pk_pool_count_zones(pool, pool->rank, &choice->work);
    return NULL;
}

/* The outputs in a line of the valid zone: the channels of adjacent pixels merge into one line. */
static int64_t valid_width(const pk_pool *pool) {
    int last = pk_pool_last(pool);
    int64_t width = pool->block[pool->choice.lane_axis];
    if (pool->choice.lane_axis != PK_CHANNEL || pool->input.shape.strides[last] != width)
        return width;
    if (pk_pool_block_outputs(pool) == width)
        return width * pk_max(1, pool->ways);
    return pk_pool_row_axis(pool)->stride == 1 ? width * pool->block[last] : width;
}

static void prepare(pk_pool *pool) {
    int axis = pool->choice.lane_axis;
    double taps = pk_pool_most_taps(pool, pool->rank);
    bool deals = pool->has_channels_last && !pool->choice.along_taps && !pool->plan.has_indices;
    if (taps > PK_POOL_MAX_TAPS)
        pool->ways =
            deals ? pk_min(pk_ceil_div(DEALT_LANES, pk_pool_channel_run(pool)), MOST_WAYS) : 1;
    pk_pool_size_block(pool, 0, pk_pool_room(pool));
    bool adjacent = pool->output.shape.dims[axis] > 1 && pk_layout_step(&pool->input, axis) == 1 &&
                    (axis == PK_CHANNEL || pool->axes[axis - PK_SPACE].stride == 1);
    pool->route = (pk_pool_route){
        pk_pool_kernel_for(pool, &pool->job, adjacent, taps, valid_width(pool)),
        pk_pool_kernel_for(pool, &pool->job, adjacent, taps, pool->block[axis]), adjacent};
    if (pool->choice.along_taps)
        pool->route = (pk_pool_route){PK_POOL_RUNS, PK_POOL_RUNS};
}

const pk_pool_method pk_pool_direct = {"direct", 2, consider, prepare, pk_pool_zones};
