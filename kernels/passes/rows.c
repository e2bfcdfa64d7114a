#include "kernels/vec/vec.h"

#include "common/integer.h"
#include "kernels/passes/rows.h"
#include "kernels/shared/chain.h"
#include "kernels/vec/reduce.h"

enum { WIDE = 8, NARROW = 2, BYTES = sizeof(pk_vec), TOGETHER = PK_ROWS_TOGETHER };
enum { ACROSS = PK_REGISTERS >= 32 ? 4 : 2, TILE = PK_ROWS_TILE, SHARED_TAPS = 3 };

PK_INLINE bool takes_bytes(pk_rows_op op) {
    return op >= PK_ROWS_MAX_UINT8;
}

/* Signed bytes are compared as unsigned ones, with their top bit flipped. */
PK_INLINE pk_vec flipped(pk_rows_op op, pk_vec x) {
    return (pk_vec)((pk_words)x ^ (op == PK_ROWS_MAX_INT8 ? 0x80808080U : 0));
}

/* Loads a vector, or fewer bytes. */
PK_INLINE pk_vec load(pk_rows_op op, const char *from, int64_t bytes) {
    if (takes_bytes(op))
        return flipped(op, (pk_vec)pk_load_packed(from, bytes));
    return pk_load_if(bytes < BYTES, (const float *)from, pk_first_lanes(bytes / 4));
}

PK_INLINE void store(pk_rows_op op, char *to, pk_vec x, int64_t bytes) {
    if (takes_bytes(op))
        pk_store_packed(to, (pk_bits)flipped(op, x), bytes);
    else
        pk_store_if(bytes < BYTES, (float *)to, x, pk_first_lanes(bytes / 4));
}

PK_INLINE pk_vec combine(pk_rows_op op, pk_vec total, pk_vec x) {
    if (takes_bytes(op))
        return (pk_vec)pk_max_bytes((pk_bits)total, (pk_bits)x);
    if (op == PK_ROWS_MAX)
        return pk_max_keeping_nan(total, x);
    return total + x;
}

/* Spreads a job's prefetches over its whole tiles, which have that many bytes. */
PK_INLINE pk_bursts bursts_of(const pk_rows_job *job, int64_t tile) {
    if (job->bursts[0].count == 0 || job->bytes < tile)
        return (pk_bursts){0};
    return pk_bursts_over(job->bursts, job->bytes / tile * job->lines);
}

PK_INLINE void burst(pk_bursts *bursts) {
    if (bursts->lines[0])
        pk_burst(bursts);
}

typedef struct {
    pk_rows_job job;
    const char *start;
    bool forks; /* a constant */
    pk_rows_fork fork;
} reducer;

PK_INLINE void store_totals(pk_rows_op op, int vectors, int64_t bytes, const char *with, char *to,
                            int64_t at, const pk_vec *totals) {
    PK_UNROLL
    for (int64_t v = 0; v < vectors; v++)
        store(op, to + at + v * BYTES,
              with ? combine(op, load(op, with + at + v * BYTES, bytes), totals[v]) : totals[v],
              bytes);
}

/* `from` and `to` are offsets in the rows and in the output. A maximum that keeps NaN takes three
 * instructions on AVX2. So a `hasty` tile takes a plain one, and a sum that shows whether it may
 * have met a NaN; if so it stores nothing, and returns false. */
PK_INLINE bool reduce_tile(pk_rows_op op, bool hasty, int vectors, int64_t bytes,
                           const reducer *work, int64_t from, int64_t to) {
    const pk_rows_job *job = &work->job;
    const char *start = work->start;
    const char *first = start ? start + to : job->rows[0] + from;
    pk_vec totals[WIDE];
    pk_vec sums[WIDE / 2] = {0};
    PK_UNROLL
    for (int64_t v = 0; v < vectors; v++)
        totals[v] = load(op, first + v * BYTES, bytes);
    for (int64_t r = !start; r < job->count; r++) {
        const char *row = pk_opaque(job->rows[r] + from);
        PK_UNROLL
        for (int64_t v = 0; v < vectors; v++) {
            pk_vec x = load(op, row + v * BYTES, bytes);
            if (hasty) {
                x = pk_hold(x);
                sums[v / 2] += x;
                totals[v] = pk_at_least(totals[v], x);
            } else {
                totals[v] = combine(op, totals[v], x);
            }
        }
    }
    pk_vec sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    if (hasty && pk_any(sum != sum)) /* NOLINT(misc-redundant-expression) */
        return false;
    if (work->forks && work->fork.with[0])
        store_totals(op, vectors, bytes, work->fork.with[0], job->to, to, totals);
    else
        store_totals(op, vectors, bytes, NULL, job->to, to, totals);
    if (work->forks && work->fork.with[1])
        store_totals(op, vectors, bytes, work->fork.with[1], work->fork.to, to, totals);
    return true;
}

PK_INLINE void reduce_as(pk_rows_op op, const reducer *work) {
    const pk_rows_job *job = &work->job;
    pk_bursts bursts = bursts_of(job, (int64_t)WIDE * BYTES);
    for (int64_t line = 0; line < job->lines; line++) {
        int64_t from = line * job->from_step;
        int64_t to = line * job->to_step;
        int64_t at = 0;
        for (; at + (int64_t)WIDE * BYTES <= job->bytes; at += (int64_t)WIDE * BYTES) {
            bool hasty = op == PK_ROWS_MAX && PK_LANES == 8;
            burst(&bursts);
            if (!reduce_tile(op, hasty, WIDE, BYTES, work, from + at, to + at))
                reduce_tile(op, false, WIDE, BYTES, work, from + at, to + at);
        }
        for (; at + (int64_t)NARROW * BYTES <= job->bytes; at += (int64_t)NARROW * BYTES)
            reduce_tile(op, false, NARROW, BYTES, work, from + at, to + at);
        if (at + BYTES <= job->bytes) {
            reduce_tile(op, false, 1, BYTES, work, from + at, to + at);
            at += BYTES;
        }
        /* A maximum may take some elements twice, which is quicker than moving part of a vector of
         * bytes. That would not do where the output is one of several overlapping rows. */
        bool repeats = takes_bytes(op) && at > 0 && job->to != job->rows[0];
        if (at < job->bytes && repeats)
            reduce_tile(op, false, 1, BYTES, work, from + job->bytes - BYTES,
                        to + job->bytes - BYTES);
        else if (at < job->bytes)
            reduce_tile(op, false, 1, job->bytes - at, work, from + at, to + at);
    }
}

PK_INLINE void reduce_any(pk_rows_op op, const reducer work) {
    assert(work.job.count >= 1 && (takes_bytes(op) || work.job.bytes % 4 == 0));
    PK_UNROLL
    for (int each = PK_ROWS_SUM; each <= PK_ROWS_MAX_INT8; each++)
        if (each == (int)op)
            reduce_as(each, &work);
}

static void reduce(pk_rows_op op, const pk_rows_job *job, const char *start) {
    reduce_any(op, (reducer){*job, start});
}

static void reduce_and_fork(pk_rows_op op, const pk_rows_job *job, const char *start,
                            const pk_rows_fork *fork) {
    assert(job->lines == 1 && fork->with[1] && !(fork->with[0] && start == job->to));
    reduce_any(op, (reducer){*job, start, true, *fork});
}

PK_INLINE void total_vector(int64_t bytes, const pk_rows_job *job, int64_t from, int64_t to,
                            double *totals) {
    pk_total *total = (pk_total *)((char *)totals + 2 * to);
    for (int64_t r = 0; r < job->count; r++)
        pk_add_to_total(total, load(PK_ROWS_SUM, job->rows[r] + from, bytes));
    store(PK_ROWS_SUM, job->to + to, pk_round_total(total), bytes);
}

static void total(const pk_rows_job *given, double *totals) {
    const pk_rows_job job = *given;
    for (int64_t line = 0; line < job.lines; line++) {
        int64_t at = 0;
        for (; at + BYTES <= job.bytes; at += BYTES)
            total_vector(BYTES, &job, line * job.from_step + at, line * job.to_step + at, totals);
        if (at < job.bytes)
            total_vector(job.bytes - at, &job, line * job.from_step + at, line * job.to_step + at,
                         totals);
    }
}

PK_INLINE void quadruple_as(int digit, bool adds, const pk_rows_job *job, char *partial) {
    enum { VECTORS = 4 };
    const char *const rows[] = {job->rows[0], job->rows[1], job->rows[2], job->rows[3]};
    char *to = job->to;
    pk_bursts bursts = bursts_of(job, (int64_t)VECTORS * BYTES);
    for (int64_t first = 0, end = job->bytes; first < end; first += (int64_t)VECTORS * BYTES) {
        burst(&bursts);
        PK_UNROLL
        for (int64_t v = 0; v < VECTORS; v++) {
            int64_t at = first + v * BYTES;
            pk_vec sums[4] = {load(PK_ROWS_SUM, rows[0] + at, BYTES)};
            PK_UNROLL
            for (int r = 1; r < 4; r++)
                sums[r] = sums[r - 1] + load(PK_ROWS_SUM, rows[r] + at, BYTES);
            if (adds)
                sums[digit - 1] += load(PK_ROWS_SUM, partial + at, BYTES);
            store(PK_ROWS_SUM, partial + at, sums[digit - 1], BYTES);
            store(PK_ROWS_SUM, to + at, sums[3], BYTES);
        }
    }
}

static void quadruple(const pk_rows_job *job, int digit, char *partial, bool adds) {
    assert(job->count == 4 && job->lines == 1 && digit >= 1 && digit <= 3);
    PK_UNROLL
    for (int each = 2; each < 8; each++)
        if (each == 2 * digit + adds)
            quadruple_as(each / 2, each % 2, job, partial);
}

/* Adds a row to the outputs from `first` to `last`, for which it is tap `tap` less their number. */
PK_INLINE void weigh_row(int vectors, int64_t bytes, int first, int last, const char *row,
                         const float *tap, pk_vec *sums) {
    pk_vec x[WIDE];
    PK_UNROLL
    for (int64_t v = 0; v < vectors; v++) {
        x[v] = load(PK_ROWS_SUM, row + v * BYTES, bytes);
        x[v] = first < last ? pk_hold(x[v]) : x[v];
    }
    PK_UNROLL
    for (int r = 0; r < TOGETHER; r++) {
        if (r < first || r > last)
            continue;
        pk_vec weight = pk_splat(tap[-r]);
        PK_UNROLL
        for (int v = 0; v < vectors; v++)
            sums[r * vectors + v] = pk_fma(weight, x[v], sums[r * vectors + v]);
    }
}

typedef struct {
    pk_rows_job job;
    const float *weights;
    float bias;
    int64_t spacing;
} weighing;

PK_INLINE void weigh_tile(int outputs, int vectors, int64_t bytes, const weighing *work,
                          int64_t from, int64_t to) {
    const char *const *rows = work->job.rows;
    /* Otherwise the compiler keeps the first weights' broadcasts, on the stack. */
    const float *weights = (const float *)pk_opaque(work->weights);
    int64_t taps = work->job.count;
    pk_vec sums[TOGETHER * ACROSS];
    PK_UNROLL
    for (int n = 0; n < outputs * vectors; n++)
        sums[n] = pk_splat(work->bias);
    PK_UNROLL
    for (int t = 0; t < outputs - 1; t++)
        weigh_row(vectors, bytes, 0, t, rows[t] + from, (const float *)pk_opaque(weights + t),
                  sums);
    for (int64_t t = outputs - 1; t < taps; t++)
        weigh_row(vectors, bytes, 0, outputs - 1, rows[t] + from,
                  (const float *)pk_opaque(weights + t), sums);
    PK_UNROLL
    for (int t = 0; t < outputs - 1; t++)
        weigh_row(vectors, bytes, t + 1, outputs - 1, rows[taps + t] + from,
                  (const float *)pk_opaque(weights + taps + t), sums);
    PK_UNROLL
    for (int64_t n = 0; n < (int64_t)outputs * vectors; n++)
        store(PK_ROWS_SUM, work->job.to + to + n / vectors * work->spacing + n % vectors * BYTES,
              sums[n], bytes);
}

/* A last tile overlaps the one before it. */
PK_INLINE void weigh_as(int outputs, int vectors, const weighing *work) {
    int64_t bytes = work->job.bytes;
    int64_t tile = (int64_t)vectors * BYTES;
    pk_bursts bursts = bursts_of(&work->job, tile);
    for (int64_t line = 0; line < work->job.lines; line++) {
        int64_t from = line * work->job.from_step;
        int64_t to = line * work->job.to_step;
        for (int64_t at = 0; bytes >= tile && at < bytes; at += tile) {
            burst(&bursts);
            weigh_tile(outputs, vectors, BYTES, work, from + pk_min(at, bytes - tile),
                       to + pk_min(at, bytes - tile));
        }
        for (int64_t at = 0; bytes < tile && at < bytes; at += BYTES)
            weigh_tile(outputs, 1, pk_min(BYTES, bytes - at), work, from + at, to + at);
    }
}

static void weigh(const pk_rows_job *job, const float *weights, float bias, int64_t spacing) {
    assert(job->count >= (spacing ? TOGETHER - 1 : 1) && job->bytes % 4 == 0);
    const weighing work = {*job, weights, bias, spacing};
    if (spacing)
        weigh_as(TOGETHER, ACROSS, &work);
    else
        weigh_as(1, WIDE, &work);
}

/* Adds taps whose inputs lie `shift` vectors apart, and so share most of their loads. */
PK_INLINE void add_shared_taps(int taps, int shift, const float *from, const float *weights,
                               int64_t period, pk_vec *sums) {
    pk_vec weight[SHARED_TAPS];
    PK_UNROLL
    for (int t = 0; t < taps; t++)
        weight[t] = pk_splat(weights[t * period]);
    PK_UNROLL
    for (int64_t p = 0; p < TILE + (taps - 1) * shift; p++) {
        pk_vec x = pk_load(from + p * PK_LANES);
        x = taps > 1 ? pk_hold(x) : x;
        PK_UNROLL
        for (int64_t t = 0; t < taps; t++)
            if (p >= t * shift && p - t * shift < TILE)
                sums[p - t * shift] = pk_fma(weight[t], x, sums[p - t * shift]);
    }
}

typedef struct {
    const float *weights;
    int64_t step, taps;
    int64_t period; /* So many taps make a shift. */
} slider;

/* With a `shift` of 0, no loads are shared. */
PK_INLINE void slide_tile(int shift, slider how, const float *from, pk_vec *sums) {
    for (int64_t first = 0; !shift && first < how.taps; first++)
        add_shared_taps(1, 0, from + first * how.step, how.weights + first, 0, sums);
    for (int64_t first = 0; shift && first < how.period; first++) {
        int64_t t = first;
        for (; t + 2 * how.period < how.taps; t += SHARED_TAPS * how.period)
            add_shared_taps(SHARED_TAPS, shift, from + t * how.step, how.weights + t, how.period,
                            sums);
        if (t + how.period < how.taps)
            add_shared_taps(2, shift, from + t * how.step, how.weights + t, how.period, sums);
        else if (t < how.taps)
            add_shared_taps(1, shift, from + t * how.step, how.weights + t, how.period, sums);
    }
}

PK_INLINE void slide_as(int shift, slider how, pk_rows_job job, float bias) {
    enum { FLOATS = TILE * PK_LANES };
    const float *from = (const float *)job.rows[0];
    float *to = (float *)job.to;
    int64_t floats = job.bytes / (int64_t)sizeof(float);
    float short_row[FLOATS];
    float *whole = floats < FLOATS ? short_row : to;
    pk_bursts bursts = bursts_of(&job, (int64_t)TILE * BYTES);
    for (int64_t next = 0; next < floats; next += FLOATS) {
        burst(&bursts);
        int64_t at = pk_max(0, pk_min(next, floats - FLOATS));
        pk_vec sums[TILE];
        PK_UNROLL
        for (int v = 0; v < TILE; v++)
            sums[v] = pk_splat(bias);
        slide_tile(shift, how, from + at, sums);
        PK_UNROLL
        for (int64_t v = 0; v < TILE; v++)
            pk_store(whole + at + v * PK_LANES, sums[v]);
    }
    if (whole != to)
        memcpy(to, whole, (size_t)floats * sizeof(float));
}

static void slide(const pk_rows_job *job, const float *weights, float bias, int64_t step) {
    int64_t taps = job->count;
    assert(step >= 1 && taps >= 1 && job->lines == 1 && job->bytes > 0);
    int64_t common = pk_min(step & -step, PK_LANES);
    slider how = {weights, step, taps, PK_LANES >> __builtin_ctzll(common)};
    if (taps > how.period && step == common)
        slide_as(1, how, *job, bias);
    else if (taps > how.period && step == 3 * common)
        slide_as(3, how, *job, bias);
    else
        slide_as(0, how, *job, bias);
}

const pk_rows_kernels PK_NAME(pk_rows) = {reduce, reduce_and_fork, total, weigh, quadruple, slide};
