/* Overlapping windows over adjacent channels. The kernel totals each column of the input once, and
 * then totals those along the row. */
#include "src/pool/methods/method.h"

static const char *consider(const pk_pool *pool, int variant, pk_pool_choice *choice) {
    (void)variant;
    const pk_axis *row = pk_pool_row_axis(pool);
    const char *reason = pk_pool_check_floats(pool);
    int lanes = pool->plan.machine.lanes;
    double height = pk_pool_most_taps(pool, pool->rank - 1);
    if (reason)
        return reason;
    if (pk_pool_is_square(pool))
        return "3x3 windows have a faster kernel";
    if (height == 1 || (row->output == 1 && pk_pool_channel_run(pool) > lanes))
        return "no two windows would share a column's total";
    double columns = (double)pk_min(row->input, (row->output - 1) * row->stride + row->kernel) /
                     (double)row->output / lanes;
    columns *= pk_pool_channel_run(pool) < lanes ? 2 : 1; /* such pixels straddle cache lines */
    bool is_large = pk_pool_most_taps(pool, pool->rank) > PK_POOL_STREAMS;
    pk_count(&choice->work, is_large ? PK_POOL_LARGE_COLUMN : PK_POOL_COLUMN, columns);
    pk_count(&choice->work, PK_POOL_LOAD, (height - 2) * columns);
    /* Only the outputs of one region merge into a line. */
    double apart = pk_vectors_per_element(pk_pool_channel_run(pool), lanes);
    double share = (pk_pool_regions(row) - 1) / (double)row->output;
    pk_pool_count_vectors(pool, &choice->work, (double)row->kernel,
                          share * apart + (1 - share) * pk_pool_channel_vectors(pool));
    pk_count(&choice->work, PK_POOL_ROW_REGION,
             pk_pool_regions(row) / (double)row->output / (double)pk_pool_channel_run(pool));
    pk_pool_count_zones(pool, pool->rank - 1, &choice->work);
    return pk_pool_check_row(pool);
}

static void prepare(pk_pool *pool) {
    pk_pool_size_block(pool, 0, pk_pool_room(pool));
    pool->route = (pk_pool_route){PK_POOL_COLUMNS, PK_POOL_COLUMNS, 1};
}

const pk_pool_method pk_pool_columns = {"columns", 1, consider, prepare, pk_pool_by_rows};
