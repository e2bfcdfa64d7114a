/* From the zones of the plan's patch to calls of a kernel. */
#include <math.h>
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
    nest->output_loops = 1;
    for (int i = last; i >= 0; i--) {
        int a = pool->order.axes[i];
        pk_range range = outputs->axes[a];
        int64_t cell = range.begin;
        int64_t step = 1;
        nest->first[PK_POOL_OUT] += range.begin * pass->out.strides[a];
        if (a == last && pass->job.row) /* the kernel walks this axis */
            continue;
        if (a - PK_SPACE >= pass->pooled.begin && a - PK_SPACE < pass->pooled.end) {
            const pk_axis *axis = &pool->patch->axes[a - PK_SPACE];
            cell = pk_axis_start(axis, range.begin) + taps[a - PK_SPACE].begin * axis->dilation;
            step = axis->stride;
        }
        nest->first[PK_POOL_IN] += cell * pass->in.strides[a];
        nest->first[PK_POOL_INDEX] += cell * pass->numbers.strides[a];
        if (pk_range_size(range) > 1)
            nest->outputs[nest->output_loops++] = (pk_loop){
                pk_range_size(range),
                {step * pass->in.strides[a], pass->out.strides[a], step * pass->numbers.strides[a],
                 a == last && pass->job.finish.divisors}};
    }
    lay_taps(pass, taps, nest);
}

/* Writes each tap's offsets from the first, in the input and in the indices. Returns their count.
 */
static int64_t flatten_taps(const pk_pool_nest *nest, int64_t *restrict tap_at,
                            int64_t *restrict index_at) {
    const pk_loop *inner = &nest->taps[nest->tap_loops - 2];
    int64_t turns[PK_BOX_RANK] = {0};
    int64_t at[PK_LOOP_OPERANDS] = {0};
    int64_t count = 0;
    do
        for (int64_t t = 0; t < inner->count; t++, count++) {
            tap_at[count] = at[PK_POOL_IN] + t * inner->steps[PK_POOL_IN];
            index_at[count] = at[PK_POOL_INDEX] + t * inner->steps[PK_POOL_INDEX];
        }
    while (pk_next_turn(nest->tap_loops - 2, nest->taps, turns, at));
    return count;
}

static void give_loop(pk_pool_loop *to, const pk_loop *loop) {
    *to = (pk_pool_loop){loop->count, loop->steps[PK_POOL_IN], loop->steps[PK_POOL_OUT],
                         loop->steps[PK_POOL_INDEX], loop->steps[PK_POOL_DIVISOR]};
}

/* Gives the job up to three of the innermost loops, and returns how many are left. */
static int give_loops(pk_pool_pass *pass, int count, const pk_loop *loops) {
    static const pk_loop single = {1, {1, 1}};
    const pk_loop *inner = count ? &loops[count - 1] : &single;
    bool suits = count && pass->job.kernel != PK_POOL_SHUFFLE && inner->steps[PK_POOL_OUT] == 1 &&
                 (pass->route.step == 0 || inner->steps[PK_POOL_IN] == pass->route.step);
    give_loop(&pass->job.lanes, suits ? &loops[--count] : &single);
    inner = count ? &loops[--count] : &single;
    const pk_loop *outer = count ? &loops[--count] : &single;
    bool swaps = inner->count < PK_POOL_TILE && outer->count > inner->count; /* to fill the tiles */
    give_loop(&pass->job.lines, swaps ? outer : inner);
    give_loop(&pass->job.planes, swaps ? inner : outer);
    return count;
}

/* The job and the nest are updated in place, since copying a struct just after writing its fields
 * stalls the CPU, and small zones would feel that. */
void pk_pool_launch(pk_pool_pass *pass, pk_pool_nest *nest) {
    int64_t tap_at[PK_POOL_MAX_TAPS];
    int64_t index_at[PK_POOL_MAX_TAPS];
    pk_pool_job *job = &pass->job;
    job->taps = flatten_taps(nest, tap_at, index_at);
    job->run = nest->taps[nest->tap_loops - 1].count;
    job->has_even_taps = nest->tap_loops <= 3;
    job->tap_at = tap_at;
    job->index_at = index_at;
    int count = give_loops(pass, pk_merge_loops(nest->output_loops, nest->outputs), nest->outputs);
    int64_t turns[1 + PK_BOX_RANK] = {0};
    int64_t *at = nest->first;
    int64_t *indices = job->indices;
    const float *divisors = job->finish.divisors;
    do {
        job->in = pk_view_at(&pass->in, at[PK_POOL_IN]);
        job->out = pk_view_at(&pass->out, at[PK_POOL_OUT]);
        job->first_index = pass->numbers.offset + at[PK_POOL_INDEX];
        job->indices = indices ? indices + (pass->out.offset + at[PK_POOL_OUT]) : NULL;
        job->finish.divisors = divisors ? divisors + at[PK_POOL_DIVISOR] : NULL;
        pass->pool->plan.kernels->pool->run[job->kernel](job);
    } while (pk_next_turn(count, nest->outputs, turns, at));
    job->indices = indices;
    job->finish.divisors = divisors;
    job->tap_at = job->index_at = NULL;
}

void pk_pool_set_empty(const pk_pool_pass *pass, const pk_box *box) {
    bool takes_max = pk_pool_takes_max(pass->job.op);
    float number = takes_max ? -INFINITY : 0;
    uint8_t lowest = pass->out.type == PK_INT8 ? 0x80 : 0;
    uint8_t byte = takes_max ? lowest : (uint8_t)pass->job.finish.zero_point;
    pk_pool_set(pass, box, pass->out.type == PK_FLOAT32 ? (void *)&number : &byte, -1);
}

void pk_pool_zones(pk_pool_pass *pass, const pk_box *block) {
    const pk_patch *patch = pass->pool->patch;
    float divisor = pass->job.finish.divisor;
    pk_box box = *block;
    pk_pool_nest nest;
    for (pk_zone zone = {0}; pk_next_zone(patch, pass->zoned, block->axes + PK_SPACE, &zone);) {
        for (int a = 0; a < pass->zoned; a++)
            box.axes[PK_SPACE + a] = zone.output_ranges[a];
        for (int a = pass->zoned; a < pass->pooled.end; a++)
            zone.tap_ranges[a] = (pk_range){0, patch->axes[a].kernel};
        int64_t taps =
            pk_ranges_size((int)pk_range_size(pass->pooled), zone.tap_ranges + pass->pooled.begin);
        if (pass->counts)
            pass->job.finish.divisor = pk_pool_divisor(divisor, pass->zoned, zone.tap_ranges);
        pass->job.kernel = zone.valid ? pass->route.valid : pass->route.border;
        if (taps == 0) {
            pk_pool_set_empty(pass, &box);
        } else if (taps > PK_POOL_MAX_TAPS) {
            pk_pool_in_pieces(pass, &box, zone.tap_ranges);
        } else {
            pk_pool_lay(pass, &box, zone.tap_ranges, &nest);
            pk_pool_launch(pass, &nest);
        }
    }
    pass->job.finish.divisor = divisor;
}

/* The kernel walks the regions of the last axis itself, so only the other axes have zones. */
void pk_pool_by_rows(pk_pool_pass *whole, const pk_box *block) {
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
