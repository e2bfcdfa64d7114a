/* A window with too many taps for one call of a kernel is cut into pieces. Their totals are
 * combined in double precision, and a last call finishes the result. */
#include <math.h>

#include "src/pool/running/pass.h"

/* The results of the pieces so far, which lie in the scratch with an element for each output. */
typedef struct {
    pk_pool_pass *pass;
    int64_t count;
    bool is_empty;
} tally;

static void add_piece(tally *sums, const float *piece) {
    const pk_pool_scratch *scratch = sums->pass->scratch;
    double *totals = scratch->totals;
    pk_pool_op op = sums->pass->job.op;
    bool adds = !sums->is_empty && !pk_pool_takes_max(op);
    for (int64_t i = 0; adds && i < sums->count; i++)
        totals[i] += piece[i];
    for (int64_t i = 0; !adds && i < sums->count; i++) {
        if (!sums->is_empty && (piece[i] <= totals[i] || isnan(totals[i])))
            continue;
        totals[i] = piece[i];
        if (op == PK_REDUCE_ARGMAX)
            scratch->indices[i] = scratch->piece_indices[i];
    }
    sums->is_empty = false;
}

/* Each piece is consecutive taps, so that the first maximum stays first. A vector of the run counts
 * as one tap. */
static void add_pieces(tally *sums, const pk_pool_nest *nest) {
    int depth = nest->tap_loops;
    int64_t sizes[PK_BOX_RANK] = {0};
    int64_t budget = PK_POOL_MAX_TAPS;
    pk_box all = {0};
    for (int i = depth - 1; i >= 0; i--) {
        int64_t unit = i == depth - 1 ? sums->pass->pool->plan.machine.lanes : 1;
        all.axes[i].end = nest->taps[i].count;
        sizes[i] = pk_min(nest->taps[i].count, budget * unit);
        budget /= pk_ceil_div(sizes[i], unit);
    }
    for (pk_blocks piece = pk_blocks_of(depth, &all, sizes); pk_next_block(&piece);) {
        pk_pool_nest part = *nest;
        for (int i = 0; i < depth; i++) {
            part.taps[i].count = pk_range_size(piece.box.axes[i]);
            part.first[PK_POOL_IN] += piece.box.axes[i].begin * part.taps[i].steps[PK_POOL_IN];
            part.first[PK_POOL_INDEX] +=
                piece.box.axes[i].begin * part.taps[i].steps[PK_POOL_INDEX];
        }
        pk_pool_launch(sums->pass, &part);
        for (int64_t way = 0; way < nest->outputs[0].count; way++)
            add_piece(sums, sums->pass->scratch->piece + way * sums->count);
    }
}

/* Deals the taps of the innermost loop out to the plan's ways, as if those were more outputs. The
 * nest keeps the taps that are left over. */
static void deal_taps(tally *sums, pk_pool_nest *nest) {
    int64_t ways = sums->pass->pool->ways;
    pk_loop *inner = &nest->taps[nest->tap_loops - 2];
    int64_t step = inner->steps[PK_POOL_IN];
    if (ways == 1 || inner->count < 2 * ways)
        return;
    pk_pool_nest dealt = *nest;
    dealt.taps[nest->tap_loops - 2] = (pk_loop){inner->count / ways, {step * ways}};
    dealt.outputs[0] = (pk_loop){ways, {step, sums->count}};
    add_pieces(sums, &dealt);
    nest->first[PK_POOL_IN] += pk_round_down(inner->count, ways) * step;
    inner->count %= ways;
}

void pk_pool_in_pieces(const pk_pool_pass *pass, const pk_box *outputs, const pk_range *taps) {
    const pk_pool *pool = pass->pool;
    pk_pool_scratch *scratch = pass->scratch;
    int rank = pool->order.rank;
    int64_t sizes[PK_BOX_RANK] = {0};
    for (int a = 0; a < rank; a++)
        sizes[a] = pk_range_size(outputs->axes[a]);
    pk_pool_pass part = *pass;
    part.job = pk_pool_keeping_totals(pass->job);
    part.job.indices = pass->job.indices ? scratch->piece_indices : NULL;
    part.out.type = PK_FLOAT32;
    pk_lay_out(&part.out, &pool->order, sizes);
    pk_place(&part.out, rank, outputs->axes, scratch->piece);
    tally sums = {&part, pk_ranges_size(rank, outputs->axes), true};
    pk_pool_nest nest;
    pk_pool_lay(&part, outputs, taps, &nest);
    deal_taps(&sums, &nest);
    if (nest.taps[nest.tap_loops - 2].count > 0)
        add_pieces(&sums, &nest);

    for (int64_t i = 0; i < sums.count; i++)
        scratch->piece[i] = (float)scratch->totals[i];
    pk_pool_pass finish = {pool, .route.step = 1, .job = pk_pool_taking_totals(pass->job),
                           .in = part.out, .out = pass->out};
    finish.job.kernel = PK_POOL_ADJACENT;
    pk_pool_lay(&finish, outputs, taps, &nest);
    pk_pool_launch(&finish, &nest);
    part.job.indices = scratch->indices;
    pk_pool_stage_indices(pass, &part, outputs);
}
