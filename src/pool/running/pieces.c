/* Large windows. Their pieces are totalled in double, and the kernel then finishes the totals. */
#include <math.h>

#include "src/base/memory.h"
#include "src/pool/zone.h"
#include "src/shape/copy.h"

/* The sizes of the pieces that a window is cut into. Each piece is consecutive taps, so that the
 * first maximum stays first. */
static void cut_taps(const pk_pool *pool, const pk_pool_nest *taps, int64_t *sizes) {
    int64_t budget = PK_POOL_MAX_TAPS;
    bool cut = false;
    for (int level = 0; level < taps->depth; level++) {
        int64_t unit = level == 0 ? pool->plan.kernels->lanes : 1;
        int64_t size = cut ? 1 : pk_min(taps->loops[level].count, budget * unit);
        cut |= size < taps->loops[level].count;
        budget /= pk_ceil_div(size, unit);
        sizes[taps->depth - 1 - level] = size;
    }
}

/* Dense arrays with an element per output: one piece's results, and those of all so far. */
typedef struct {
    int64_t count;
    bool is_empty;
    float *piece; /* one array for each phase */
    double *total;
    int64_t *piece_indices, *indices;
} tally;

size_t pk_pool_piece_bytes(const pk_pool *pool) {
    return (size_t)pk_pool_block_outputs(pool) *
               ((size_t)pool->phases * sizeof(float) + sizeof(double) + 2 * sizeof(int64_t)) +
           (size_t)4 * PK_CACHE_LINE;
}

static tally start_tally(char *scratch, int64_t count, int64_t phases) {
    tally sums = {count, true};
    sums.piece = pk_carve(&scratch, (size_t)(count * phases) * sizeof(float));
    sums.total = pk_carve(&scratch, (size_t)count * sizeof(double));
    sums.piece_indices = pk_carve(&scratch, (size_t)count * sizeof(int64_t));
    sums.indices = pk_carve(&scratch, (size_t)count * sizeof(int64_t));
    return sums;
}

static void add_piece(tally *sums, pk_pool_op op, const float *piece) {
    bool adds = !sums->is_empty && (op == PK_REDUCE_SUM || op == PK_REDUCE_POWERS);
    for (int64_t i = 0; adds && i < sums->count; i++)
        sums->total[i] += piece[i];
    for (int64_t i = 0; !adds && i < sums->count; i++) {
        if (!sums->is_empty && (piece[i] <= sums->total[i] || isnan(sums->total[i])))
            continue;
        sums->total[i] = piece[i];
        if (op == PK_REDUCE_ARGMAX)
            sums->indices[i] = sums->piece_indices[i];
    }
    sums->is_empty = false;
}

static void tally_pieces(const pk_pool_pass *pass, const pk_pool_nest *taps, pk_pool_loops zone,
                         int64_t phases, tally *sums) {
    int64_t sizes[PK_BOX_RANK] = {0};
    pk_box all = {0};
    cut_taps(pass->pool, taps, sizes);
    for (int level = 0; level < taps->depth; level++)
        all.axes[taps->depth - 1 - level].end = taps->loops[level].count;
    pk_pool_loop origin = zone.first;
    pk_box piece = pk_first_block(taps->depth, &all, sizes);
    do {
        pk_pool_nest part = *taps;
        zone.first = origin;
        for (int level = 0; level < taps->depth; level++) {
            pk_range range = piece.axes[taps->depth - 1 - level];
            part.loops[level].count = pk_range_size(range);
            pk_pool_advance(&zone.first, &taps->loops[level], range.begin);
        }
        pk_pool_taps(pass, &part, &zone);
        for (int64_t phase = 0; phase < phases; phase++)
            add_piece(sums, pass->job.op, sums->piece + phase * sums->count);
    } while (pk_next_block(taps->depth, &all, sizes, &piece));
}

/* Few channels would leave vectors idle, so neighbouring taps are pooled apart, as more outputs. */
static void tally_phases(const pk_pool_pass *pass, pk_pool_nest taps, pk_pool_loops zone,
                         tally *sums) {
    int64_t phases = pass->pool->phases;
    pk_pool_loop *inner = &taps.loops[1];
    if (phases > 1 && inner->count >= 2 * phases) {
        pk_pool_nest strided = taps;
        pk_pool_loops wider = zone;
        pk_pool_nest *outputs = &wider.outputs;
        strided.loops[1] = (pk_pool_loop){inner->count / phases, inner->in * phases};
        while (outputs->depth > 1 && outputs->loops[outputs->depth - 1].count == 1)
            outputs->depth--;
        outputs->loops[outputs->depth] = (pk_pool_loop){phases, inner->in, sums->count};
        for (pk_pool_wrap(outputs); outputs->depth < 3;)
            outputs->loops[outputs->depth++] = (pk_pool_loop){1};
        tally_pieces(pass, &strided, wider, phases, sums);
        pk_pool_advance(&zone.first, inner, inner->count / phases * phases);
        inner->count %= phases;
        if (inner->count == 0)
            return;
    }
    tally_pieces(pass, &taps, zone, 1, sums);
}

void pk_pool_in_pieces(const pk_pool_pass *pass, const pk_box *outputs, const pk_range *live,
                       const pk_pool_nest *taps) {
    const pk_pool *pool = pass->pool;
    tally sums = start_tally(pass->scratch, pk_ranges_size(PK_SPACE + pool->rank, outputs->axes),
                             pool->phases);
    int64_t sizes[PK_BOX_RANK] = {0};
    pk_pool_pass partial = *pass;
    partial.out = pk_pool_dense_view(pool, outputs, sums.piece, sizes);
    partial.job.indices = pass->job.indices ? sums.piece_indices : NULL;
    pk_pool_keep_totals(&partial.job);
    pk_pool_loops zone;
    pk_pool_lay_outputs(&partial, outputs, live, true, &zone);
    tally_phases(&partial, *taps, zone, &sums);

    for (int64_t i = 0; i < sums.count; i++)
        sums.piece[i] = (float)sums.total[i];
    pk_axis axes[PK_MAX_SPATIAL] = {PK_UNIT_AXIS, PK_UNIT_AXIS, PK_UNIT_AXIS, PK_UNIT_AXIS};
    pk_pool_pass finish = {pool, axes, pass->job, .in = partial.out, .out = pass->out};
    finish.job.indices = NULL;
    pk_pool_take_totals(&finish.job);
    pk_pool_lay_outputs(&finish, outputs, (pk_range[PK_MAX_SPATIAL]){{0}}, true, &zone);
    pk_pool_taps(&finish, &(pk_pool_nest){1, {{.count = 1}}}, &zone);
    if (pass->job.indices)
        pk_copy_strided(pool->plan.kernels, sizeof(int64_t), PK_SPACE + pool->rank, sizes,
                        pass->job.indices + zone.first.out, pass->out.strides, sums.indices,
                        partial.out.strides);
}
