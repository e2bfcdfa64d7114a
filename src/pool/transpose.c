/* Planning to pool in the other layout. Many small planes fill the vectors only channels-last, and
 * strided windows over a few channels only channels-first. */
#include <math.h>
#include <string.h>

#include "src/pool/pool.h"
#include "src/staging/block.h"

enum { MOST_FLOATS = 32, MOST_BYTES = 64 }; /* in a transposed pixel */
enum { MOST_SCRATCH = 4 << 20 };

typedef struct {
    const pk_pool *pool;
    pk_axis_order order;
} staging;

/* Lays out a block of the input or of the output. Returns its bytes. */
static double lay_out(const staging *how, bool is_input, const int64_t *block, pk_view *view) {
    int64_t sizes[PK_BOX_RANK] = {1, block[PK_BATCH] * block[PK_CHANNEL]};
    for (int a = PK_SPACE; a < how->order.rank; a++)
        sizes[a] =
            is_input ? pk_axis_most_inputs(&how->pool->axes[a - PK_SPACE], block[a]) : block[a];
    view->type = how->pool->job.in_type;
    return pk_lay_out(view, &how->order, sizes);
}

static double block_bytes(const void *how, const int64_t *block) {
    pk_view unused;
    return lay_out(how, true, block, &unused) + lay_out(how, false, block, &unused);
}

/* The cells of one plane that are staged, with each block's halo. */
static double staged_cells(const pk_pool *pool, const int64_t *block) {
    double cells = 1;
    for (int a = 0; a < pool->rank; a++)
        cells *= (double)pk_ceil_div(pool->axes[a].output, block[PK_SPACE + a]) *
                 (double)pk_axis_most_inputs(&pool->axes[a], block[PK_SPACE + a]);
    return cells;
}

static double block_cost(const void *how, const int64_t *block) {
    return staged_cells(((const staging *)how)->pool, block);
}

static size_t set_layout(const staging *how, bool is_input, const int64_t *block,
                         pk_layout *layout) {
    pk_view view = {0};
    double bytes = lay_out(how, is_input, block, &view);
    memcpy(layout->shape.strides, view.strides, sizeof view.strides);
    layout->shape.dims[PK_BATCH] = 1;
    layout->shape.dims[PK_CHANNEL] = block[PK_BATCH] * block[PK_CHANNEL];
    layout->shape.offset = 0;
    return (size_t)pk_round_up((int64_t)bytes, PK_CACHE_LINE);
}

bool pk_pool_set_transposing(pk_pool *pool, bool to_pixels) {
    const pk_shape *shape = &pool->plan.info.output.shape;
    int64_t channels = shape->dims[PK_CHANNEL];
    if (pool->plan.has_indices || pool->input.channel_block || pool->output.channel_block ||
        pk_shape_size(&pool->input.shape) == 0 || pk_shape_size(shape) == 0)
        return false;
    int64_t most = pool->job.in_type == PK_FLOAT32 ? MOST_FLOATS : MOST_BYTES;
    int64_t dims[PK_BOX_RANK];
    memcpy(dims, shape->dims, sizeof dims);
    dims[PK_CHANNEL] = pk_even_piece(channels, most);
    dims[PK_BATCH] = to_pixels ? pk_even_piece(dims[PK_BATCH], most / dims[PK_CHANNEL]) : 1;
    bool changes = to_pixels ? dims[PK_BATCH] > 1 || (channels > 1 && !pool->has_channels_last)
                             : pool->has_channels_last;
    if (!changes)
        return false;
    staging how = {pool, (to_pixels ? pk_channels_last : pk_channels_first)(shape->rank)};
    how.order.pitched = to_pixels ? 0 : how.order.pitched;
    pk_pool_transposing *plan = &pool->transposing;
    pk_size_block(&(pk_block_rule){shape->rank,
                                   dims,
                                   {0, 0, 1, 1, 1, 1},
                                   block_bytes,
                                   block_cost,
                                   &how,
                                   (double)pool->plan.machine.l2 / 4,
                                   MOST_BYTES},
                  plan->block);
    if (block_bytes(&how, plan->block) > MOST_SCRATCH)
        return false;
    plan->input_bytes = set_layout(&how, true, plan->block, &pool->input);
    plan->output_bytes = set_layout(&how, false, plan->block, &pool->output);
    /* Only the first passes of a method go over a block's halo again. */
    plan->turns = (double)pk_ceil_div(shape->dims[PK_BATCH], dims[PK_BATCH]) *
                  (double)pk_ceil_div(channels, dims[PK_CHANNEL]) *
                  sqrt(staged_cells(pool, plan->block) / staged_cells(pool, shape->dims));
    return true;
}

/* Floats are transposed in whole vectors, and bytes in quads. A few channels have kernels of their
 * own only if they are dense. */
void pk_pool_count_transposing(const pk_pool *pool, pk_work *work) {
    const pk_shape *shape = &pool->plan.info.output.shape;
    const int64_t *block = pool->transposing.block;
    double planes = (double)(shape->dims[PK_BATCH] * shape->dims[PK_CHANNEL]);
    double elements = planes * staged_cells(pool, block) + (double)pk_shape_size(shape);
    double blocks = 1;
    for (int a = 0; a < shape->rank; a++)
        blocks *= (double)pk_ceil_div(shape->dims[a], block[a]);
    int64_t width = block[PK_BATCH] * block[PK_CHANNEL];
    int64_t size = pk_size_of(pool->job.in_type);
    bool joins_pixels = pool->has_channels_last && block[PK_CHANNEL] > 1 &&
                        pool->plan.info.input.shape.strides[PK_CHANNEL] == 1;
    bool is_tiled = !joins_pixels && (width * size >= PK_CACHE_LINE / 4 || width <= 4);
    pk_count(work,
             !is_tiled   ? PK_POOL_MOVED_ELEMENT
             : size == 1 ? PK_POOL_TRANSPOSED_BYTE
                         : PK_POOL_TRANSPOSED_FLOAT,
             elements);
    pk_count(work, PK_POOL_TRANSPOSED_BLOCK, blocks);
}
