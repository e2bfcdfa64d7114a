/* Max and sum pooling of adjacent floats in whole 3x3 windows, the commonest in networks. Outputs
 * that lie above one another share the totals of their input rows in registers. That saves
 * arithmetic, and it loads each cache line of the input from L2 about once. */
#include "kernels/pool/shared_inline.h"

enum { SIDE = 3, MOST_ROWS = 6 };

/* Constants that shape the loops: `height` outputs, `stride` rows apart. */
typedef struct {
    pk_pool_op op;
    int height, stride;
} variant;

typedef struct {
    int64_t column, row, below; /* steps in the input, and to the output below */
    pk_vec divisor;
    pk_part tail;
} steps;

PK_INLINE void pool_column(variant kind, bool partial, const steps *by, const float *in,
                           float *out) {
    pk_vec rows[MOST_ROWS];
    PK_UNROLL
    for (int r = 0; r < (kind.height - 1) * kind.stride + SIDE; r++, in += by->row) {
        in = (const float *)pk_opaque((const char *)in);
        rows[r] = pk_load_if(partial, in, by->tail);
        rows[r] = combine(kind.op, rows[r], pk_load_if(partial, in + by->column, by->tail));
        rows[r] = combine(kind.op, rows[r], pk_load_if(partial, in + 2 * by->column, by->tail));
    }
    PK_UNROLL
    for (int i = 0; i < kind.height; i++) {
        const pk_vec *top = rows + i * kind.stride;
        pk_vec total = combine(kind.op, combine(kind.op, top[0], top[1]), top[2]);
        if (kind.op == PK_REDUCE_SUM)
            total /= by->divisor;
        pk_store_if(partial, out + i * by->below, total, by->tail);
    }
}

/* The last group of outputs in `down` overlaps the group before it, so that none is partial. */
PK_INLINE void pool_squares(variant kind, const pk_pool_job *job, int64_t plane, pk_pool_loop down,
                            pk_pool_loop across) {
    int64_t width = job->lanes.count;
    int64_t whole = width & -PK_LANES;
    steps by = {job->tap_at[1], job->tap_at[SIDE], down.out, pk_splat(job->finish.divisor),
                pk_first_lanes(width - whole)};
    for (int64_t next = 0; next < down.count; next += kind.height) {
        int64_t line = pk_min(next, down.count - kind.height);
        const float *in = (const float *)job->in + plane * job->planes.in + line * down.in;
        float *out = (float *)job->out + plane * job->planes.out + line * down.out;
        for (int64_t i = across.count; i > 0; i--, in += across.in, out += across.out) {
            for (int64_t lane = 0; lane < whole; lane += PK_LANES)
                pool_column(kind, false, &by, in + lane, out + lane);
            if (whole < width)
                pool_column(kind, true, &by, in + whole, out + whole);
        }
    }
}

PK_INLINE void pool_by(pk_pool_op op, const pk_pool_job *job) {
    int64_t row = job->tap_at[SIDE];
    bool lines_go_down = job->lines.in == row || job->lines.in == 2 * row;
    pk_pool_loop down = lines_go_down ? job->lines : job->planes;
    pk_pool_loop across = lines_go_down ? (pk_pool_loop){1} : job->lines;
    for (int64_t plane = 0; plane < (lines_go_down ? job->planes.count : 1); plane++) {
        if (down.in == row && down.count >= 4)
            pool_squares((variant){op, 4, 1}, job, plane, down, across);
        else if (down.in == 2 * row && down.count >= 2)
            pool_squares((variant){op, 2, 2}, job, plane, down, across);
        else
            pool_squares((variant){op, 1, 1}, job, plane, down, across);
    }
}

void PK_NAME(pk_pool_squares)(const pk_pool_job *job) {
    assert(is_sound(job) && is_plain_max_or_sum(job) && job->taps == SIDE * SIDE);
    if (job->op == PK_REDUCE_MAX)
        pool_by(PK_REDUCE_MAX, job);
    else
        pool_by(PK_REDUCE_SUM, job);
}
