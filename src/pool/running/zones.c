/* From the zones of the plan's patch to calls of a kernel. */
#include <string.h>

#include "src/pool/running/pass.h"

static void lay_taps(const pk_pool_pass *pass, const pk_range *taps, pk_pool_nest *nest) {
    pk_loop *loops = nest->taps;
    int count = 0;
    loops[0] = (pk_loop){1};
    for (int64_t a = pass->pooled.begin; a < pass->pooled.end; a++) {
        int64_t step = pass->pool->patch->axes[a].dilation;
        if (pk_range_size(taps[a]) > 1)
            loops[++count] = (pk_loop){pk_range_size(taps[a]),
                                       {step * pass->in.strides[PK_SPACE + a], 0,
                                        step * pass->numbers.strides[PK_SPACE + a]}};
    }
    count = 1 + pk_merge_loops(count, loops + 1);
    if (pass->job.kernel != PK_POOL_RUNS || loops[count - 1].steps[PK_POOL_IN] != 1)
        loops[count++] = (pk_loop){1};
    nest->tap_loops = count;
}

void pk_pool_lay(const pk_pool_pass *pass, const pk_box *outputs, const pk_range *taps,
                 pk_pool_nest *nest) {
    const pk_pool *pool = pass->pool;
    int last = pk_pool_last(pool);
    memset(nest->first, 0, sizeof nest->first);
    nest->outputs[0] = (pk_loop){1};
    for (int i = 0; i <= last; i++) {
        int a = pool->order.axes[last - i];
        bool is_kernels = taps && a == last && pass->job.row; /* the kernel walks this axis */
        pk_range range = outputs->axes[a];
        int64_t count = is_kernels ? 1 : pk_range_size(range);
        int64_t cell = taps && !is_kernels ? range.begin : 0;
        int64_t step = taps && count > 1;
        if (taps && a - PK_SPACE >= pass->pooled.begin && a - PK_SPACE < pass->pooled.end) {
            const pk_axis *axis = &pool->patch->axes[a - PK_SPACE];
            cell = pk_axis_start(axis, range.begin) + taps[a - PK_SPACE].begin * axis->dilation;
            step *= axis->stride;
        }
        nest->first[PK_POOL_IN] += cell * pass->in.strides[a];
        nest->first[PK_POOL_OUT] += range.begin * pass->out.strides[a];
        nest->first[PK_POOL_INDEX] += cell * pass->numbers.strides[a];
        nest->outputs[1 + i] =
            (pk_loop){count,
                      {step * pass->in.strides[a], pass->out.strides[a],
                       step * pass->numbers.strides[a], a == last && pass->job.finish.divisors}};
    }
    nest->tap_loops = 0;
    if (taps)
        lay_taps(pass, taps, nest);
}

/* Writes each tap's offsets from the first, in the input and in the indices. Returns their count.
 */
static int64_t flatten_taps(const pk_pool_nest *nest, int64_t *tap_at, int64_t *index_at) {
    const pk_loop inner = nest->taps[nest->tap_loops - 2];
    int64_t turns[PK_BOX_RANK] = {0};
    int64_t at[PK_LOOP_OPERANDS] = {0};
    int64_t count = 0;
    do
        for (int64_t t = 0; t < inner.count; t++, count++) {
            tap_at[count] = at[PK_POOL_IN] + t * inner.steps[PK_POOL_IN];
            index_at[count] = at[PK_POOL_INDEX] + t * inner.steps[PK_POOL_INDEX];
        }
    while (pk_next_turn(nest->tap_loops - 2, nest->taps, turns, at));
    return count;
}

/* Takes the innermost loop for the kernel if it is wanted, or else gives a loop of one turn. */
static pk_pool_loop take_loop(const pk_loop *loops, int *count, bool wanted) {
    if (!wanted || *count == 0)
        return (pk_pool_loop){1, 1, 1, 0, 0};
    const pk_loop *loop = &loops[--*count];
    return (pk_pool_loop){loop->count, loop->steps[PK_POOL_IN], loop->steps[PK_POOL_OUT],
                          loop->steps[PK_POOL_INDEX], loop->steps[PK_POOL_DIVISOR]};
}

static bool suits_lanes(const pk_pool_pass *pass, const pk_loop *loop) {
    int64_t step = pass->job.kernel == PK_POOL_FILL ? 0 : pass->route.step;
    return pass->job.kernel != PK_POOL_SHUFFLE && loop->steps[PK_POOL_OUT] == 1 &&
           (step == 0 || loop->steps[PK_POOL_IN] == step);
}

void pk_pool_launch(const pk_pool_pass *pass, const pk_pool_nest *nest) {
    int64_t tap_at[PK_POOL_MAX_TAPS];
    int64_t index_at[PK_POOL_MAX_TAPS];
    pk_pool_job job = pass->job;
    if (nest->tap_loops) {
        job.taps = flatten_taps(nest, tap_at, index_at);
        job.run = nest->taps[nest->tap_loops - 1].count;
        job.has_even_taps = nest->tap_loops <= 3;
        job.tap_at = tap_at;
        job.index_at = index_at;
    }
    pk_loop loops[1 + PK_BOX_RANK];
    memcpy(loops, nest->outputs, sizeof loops);
    int count = pk_merge_loops(1 + PK_SPACE + pass->pool->rank, loops);
    job.lanes = take_loop(loops, &count, count > 0 && suits_lanes(pass, &loops[count - 1]));
    pk_pool_loop inner = take_loop(loops, &count, true);
    pk_pool_loop outer = take_loop(loops, &count, true);
    bool swaps = inner.count < PK_POOL_TILE && outer.count > inner.count; /* to fill the tiles */
    job.lines = swaps ? outer : inner;
    job.planes = swaps ? inner : outer;
    int64_t turns[1 + PK_BOX_RANK] = {0};
    int64_t at[PK_LOOP_OPERANDS];
    memcpy(at, nest->first, sizeof at);
    do {
        job.in = job.taps ? pk_view_at(&pass->in, at[PK_POOL_IN]) : NULL;
        job.out = pk_view_at(&pass->out, at[PK_POOL_OUT]);
        job.first_index = pass->numbers.offset + at[PK_POOL_INDEX];
        if (job.indices)
            job.indices = pass->job.indices + (pass->out.offset + at[PK_POOL_OUT]);
        if (job.finish.divisors)
            job.finish.divisors = pass->job.finish.divisors + at[PK_POOL_DIVISOR];
        pass->pool->plan.kernels->pool->run[job.kernel](&job);
    } while (pk_next_turn(count, loops, turns, at));
}

void pk_pool_zones(const pk_pool_pass *pass, const pk_box *block) {
    const pk_patch *patch = pass->pool->patch;
    pk_pool_pass zoned = *pass;
    pk_box box = *block;
    pk_pool_nest nest;
    pk_zone zone;
    pk_first_zone(patch, pass->zoned, block->axes + PK_SPACE, &zone);
    do {
        for (int a = 0; a < pass->zoned; a++)
            box.axes[PK_SPACE + a] = zone.output_ranges[a];
        for (int a = pass->zoned; a < pass->pooled.end; a++)
            zone.tap_ranges[a] = (pk_range){0, patch->axes[a].kernel};
        int64_t taps =
            pk_ranges_size((int)pk_range_size(pass->pooled), zone.tap_ranges + pass->pooled.begin);
        if (pass->counts)
            zoned.job.finish.divisor =
                pk_pool_divisor(pass->job.finish.divisor, pass->zoned, zone.tap_ranges);
        pk_pool_kernel kernel = zone.valid ? pass->route.valid : pass->route.border;
        zoned.job.kernel = taps ? kernel : PK_POOL_FILL;
        if (taps > PK_POOL_MAX_TAPS) {
            pk_pool_in_pieces(&zoned, &box, zone.tap_ranges);
        } else {
            pk_pool_lay(&zoned, &box, taps ? zone.tap_ranges : NULL, &nest);
            pk_pool_launch(&zoned, &nest);
        }
    } while (pk_next_zone(patch, pass->zoned, block->axes + PK_SPACE, &zone));
}

/* The kernel walks the regions of the last axis itself, so only the other axes have zones. */
void pk_pool_by_rows(const pk_pool_pass *whole, const pk_box *block) {
    const pk_pool *pool = whole->pool;
    const pk_axis *axis = pk_pool_row_axis(pool);
    int last = pk_pool_last(pool);
    pk_range reach = pk_axis_reach(axis, block->axes[last]);
    pk_pool_row row = {.regions = pool->patch->regions[pool->rank - 1],
                       .first = block->axes[last].begin,
                       .outputs = pk_range_size(block->axes[last]),
                       .kernel = axis->kernel,
                       .stride = axis->stride,
                       .start = reach.begin,
                       .end = pk_min(reach.end, axis->input),
                       .in = whole->in.strides[last],
                       .out = whole->out.strides[last],
                       .counts = whole->counts,
                       .vectors = pool->choice.vectors,
                       .lanes = pool->choice.lanes};
    pk_pool_pass pass = *whole;
    pass.pooled.end = pass.zoned = pool->rank - 1;
    pass.job.row = &row;
    pk_pool_zones(&pass, block);
}
