/* Short windows on a channels-first input. The column totals stay in registers: one vector of them
 * in variant 0, and two in variant 1. Each tap of the row is a permutation of those. */
#include "src/pool/methods/method.h"

static const char *consider(const pk_pool *pool, int variant, pk_pool_choice *choice) {
    const pk_axis *row = pk_pool_row_axis(pool);
    int64_t lanes = pool->plan.machine.lanes;
    int64_t columns = (variant + 1) * lanes;
    int64_t spare = row->input <= columns ? PK_MAX_ELEMENTS : columns - pk_axis_span(row);
    if (pool->has_channels_last || pool->input.shape.strides[pk_pool_last(pool)] != 1)
        return "the input's last axis is not its innermost, with a stride of 1";
    if (lanes < PK_POOL_SHUFFLE_LANES || spare < 0)
        return "the vectors are too narrow";
    choice->lane_axis = pk_pool_last(pool);
    choice->vectors = variant + 1;
    choice->lanes = (int)pk_min(lanes, spare / row->stride + 1);
    double vectors = pk_vectors_per_element(row->output, choice->lanes);
    pk_pool_count_vectors(pool, &choice->work,
                          pk_pool_most_taps(pool, pool->rank - 1) * choice->vectors, vectors);
    pk_count(&choice->work, variant ? PK_POOL_PAIR_PERMUTE : PK_POOL_PERMUTE,
             (double)row->kernel * vectors);
    pk_count(&choice->work, PK_POOL_SHUFFLED_BYTES, pool->job.in_type == PK_FLOAT32 ? 0 : vectors);
    pk_pool_count_zones(pool, pool->rank - 1, &choice->work);
    return pk_pool_check_row(pool);
}

static void prepare(pk_pool *pool) {
    pk_pool_size_block(pool, 0, pk_pool_room(pool));
    pool->route = (pk_pool_route){PK_POOL_SHUFFLE, PK_POOL_SHUFFLE};
}

const pk_pool_method pk_pool_shuffled = {"shuffled", 2, consider, prepare, pk_pool_by_rows};
