/* Running a box of a pooling plan, block by block. */
#include <string.h>

#include "src/base/memory.h"
#include "src/geometry/old_zone.h"
#include "src/pool/pool.h"
#include "src/shape/copy.h"

typedef struct {
    pk_pool_pass pass;
    pk_pool_rows rows;
    char *stage;
    int64_t *staged_indices;
} worker;

int64_t pk_pool_dense_strides(const pk_pool *pool, const int64_t *sizes, int64_t *strides) {
    int64_t elements = 1;
    for (int i = 0; i < PK_SPACE + pool->rank; i++) {
        strides[pool->order[i]] = elements;
        elements *= sizes[pool->order[i]];
    }
    return elements;
}

pk_pool_view pk_pool_dense_view(const pk_pool *pool, const pk_box *box, void *data,
                                int64_t *sizes) {
    pk_pool_view view = {.data = data};
    for (int a = 0; a < PK_BOX_RANK; a++)
        sizes[a] = pk_range_size(box->axes[a]);
    pk_pool_dense_strides(pool, sizes, view.strides);
    view.offset = -pk_pool_offset(&view, pool->rank, box);
    return view;
}

/* The taps of an output that lie in the input or its padding. */
static int64_t padded_taps(const pk_axis *axis, int64_t output) {
    int64_t padded = axis->pad_before + axis->input + axis->pad_after;
    return pk_live_steps(output * axis->stride, axis->dilation, axis->kernel, padded).end;
}

float pk_pool_divisor(const pk_pool *pool, const pk_range *outputs, const pk_range *taps) {
    double count = 1;
    for (int a = 0; pool->desc.kind == PK_POOL_AVERAGE && a < pool->rank; a++)
        count *=
            (double)(pool->desc.count_include_pad ? padded_taps(&pool->axes[a], outputs[a].begin)
                                                  : pk_range_size(taps[a]));
    return count > 0 ? (float)count : 1;
}

static void pool_directly(pk_pool_pass *pass, const pk_box *block) {
    const pk_pool *pool = pass->pool;
    pk_box box = *block;
    pk_zone_walk zone = {0};
    pk_old_first_zone(pool->rank, pool->axes, block->axes + PK_SPACE, &zone);
    do {
        for (int a = 0; a < pool->rank; a++)
            box.axes[PK_SPACE + a] = zone.outputs[a];
        pass->job.finish.divisor = pk_pool_divisor(pool, zone.outputs, zone.taps);
        pk_pool_zone(pass, &box, zone.taps);
    } while (pk_old_next_zone(pool->rank, pool->axes, block->axes + PK_SPACE, &zone));
}

/* The kernel takes the whole of the last axis, so only the others have zones. */
static void pool_by_rows(const pk_pool_pass *whole, const pk_box *block) {
    const pk_pool *pool = whole->pool;
    int outer = pool->rank - 1;
    pk_range outputs = block->axes[PK_SPACE + outer];
    pk_range reach = pk_axis_reach(&pool->axes[outer], outputs);
    pk_pool_row row = pool->row;
    row.outputs = pk_range_size(outputs);
    row.start = reach.begin;
    row.end = pk_min(reach.end, pool->axes[outer].input);
    row.out = whole->out.strides[PK_SPACE + outer];
    pk_axis axes[PK_MAX_SPATIAL];
    memcpy(axes, pool->axes, sizeof axes);
    axes[outer] = (pk_axis){.kernel = 1}; /* every output starts at column 0 */
    pk_pool_pass pass = *whole;
    pass.axes = axes;
    pass.job.row = &row;

    pk_box box = *block;
    pk_zone_walk zone = {0};
    pk_old_first_zone(outer, axes, block->axes + PK_SPACE, &zone);
    zone.taps[outer] = (pk_range){0, 1};
    do {
        bool empty = pk_ranges_size(outer, zone.taps) == 0;
        zone.outputs[outer] = empty ? outputs : (pk_range){outputs.begin, outputs.begin + 1};
        for (int a = 0; a < pool->rank; a++)
            box.axes[PK_SPACE + a] = zone.outputs[a];
        pass.job.finish.divisor = pk_pool_divisor(pool, zone.outputs, zone.taps);
        pk_pool_zone(&pass, &box, zone.taps);
    } while (pk_old_next_zone(outer, axes, block->axes + PK_SPACE, &zone));
}

static void pool_into(pk_pool_pass *pass, const pk_box *block, pk_pool_rows *rows) {
    if (pass->pool->is_separable)
        pk_pool_separably(pass, block, rows);
    else if (pass->job.method >= PK_POOL_COLUMNS)
        pool_by_rows(pass, block);
    else
        pool_directly(pass, block);
}

static void pool_staged(worker *self, const pk_box *block) {
    const pk_pool_pass *pass = &self->pass;
    const pk_pool *pool = pass->pool;
    int64_t sizes[PK_BOX_RANK] = {0};
    pk_pool_pass staged = *pass;
    staged.out = pk_pool_dense_view(pool, block, self->stage, sizes);
    staged.job.indices = self->staged_indices;
    pool_into(&staged, block, &self->rows);

    int64_t at = pk_pool_offset(&pass->out, pool->rank, block);
    int64_t size = pk_pool_element_size(pass->job.out_type);
    pk_copy_strided(pool->plan.kernels, (size_t)size, PK_SPACE + pool->rank, sizes,
                    pass->out.data + at * size, pass->out.strides, self->stage, staged.out.strides);
    if (pass->job.indices)
        pk_copy_strided(pool->plan.kernels, sizeof(int64_t), PK_SPACE + pool->rank, sizes,
                        pass->job.indices + at, pass->out.strides, self->staged_indices,
                        staged.out.strides);
}

static void pool_blocks(worker *self, const pk_box *box) {
    const pk_pool *pool = self->pass.pool;
    pk_box block = pk_first_block(PK_SPACE + pool->rank, box, pool->block);
    do {
        if (pool->plan.info.stages_output)
            pool_staged(self, &block);
        else
            pool_into(&self->pass, &block, &self->rows);
    } while (pk_next_block(PK_SPACE + pool->rank, box, pool->block, &block));
}

/* Where padding is counted, a last window that overhangs it has a divisor of its own. */
static void pool_box(worker *self, const pk_box *box) {
    const pk_pool *pool = self->pass.pool;
    int64_t sizes[PK_BOX_RANK] = {0};
    for (int a = 0; a < PK_SPACE + pool->rank; a++) {
        sizes[a] = pk_range_size(box->axes[a]);
        if (a >= PK_SPACE && pool->desc.count_include_pad && sizes[a] > 1) {
            const pk_axis *axis = &pool->axes[a - PK_SPACE];
            sizes[a] -= padded_taps(axis, box->axes[a].end - 1) < axis->kernel;
        }
    }
    pk_box part = pk_first_block(PK_SPACE + pool->rank, box, sizes);
    do
        pool_blocks(self, &part);
    while (pk_next_block(PK_SPACE + pool->rank, box, sizes, &part));
}

static pk_pool_view view_of(const void *data, const pk_layout *layout, int64_t shift) {
    pk_pool_view view = {(char *)data, layout->shape.offset - shift, {0}};
    memcpy(view.strides, layout->shape.strides, (size_t)layout->shape.rank * sizeof(int64_t));
    return view;
}

/* One image from `channel` on, with groups of `group` channels in place of the batch. */
static pk_pool_view regroup(pk_pool_view view, int64_t block, int64_t image, int64_t channel,
                            int64_t group) {
    int64_t stride = view.strides[PK_CHANNEL];
    view.offset += image * view.strides[PK_BATCH];
    view.offset += pk_blocked_offset(block, stride, channel);
    view.strides[PK_BATCH] = block ? stride : group * stride;
    view.strides[PK_CHANNEL] = block ? 1 : stride;
    return view;
}

static void clear_spare_lanes(const pk_pool_pass *pass, const pk_box *box, int64_t spare) {
    static const int64_t zeros[PK_BOX_RANK];
    const pk_plan *plan = &pass->pool->plan;
    int64_t sizes[PK_BOX_RANK] = {0};
    for (int a = 0; a < PK_BOX_RANK; a++)
        sizes[a] = a == PK_CHANNEL ? spare : pk_range_size(box->axes[a]);
    int rank = PK_SPACE + pass->pool->rank;
    int64_t at = pk_pool_offset(&pass->out, pass->pool->rank, box);
    int64_t size = pk_pool_element_size(pass->job.out_type);
    pk_copy_strided(plan->kernels, (size_t)size, rank, sizes, pass->out.data + at * size,
                    pass->out.strides, zeros, zeros);
    if (pass->job.indices)
        pk_copy_strided(plan->kernels, sizeof(int64_t), rank, sizes, pass->job.indices + at,
                        pass->out.strides, zeros, zeros);
}

static void pool_blocked_image(worker *self, const pk_pool_pass *whole, pk_box box, int64_t image) {
    const pk_plan_info *info = &whole->pool->plan.info;
    int64_t in = info->input.channel_block;
    int64_t out = info->output.channel_block;
    int64_t group = in && out ? pk_min(in, out) : in + out;
    pk_range channels = box.axes[PK_CHANNEL];
    for (int64_t c = channels.begin; c < channels.end;) {
        int64_t lanes = pk_min(channels.end - c, group - c % group);
        bool repeats = lanes == group && group == pk_max(in, out);
        box.axes[PK_BATCH] = (pk_range){0, repeats ? (channels.end - c) / group : 1};
        box.axes[PK_CHANNEL] = (pk_range){0, lanes};
        self->pass.in = regroup(whole->in, in, image, c, group);
        self->pass.out = regroup(whole->out, out, image, c, group);
        self->pass.numbers = regroup(whole->numbers, 0, image, c, group);
        pool_box(self, &box);
        c += box.axes[PK_BATCH].end * lanes;
    }
    if (out && channels.end == info->output.shape.dims[PK_CHANNEL] && channels.end % out) {
        box.axes[PK_BATCH] = box.axes[PK_CHANNEL] = (pk_range){0, 1};
        self->pass.out = regroup(whole->out, out, image, channels.end, group);
        clear_spare_lanes(&self->pass, &box, out - channels.end % out);
    }
}

static worker start_worker(const pk_pool *pool, const pk_pointers *buffers, char *scratch) {
    const pk_plan_info *info = &pool->plan.info;
    worker self = {.pass = {pool, pool->axes, pool->job, pool->folds_runs,
                            view_of(buffers->inputs[0], &info->input, buffers->input_shifts[0]),
                            view_of(buffers->output, &info->output, buffers->output_shift),
                            pool->numbers}};
    self.pass.job.indices = buffers->indices;
    if (pool->is_separable) {
        size_t columns = (size_t)pool->block[PK_SPACE + pool->rank - 1];
        self.rows.data = pk_carve(&scratch, pool->row_bytes);
        self.rows.divisors = pk_carve(&scratch, columns * sizeof(float) + PK_CACHE_LINE);
    }
    if (info->stages_output) {
        size_t outputs = (size_t)pk_pool_block_outputs(pool);
        self.stage = pk_carve(&scratch, outputs * sizeof(float));
        if (buffers->indices)
            self.staged_indices = pk_carve(&scratch, outputs * sizeof(int64_t));
    }
    self.pass.scratch = scratch;
    return self;
}

void pk_pool_run(const pk_plan *plan, const pk_pointers *buffers, const pk_box *box,
                 char *scratch) {
    worker self = start_worker((const pk_pool *)plan, buffers, scratch);
    if (!plan->info.input.channel_block && !plan->info.output.channel_block) {
        pool_box(&self, box);
        return;
    }
    const pk_pool_pass whole = self.pass;
    for (int64_t image = box->axes[PK_BATCH].begin; image < box->axes[PK_BATCH].end; image++)
        pool_blocked_image(&self, &whole, *box, image);
}
