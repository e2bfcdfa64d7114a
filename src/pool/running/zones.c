/* From a zone to calls of the kernel. */
#include "src/pool/zone.h"

static bool continues(const pk_pool_loop *inner, const pk_pool_loop *outer) {
    return outer->in == inner->in * inner->count && outer->out == inner->out * inner->count &&
           outer->index == inner->index * inner->count &&
           outer->divisor == inner->divisor * inner->count;
}

/* Loops are built in place, because copying a struct fresh from its stores stalls the CPU. */
void pk_pool_wrap(pk_pool_nest *loops) {
    pk_pool_loop *outer = &loops->loops[loops->depth];
    if (continues(outer - 1, outer))
        outer[-1].count *= outer->count;
    else
        loops->depth++;
}

/* The lanes come first; they are a loop of one where the lane axis has no step that suits them. */
void pk_pool_lay_outputs(const pk_pool_pass *pass, const pk_box *outputs, const pk_range *taps,
                         bool reads, pk_pool_loops *result) {
    static const pk_pool_loop single = {1, 1, 1, 0, 0};
    int last = PK_SPACE + pass->pool->rank - 1;
    pk_pool_method method = reads ? pass->job.method : PK_POOL_TAPS;
    pk_pool_nest *loops = &result->outputs;
    loops->depth = 1;
    loops->loops[0] = single;
    result->first = (pk_pool_loop){0, pass->in.offset, pass->out.offset, pass->numbers.offset, 0};
    for (int i = 0; i <= last; i++) {
        int a = pass->pool->order[i];
        pk_range range = outputs->axes[a];
        int64_t cell = reads ? range.begin : 0;
        int64_t step = reads;
        if (reads && a >= PK_SPACE) {
            const pk_axis *axis = &pass->axes[a - PK_SPACE];
            cell = pk_axis_start(axis, range.begin) + taps[a - PK_SPACE].begin * axis->dilation;
            step = axis->stride;
        }
        result->first.in += cell * pass->in.strides[a];
        result->first.index += cell * pass->numbers.strides[a];
        result->first.out += range.begin * pass->out.strides[a];
        if (pk_range_size(range) == 1)
            continue;
        bool is_lanes = loops->depth == 1 && loops->loops[0].count == 1 &&
                        pass->out.strides[a] == 1 &&
                        (method == PK_POOL_TAPS ||
                         (method != PK_POOL_SHUFFLE && pass->in.strides[a] * step == 1));
        loops->loops[is_lanes ? 0 : loops->depth] =
            (pk_pool_loop){pk_range_size(range), step * pass->in.strides[a], pass->out.strides[a],
                           step * pass->numbers.strides[a], a == last && pass->job.finish.divisors};
        if (method == PK_POOL_SHUFFLE && loops->depth == 1)
            loops->depth++;
        else if (!is_lanes)
            pk_pool_wrap(loops);
    }
    while (loops->depth < 3)
        loops->loops[loops->depth++] = single;
    if (pass->job.finish.divisors)
        result->first.divisor = outputs->axes[last].begin - pass->first_divided;
}

/* Moves to the next point of the loops from `level` outward. False after the last. */
static bool step_on(const pk_pool_nest *loops, int level, int64_t *point, pk_pool_loop *at) {
    for (; level < loops->depth; level++) {
        bool more = ++point[level] < loops->loops[level].count;
        pk_pool_advance(at, &loops->loops[level], more ? 1 : 1 - loops->loops[level].count);
        if (more)
            return true;
        point[level] = 0;
    }
    return false;
}

/* Runs the job, whose taps are set, with the kernel taking the three innermost loops. */
static void launch(const pk_pool_pass *pass, pk_pool_job *job, const pk_pool_loops *zone) {
    const pk_pool_loop *loops = zone->outputs.loops;
    bool swap = loops[1].count < 4 && loops[2].count > loops[1].count; /* tiles want lines */
    job->lanes = loops[0];
    job->lines = loops[1 + swap];
    job->planes = loops[2 - swap];
    int64_t point[PK_BOX_RANK + 3] = {0};
    pk_pool_loop at = zone->first;
    do {
        if (job->taps > 0)
            job->in = pass->in.data + at.in * pk_pool_element_size(job->in_type);
        job->out = pass->out.data + at.out * pk_pool_element_size(job->out_type);
        job->first_index = at.index;
        if (pass->job.indices)
            job->indices = pass->job.indices + at.out;
        if (pass->job.finish.divisors)
            job->finish.divisors = pass->job.finish.divisors + at.divisor;
        pass->pool->plan.kernels->pool->run(job);
    } while (step_on(&zone->outputs, 3, point, &at));
}

/* The loops over a non-empty box of taps. The first is the run, and may have a count of 1. */
static void lay_taps(const pk_pool_pass *pass, const pk_range *taps, pk_pool_nest *result) {
    int64_t joins_run = pass->folds_runs ? 1 : INT64_MAX; /* the step of taps that it absorbs */
    result->depth = 1;
    result->loops[0] = (pk_pool_loop){.count = 1, .in = joins_run};
    for (int a = pass->pool->rank - 1; a >= 0; a--) {
        int64_t step = pass->axes[a].dilation;
        if (pk_range_size(taps[a]) == 1)
            continue;
        result->loops[result->depth] =
            (pk_pool_loop){.count = pk_range_size(taps[a]),
                           .in = step * pass->in.strides[PK_SPACE + a],
                           .index = step * pass->numbers.strides[PK_SPACE + a]};
        pk_pool_wrap(result);
    }
}

void pk_pool_taps(const pk_pool_pass *pass, const pk_pool_nest *taps, const pk_pool_loops *zone) {
    int64_t tap_at[PK_POOL_MAX_TAPS];
    int64_t index_at[PK_POOL_MAX_TAPS];
    int64_t count = 0;
    pk_pool_loop inner = taps->depth > 1 ? taps->loops[1] : (pk_pool_loop){1};
    pk_pool_loop at = {0};
    int64_t point[PK_BOX_RANK] = {0};
    do
        for (int64_t t = 0; t < inner.count; t++, count++) {
            tap_at[count] = at.in + t * inner.in;
            index_at[count] = at.index + t * inner.index;
        }
    while (step_on(taps, 2, point, &at));
    pk_pool_job job = pass->job;
    job.run = taps->loops[0].count;
    job.taps = count;
    job.has_even_taps = taps->depth <= 2;
    job.tap_at = tap_at;
    job.index_at = index_at;
    launch(pass, &job, zone);
}

void pk_pool_zone(const pk_pool_pass *pass, const pk_box *outputs, const pk_range *taps) {
    pk_pool_loops zone;
    if (pk_ranges_size(pass->pool->rank, taps) == 0) {
        pk_pool_job job = pass->job;
        pk_pool_lay_outputs(pass, outputs, taps, false, &zone);
        launch(pass, &job, &zone);
        return;
    }
    pk_pool_nest loops;

    lay_taps(pass, taps, &loops);
    if (pass->pool->has_pieces && pk_ranges_size(pass->pool->rank, taps) > PK_POOL_MAX_TAPS) {
        pk_pool_in_pieces(pass, outputs, taps, &loops);
        return;
    }
    pk_pool_lay_outputs(pass, outputs, taps, true, &zone);
    pk_pool_taps(pass, &loops, &zone);
}
