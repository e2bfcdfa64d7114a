/* Running a box of a pooling plan, block by block. */
#include "src/base/memory.h"
#include "src/pool/methods/method.h"

/* Returns the end of the arrays. */
static char *carve(const pk_pool *pool, char *cursor, pk_pool_scratch *scratch) {
    size_t outputs = (size_t)pk_pool_block_outputs(pool);
    size_t staged = pool->stages_output ? outputs : 0;
    size_t totals = pool->ways ? outputs : 0;
    const pk_passes *passes = &pool->choice.passes;
    int64_t row = pool->block[pk_pool_last(pool)] * pk_max(1, passes->width);
    size_t divisors = pool->row_bytes || passes->rank ? row + PK_MAX_LANES : 0;
    size_t index = pool->plan.has_indices ? sizeof(int64_t) : 0;
    scratch->rows = pk_carve(&cursor, (size_t)pool->row_bytes + passes->scratch_bytes);
    scratch->transposed_input = pk_carve(&cursor, pool->transposing.input_bytes);
    scratch->transposed_output = pk_carve(&cursor, pool->transposing.output_bytes);
    scratch->picked = pk_carve(&cursor, passes->rank ? divisors * sizeof(float) : 0);
    scratch->divisors = pk_carve(&cursor, divisors * sizeof(float));
    scratch->staged = pk_carve(&cursor, staged * sizeof(float));
    scratch->staged_indices = pk_carve(&cursor, staged * index);
    scratch->piece = pk_carve(&cursor, totals * (size_t)pool->ways * sizeof(float));
    scratch->totals = pk_carve(&cursor, totals * sizeof(double));
    scratch->piece_indices = pk_carve(&cursor, totals * index);
    scratch->indices = pk_carve(&cursor, totals * index);
    return cursor;
}

size_t pk_pool_scratch_bytes(const pk_pool *pool) {
    return (size_t)carve(pool, NULL, &(pk_pool_scratch){0});
}

/* The indices have the layout of the output. */
static pk_view indices_of(const pk_pool_pass *pass) {
    pk_view view = pass->out;
    view.data = pass->job.indices;
    view.type = PK_INT64;
    return view;
}

void pk_pool_stage_indices(const pk_pool_pass *to, const pk_pool_pass *from, const pk_box *box) {
    const pk_view views[] = {indices_of(to), indices_of(from)};
    if (to->job.indices)
        pk_stage(to->pool->plan.kernels, to->pool->order.rank, box->axes, &views[0], &views[1]);
}

void pk_pool_set(const pk_pool_pass *pass, const pk_box *box, const void *value, int64_t index) {
    const pk_pool *pool = pass->pool;
    pk_view indices = indices_of(pass);
    pk_stage_value(pool->plan.kernels, pool->order.rank, box->axes, &pass->out, value);
    if (indices.data)
        pk_stage_value(pool->plan.kernels, pool->order.rank, box->axes, &indices, &index);
}

static void pool_staged(pk_pool_pass *pass, const pk_box *block) {
    const pk_pool *pool = pass->pool;
    int rank = pool->order.rank;
    pk_pool_pass staged = *pass;
    staged.out = pool->staged;
    pk_place(&staged.out, rank, block->axes, pass->scratch->staged);
    staged.job.indices = pass->job.indices ? pass->scratch->staged_indices : NULL;
    pool->choice.method->run(&staged, block);
    pk_stage(pool->plan.kernels, rank, block->axes, &pass->out, &staged.out);
    pk_pool_stage_indices(pass, &staged, block);
}

static void pool_blocks(pk_pool_pass *pass, const pk_box *box) {
    const pk_pool *pool = pass->pool;
    for (pk_blocks block = pk_blocks_of(pool->order.rank, box, pool->block); pk_next_block(&block);)
        (pool->stages_output ? pool_staged : pool->choice.method->run)(pass, &block.box);
}

/* Where the padding is counted, a last window that overhangs it has a divisor of its own. */
static void pool_box(pk_pool_pass *pass, const pk_box *box) {
    const pk_pool *pool = pass->pool;
    if (!pool->counted) {
        pool_blocks(pass, box);
        return;
    }
    pk_box part = *box;
    for (pk_zone zone = {0};
         pk_next_zone(pool->counted, pool->rank, box->axes + PK_SPACE, &zone);) {
        for (int a = 0; a < pool->rank; a++)
            part.axes[PK_SPACE + a] = zone.output_ranges[a];
        pass->job.finish.divisor = pk_pool_divisor(1, pool->rank, zone.tap_ranges);
        pool_blocks(pass, &part);
    }
}

/* A view of one image from `channel` on, with no channel block. Its batch axis steps over groups of
 * `group` channels. */
static pk_view regroup(pk_view view, int64_t image, int64_t channel, int64_t group) {
    int64_t stride = view.strides[PK_CHANNEL];
    view.offset += image * view.strides[PK_BATCH] + pk_channel_at(&view, channel);
    view.strides[PK_BATCH] = view.block ? stride : group * stride;
    view.strides[PK_CHANNEL] = view.block ? 1 : stride;
    view.block = 0;
    return view;
}

static void pool_blocked_image(const pk_pool_pass *whole, pk_box box, int64_t image) {
    int64_t in = whole->in.block;
    int64_t out = whole->out.block;
    int64_t group = in && out ? pk_min(in, out) : in + out;
    pk_range channels = box.axes[PK_CHANNEL];
    pk_pool_pass pass = *whole;
    for (int64_t c = channels.begin; c < channels.end;) {
        int64_t lanes = pk_min(channels.end - c, group - c % group);
        bool repeats = lanes == group && group == pk_max(in, out);
        box.axes[PK_BATCH] = (pk_range){0, repeats ? (channels.end - c) / group : 1};
        box.axes[PK_CHANNEL] = (pk_range){0, lanes};
        pass.in = regroup(whole->in, image, c, group);
        pass.out = regroup(whole->out, image, c, group);
        pass.numbers = regroup(whole->numbers, image, c, group);
        pool_box(&pass, &box);
        c += box.axes[PK_BATCH].end * lanes;
    }
}

/* Points a view at a block in the scratch. The method takes the block's images for more channels;
 * `apart` is the view that keeps them apart. */
static void place_transposed(const pk_layout *layout, const pk_box *box, void *buffer,
                             pk_view *apart, pk_view *joined) {
    int rank = layout->shape.rank;
    *apart = *joined = pk_view_of(layout, NULL, 0);
    apart->strides[PK_BATCH] = pk_range_size(box->axes[PK_CHANNEL]) * apart->strides[PK_CHANNEL];
    pk_place(apart, rank, box->axes, buffer);
    pk_box cells = *box;
    cells.axes[PK_BATCH].begin = cells.axes[PK_CHANNEL].begin = 0;
    pk_place(joined, rank, cells.axes, buffer);
}

static void pool_transposed(const pk_pool_pass *whole, const pk_box *box) {
    const pk_pool *pool = whole->pool;
    int rank = pool->input.shape.rank;
    pk_pool_pass pass = *whole;
    for (pk_blocks block = pk_blocks_of(rank, box, pool->transposing.block);
         pk_next_block(&block);) {
        pk_box cells = pk_input_box(&pool->plan, 0, &block.box);
        pk_view staged;
        place_transposed(&pool->input, &cells, pass.scratch->transposed_input, &staged, &pass.in);
        pk_stage(pool->plan.kernels, rank, cells.axes, &staged, &whole->in);
        place_transposed(&pool->output, &block.box, pass.scratch->transposed_output, &staged,
                         &pass.out);
        pk_box joined = block.box;
        joined.axes[PK_BATCH] = (pk_range){0, 1};
        joined.axes[PK_CHANNEL] = (pk_range){0, pk_ranges_size(PK_SPACE, block.box.axes)};
        pool_box(&pass, &joined);
        pk_stage(pool->plan.kernels, rank, block.box.axes, &whole->out, &staged);
    }
}

void pk_pool_run(const pk_plan *plan, const pk_pointers *buffers, const pk_box *box,
                 char *scratch) {
    const pk_pool *pool = (const pk_pool *)plan;
    pk_pool_scratch arrays = {0};
    carve(pool, scratch, &arrays);
    pk_pool_pass pass = {
        .pool = pool,
        .scratch = &arrays,
        .pooled = {0, pool->rank},
        .zoned = pool->rank,
        .counts = pool->desc.kind == PK_POOL_AVERAGE && !pool->counted,
        .route = pool->route,
        .job = pool->job,
        .in = pk_view_of(&plan->info.input, buffers->inputs[0], buffers->input_shifts[0]),
        .out = pk_view_of(&plan->info.output, buffers->output, buffers->output_shift),
        .numbers = pool->numbers};
    pass.job.indices = buffers->indices;
    if (!pass.in.block && !pass.out.block) {
        if (pk_pool_transposes(pool))
            pool_transposed(&pass, box);
        else
            pool_box(&pass, box);
        return;
    }
    for (int64_t image = box->axes[PK_BATCH].begin; image < box->axes[PK_BATCH].end; image++)
        pool_blocked_image(&pass, *box, image);
    pk_box spare = *box; /* the lanes after the last channel are zeroed */
    int64_t end = box->axes[PK_CHANNEL].end;
    spare.axes[PK_CHANNEL] = (pk_range){end, pk_round_up(end, pk_max(1, pass.out.block))};
    if (end == plan->info.output.shape.dims[PK_CHANNEL])
        pk_pool_set(&pass, &spare, &(float){0}, 0);
}
