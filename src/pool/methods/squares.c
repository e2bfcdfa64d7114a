/* 3x3 windows over adjacent channels, with a kernel of their own for the valid zone. */
#include "src/pool/methods/method.h"

enum { BLOCK_ROWS = 16 }; /* so that few input rows are read by two blocks */

static const char *consider(const pk_pool *pool, int variant, pk_pool_choice *choice) {
    (void)variant;
    if (!pk_pool_is_square(pool))
        return "the window is not 3x3, or the rows are short";
    pk_count(&choice->work, PK_POOL_SQUARE, pk_pool_channel_vectors(pool));
    pk_pool_count_zones(pool, pool->rank, &choice->work);
    return pk_pool_check_floats(pool);
}

static void prepare(pk_pool *pool) {
    int64_t rows = BLOCK_ROWS * pk_pool_channel_run(pool) * pk_pool_row_axis(pool)->output;
    pk_pool_size_block(pool, 0, pk_max(pk_pool_room(pool), pool->stages_output ? 0 : rows));
    pool->route = (pk_pool_route){PK_POOL_SQUARES, PK_POOL_STREAMED, 1};
}

const pk_pool_method pk_pool_squares = {"squares", 1, consider, prepare, pk_pool_zones};
