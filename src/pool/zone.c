/* From a zone to calls of the kernel. */
#include <math.h>
#include <string.h>

#include "src/base/memory.h"
#include "src/pool/pool.h"
#include "src/shape/copy.h"

/* Nested loops, innermost first. */
typedef struct {
    int depth;
    pk_pool_loop loops[PK_BOX_RANK + 3];
} nest;

static bool continues(const pk_pool_loop *inner, const pk_pool_loop *outer) {
    return outer->in == inner->in * inner->count && outer->out == inner->out * inner->count &&
           outer->index == inner->index * inner->count &&
           outer->divisor == inner->divisor * inner->count;
}

static void wrap(nest *loops, pk_pool_loop outer) {
    if (loops->depth > 0 && continues(&loops->loops[loops->depth - 1], &outer))
        loops->loops[loops->depth - 1].count *= outer.count;
    else
        loops->loops[loops->depth++] = outer;
}

/* Sorts loops by their step in the output and merges them: the lanes, then at least two more. */
static void order_loops(pk_pool_method method, pk_pool_loop *loops, int count, nest *result) {
    static const pk_pool_loop single = {1, 1, 1, 0, 0};
    for (int i = 1; i < count; i++)
        for (int j = i; j > 0 && pk_abs(loops[j].out) < pk_abs(loops[j - 1].out); j--) {
            pk_pool_loop moved = loops[j];
            loops[j] = loops[j - 1];
            loops[j - 1] = moved;
        }
    result->depth = 0;
    if (method == PK_POOL_SHUFFLE)
        wrap(result, (pk_pool_loop){1}); /* which nothing continues */
    else if (count == 0 || loops[0].out != 1 || (method != PK_POOL_TAPS && loops[0].in != 1))
        wrap(result, single);
    for (int i = 0; i < count; i++)
        wrap(result, loops[i]);
    while (result->depth < 3)
        result->loops[result->depth++] = single;
}

/* A zone's loops over outputs, and the offsets of its first output and that output's first tap. */
typedef struct {
    nest outputs;
    pk_pool_loop first;
} block;

static void lay_outputs(const pk_pool_pass *pass, const pk_box *outputs, const pk_range *taps,
                        bool reads, block *result) {
    int last = PK_SPACE + pass->pool->rank - 1;
    pk_pool_loop loops[PK_BOX_RANK];
    int count = 0;
    result->first = (pk_pool_loop){0, pass->in.offset, pass->out.offset, pass->numbers.offset, 0};
    for (int a = last; a >= 0; a--) {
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
        if (pk_range_size(range) > 1)
            loops[count++] = (pk_pool_loop){pk_range_size(range), step * pass->in.strides[a],
                                            pass->out.strides[a], step * pass->numbers.strides[a],
                                            a == last && pass->job.finish.divisors};
    }
    if (pass->job.finish.divisors)
        result->first.divisor = outputs->axes[last].begin - pass->first_divided;
    order_loops(reads ? pass->job.method : PK_POOL_TAPS, loops, count, &result->outputs);
}

static void advance(pk_pool_loop *at, const pk_pool_loop *loop, int64_t steps) {
    at->in += loop->in * steps;
    at->out += loop->out * steps;
    at->index += loop->index * steps;
    at->divisor += loop->divisor * steps;
}

/* Runs the job, whose taps are set, with the kernel taking the three innermost loops. */
static void launch(const pk_pool_pass *pass, pk_pool_job *job, const block *zone) {
    const pk_pool_loop *loops = zone->outputs.loops;
    bool swap = loops[1].count < 4 && loops[2].count > loops[1].count; /* tiles want lines */
    job->lanes = loops[0];
    job->lines = loops[1 + swap];
    job->planes = loops[2 - swap];
    int64_t point[PK_BOX_RANK + 3] = {0};
    pk_pool_loop at = zone->first;
    for (int level = 0; level < zone->outputs.depth;) {
        if (job->taps > 0)
            job->in = pass->in.data + at.in * pk_pool_element_size(job->in_type);
        job->out = pass->out.data + at.out * pk_pool_element_size(job->out_type);
        job->first_index = at.index;
        if (pass->job.indices)
            job->indices = pass->job.indices + at.out;
        if (pass->job.finish.divisors)
            job->finish.divisors = pass->job.finish.divisors + at.divisor;
        pass->pool->plan.kernels->pool->run(job);
        for (level = 3; level < zone->outputs.depth; level++) {
            bool more = ++point[level] < loops[level].count;
            advance(&at, &loops[level], more ? 1 : 1 - loops[level].count);
            if (more)
                break;
            point[level] = 0;
        }
    }
}

/* The loops over a non-empty box of taps. The first is the run, and may have a count of 1. */
static void lay_taps(const pk_pool_pass *pass, const pk_range *taps, nest *result) {
    int64_t joins_run = pass->folds_runs ? 1 : INT64_MAX; /* the step of taps that it absorbs */
    result->depth = 1;
    result->loops[0] = (pk_pool_loop){.count = 1, .in = joins_run};
    for (int a = pass->pool->rank - 1; a >= 0; a--) {
        int64_t step = pass->axes[a].dilation;
        if (pk_range_size(taps[a]) > 1)
            wrap(result, (pk_pool_loop){.count = pk_range_size(taps[a]),
                                        .in = step * pass->in.strides[PK_SPACE + a],
                                        .index = step * pass->numbers.strides[PK_SPACE + a]});
    }
}

/* Pools a block over taps that one call of the kernel can take. */
static void pool_taps(const pk_pool_pass *pass, const nest *taps, const block *zone) {
    int64_t tap_at[PK_POOL_MAX_TAPS];
    int64_t index_at[PK_POOL_MAX_TAPS];
    int64_t count = 1;
    tap_at[0] = index_at[0] = 0;
    for (int level = 1; level < taps->depth; level++) {
        const pk_pool_loop *loop = &taps->loops[level];
        for (int64_t t = 0; t < count * (loop->count - 1); t++)
            tap_at[count + t] = tap_at[t] + loop->in;
        for (int64_t t = 0; pass->job.indices && t < count * (loop->count - 1); t++)
            index_at[count + t] = index_at[t] + loop->index;
        count *= loop->count;
    }
    pk_pool_job job = pass->job;
    job.run = taps->loops[0].count;
    job.taps = count;
    job.tap_at = tap_at;
    job.index_at = index_at;
    launch(pass, &job, zone);
}

/* The sizes of the pieces that a window is cut into. Each piece is consecutive taps, so that the
 * first maximum stays first. False when one piece holds it all. */
static bool cut_taps(const pk_pool *pool, const nest *taps, int64_t *sizes) {
    int64_t budget = PK_POOL_MAX_TAPS;
    bool cut = false;
    for (int level = 0; level < taps->depth; level++) {
        int64_t unit = level == 0 ? pool->plan.kernels->lanes : 1;
        int64_t size = cut ? 1 : pk_min(taps->loops[level].count, budget * unit);
        cut |= size < taps->loops[level].count;
        budget /= pk_ceil_div(size, unit);
        sizes[taps->depth - 1 - level] = size;
    }
    return cut;
}

/* Dense arrays with an element per output: one piece's results, and those of all so far. */
typedef struct {
    int64_t count;
    float *piece;
    double *total;
    int64_t *piece_indices, *indices;
} tally;

size_t pk_pool_piece_bytes(int64_t outputs) {
    return (size_t)outputs * (sizeof(float) + sizeof(double) + 2 * sizeof(int64_t)) +
           (size_t)4 * PK_CACHE_LINE;
}

static tally start_tally(char *scratch, int64_t count) {
    tally sums = {.count = count};
    sums.piece = pk_carve(&scratch, (size_t)count * sizeof(float));
    sums.total = pk_carve(&scratch, (size_t)count * sizeof(double));
    sums.piece_indices = pk_carve(&scratch, (size_t)count * sizeof(int64_t));
    sums.indices = pk_carve(&scratch, (size_t)count * sizeof(int64_t));
    return sums;
}

static void add_piece(const tally *sums, pk_pool_op op, bool first) {
    if (!first && (op == PK_REDUCE_SUM || op == PK_REDUCE_POWERS)) {
        for (int64_t i = 0; i < sums->count; i++)
            sums->total[i] += sums->piece[i];
        return;
    }
    for (int64_t i = 0; i < sums->count; i++) {
        if (!first && (sums->piece[i] <= sums->total[i] || isnan(sums->total[i])))
            continue;
        sums->total[i] = sums->piece[i];
        if (op == PK_REDUCE_ARGMAX)
            sums->indices[i] = sums->piece_indices[i];
    }
}

static void tally_pieces(const pk_pool_pass *pass, const nest *taps, const int64_t *sizes,
                         block zone, const tally *sums) {
    pk_box all = {0};
    for (int level = 0; level < taps->depth; level++)
        all.axes[taps->depth - 1 - level].end = taps->loops[level].count;
    pk_pool_loop origin = zone.first;
    pk_box piece = pk_first_block(taps->depth, &all, sizes);
    bool first = true;
    do {
        nest part = *taps;
        zone.first = origin;
        for (int level = 0; level < taps->depth; level++) {
            pk_range range = piece.axes[taps->depth - 1 - level];
            part.loops[level].count = pk_range_size(range);
            advance(&zone.first, &taps->loops[level], range.begin);
        }
        pool_taps(pass, &part, &zone);
        add_piece(sums, pass->job.op, first);
        first = false;
    } while (pk_next_block(taps->depth, &all, sizes, &piece));
}

/* A large window's pieces are totalled in double, and the kernel then finishes the totals. */
static void pool_in_pieces(const pk_pool_pass *pass, const pk_box *outputs, const pk_range *live,
                           const nest *taps, const int64_t *piece_sizes) {
    const pk_pool *pool = pass->pool;
    tally sums = start_tally(pass->scratch, pk_ranges_size(PK_SPACE + pool->rank, outputs->axes));
    int64_t sizes[PK_BOX_RANK] = {0};
    pk_pool_pass partial = *pass;
    partial.out = pk_pool_dense_view(pool, outputs, sums.piece, sizes);
    partial.job.indices = pass->job.indices ? sums.piece_indices : NULL;
    pk_pool_keep_totals(&partial.job);
    block zone;
    lay_outputs(&partial, outputs, live, true, &zone);
    tally_pieces(&partial, taps, piece_sizes, zone, &sums);

    for (int64_t i = 0; i < sums.count; i++)
        sums.piece[i] = (float)sums.total[i];
    pk_axis axes[PK_MAX_SPATIAL] = {PK_POOL_UNIT_AXIS, PK_POOL_UNIT_AXIS, PK_POOL_UNIT_AXIS,
                                    PK_POOL_UNIT_AXIS};
    pk_pool_pass finish = {pool, axes, pass->job, .in = partial.out, .out = pass->out};
    finish.job.indices = NULL;
    pk_pool_take_totals(&finish.job);
    lay_outputs(&finish, outputs, (pk_range[PK_MAX_SPATIAL]){{0}}, true, &zone);
    pool_taps(&finish, &(nest){1, {{.count = 1}}}, &zone);
    if (pass->job.indices)
        pk_copy_strided(pool->plan.kernels, sizeof(int64_t), PK_SPACE + pool->rank, sizes,
                        pass->job.indices + zone.first.out, pass->out.strides, sums.indices,
                        partial.out.strides);
}

void pk_pool_zone(const pk_pool_pass *pass, const pk_box *outputs, const pk_range *taps) {
    block zone;
    if (pk_ranges_size(pass->pool->rank, taps) == 0) {
        pk_pool_job job = pass->job;
        lay_outputs(pass, outputs, taps, false, &zone);
        launch(pass, &job, &zone);
        return;
    }
    nest loops;
    int64_t sizes[PK_BOX_RANK] = {0};
    lay_taps(pass, taps, &loops);
    if (pass->pool->has_pieces && cut_taps(pass->pool, &loops, sizes)) {
        pool_in_pieces(pass, outputs, taps, &loops, sizes);
        return;
    }
    lay_outputs(pass, outputs, taps, true, &zone);
    pool_taps(pass, &loops, &zone);
}
