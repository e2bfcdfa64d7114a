/* Max and sum pooling of adjacent floats, in passes that each read a few taps and keep the running
 * totals in the output. Each pass has a constant count of taps, and reads each as a stream. */
#include "kernels/pool/shared_inline.h"

enum { MOST_TAPS = PK_POOL_STREAMS, TOTALS = 2048, MOST_COLUMN_TOTALS = 4096 };

/* Lines of `width` outputs, under two loops. */
typedef struct {
    const float *in;
    float *out;
    loop outer, inner;
    int64_t width;
    const int64_t *tap_at;
    int64_t taps;
    float divisor;
} stream;

PK_INLINE void stream_vector(pk_pool_op op, int taps, bool partial, pk_part part,
                             const float *first, const float *in, const int64_t *at, float *out,
                             bool divides, pk_vec divisor) {
    pk_vec total = pk_load_if(partial, first, part);
    PK_UNROLL
    for (int t = 1; t < taps; t++)
        total = combine(op, total, pk_load_if(partial, in + at[t], part));
    if (op == PK_REDUCE_SUM && divides)
        total /= divisor;
    pk_store_if(partial, out, total, part);
}

/* A pass that `continues` reads the totals so far from the output, in place of tap 0. */
PK_INLINE void stream_taps(pk_pool_op op, int taps, const stream *given, bool continues) {
    const stream s = *given;
    int64_t at[MOST_TAPS];
    PK_UNROLL
    for (int t = 0; t < taps; t++)
        at[t] = s.tap_at[t];
    int64_t whole = s.width & -PK_LANES;
    pk_part tail = pk_first_lanes(s.width - whole);
    bool divides = s.divisor != 1;
    pk_vec divisor = pk_splat(s.divisor);
    for (int64_t i = 0; i < s.outer.count; i++) {
        const float *in = s.in + i * s.outer.in;
        float *out = s.out + i * s.outer.out;
        for (int64_t j = s.inner.count; j > 0; j--, in += s.inner.in, out += s.inner.out) {
            const float *first = continues ? out : in + at[0];
            int64_t lane = 0;
            for (; lane < whole; lane += PK_LANES)
                stream_vector(op, taps, false, tail, first + lane,
                              (const float *)pk_opaque((const char *)(in + lane)), at, out + lane,
                              divides, divisor);
            if (whole < s.width)
                stream_vector(op, taps, true, tail, first + lane,
                              (const float *)pk_opaque((const char *)(in + lane)), at, out + lane,
                              divides, divisor);
        }
    }
}

#define COUNTS(X, op) X(op, 1) X(op, 2) X(op, 3) X(op, 4) X(op, 5) X(op, 6) X(op, 7) X(op, 8)
#define DEFINE(op, taps)                                                                           \
    static void stream_##op##_##taps(const stream *s, bool continues) {                            \
        stream_taps(PK_REDUCE_##op, taps, s, continues);                                           \
    }
#define ENTRY(op, taps) stream_##op##_##taps,
COUNTS(DEFINE, MAX)
COUNTS(DEFINE, SUM)
static void (*const streams[][MOST_TAPS])(const stream *, bool) = {{COUNTS(ENTRY, MAX)},
                                                                   {COUNTS(ENTRY, SUM)}};

PK_INLINE void run_stream(pk_pool_op op, stream s) {
    for (int level = 0;
         level < 2 && (s.inner.count == 1 || (s.inner.in == s.width && s.inner.out == s.width));
         level++) {
        s.width *= s.inner.count;
        s.inner = s.outer;
        s.outer.count = 1;
    }
    float divisor = s.divisor;
    bool continues = false;
    for (s.divisor = 1; s.taps > MOST_TAPS; s.taps -= MOST_TAPS - 1, s.tap_at += MOST_TAPS - 1) {
        streams[op][MOST_TAPS - 1](&s, continues);
        continues = true;
    }
    s.divisor = divisor;
    streams[op][s.taps - 1](&s, continues);
}

/* For a single line with many evenly spaced taps. The inner loop then steps over groups of taps,
 * so that one call makes most of the passes. */
PK_INLINE void run_even_stream(pk_pool_op op, stream s) {
    int64_t groups = (s.taps - 2) / (MOST_TAPS - 1);
    float divisor = s.divisor;
    s.divisor = 1;
    streams[op][0](&s, false);
    s.inner = (loop){groups, s.tap_at[MOST_TAPS - 1], 0};
    streams[op][MOST_TAPS - 1](&s, true);
    s.tap_at += groups * (MOST_TAPS - 1);
    s.inner.count = 1;
    s.divisor = divisor;
    streams[op][s.taps - groups * (MOST_TAPS - 1) - 1](&s, true);
}

void PK_NAME(pk_pool_stream)(const pk_pool_job *job) {
    assert(is_sound(job) && is_plain_max_or_sum(job));
    int64_t width = job->lanes.count;
    stream s = {(const float *)job->in,
                (float *)job->out,
                {job->planes.count, job->planes.in, job->planes.out},
                {job->lines.count, job->lines.in, job->lines.out},
                width,
                job->tap_at,
                job->taps,
                job->finish.divisor};
    if (job->taps <= MOST_TAPS) {
        run_stream(job->op, s);
        return;
    }
    int64_t height = pk_max(1, TOTALS / width); /* running totals stay in the cache */
    for (int64_t plane = 0; plane < s.outer.count; plane++)
        for (int64_t line = 0; line < s.inner.count; line += height)
            for (int64_t lane = 0; lane < width; lane += TOTALS) {
                stream part = s;
                part.in += plane * s.outer.in + line * s.inner.in + lane;
                part.out += plane * s.outer.out + line * s.inner.out + lane;
                part.outer.count = 1;
                part.inner.count = pk_min(height, s.inner.count - line);
                part.width = pk_min(TOTALS, width - lane);
                if (job->has_even_taps && part.inner.count == 1)
                    run_even_stream(job->op, part);
                else
                    run_stream(job->op, part);
            }
}

/* The lines, outputs and channels of a job with a row whose column totals fit the buffer at once.
 */
typedef struct {
    const float *in;
    float *out;
    int64_t lines, width;
    int64_t first, end;    /* outputs */
    const int64_t *tap_at; /* of the row's taps, among the totals of the columns */
} piece;

PK_INLINE void pool_piece(const pk_pool_job *job, const piece *p, float *totals) {
    const pk_pool_row *row = job->row;
    int64_t start = row->start + p->first * row->stride;
    int64_t begin = pk_max(start, 0);
    int64_t columns =
        pk_min(row->start + (p->end - 1) * row->stride + row->kernel, row->end) - begin;
    int64_t pitch = columns * p->width;
    run_stream(job->op, (stream){p->in + begin * row->in,
                                 totals,
                                 {p->lines, job->lines.in, pitch},
                                 {columns, row->in, p->width},
                                 p->width,
                                 job->tap_at,
                                 job->taps,
                                 1});
    const pk_region *region = row->regions;
    for (int64_t o = p->first, count = 0; o < p->end; o += count, start += count * row->stride) {
        while (region->outputs.end <= row->first + o)
            region++;
        int64_t live = region->taps.end - region->taps.begin;
        count = pk_min(region->outputs.end - row->first, p->end) - o;
        run_stream(job->op, (stream){totals + (start + region->taps.begin - begin) * p->width,
                                     p->out + o * row->out,
                                     {p->lines, pitch, job->lines.out},
                                     {count, row->stride * p->width, row->out},
                                     p->width,
                                     p->tap_at,
                                     live,
                                     job->finish.divisor * (float)(row->counts ? live : 1)});
    }
}

/* Pieces go down the lines first, so that the input rows that they share stay in L1. */
void PK_NAME(pk_pool_columns)(const pk_pool_job *job) {
    assert(is_sound(job) && is_plain_max_or_sum(job) && job->row->kernel <= PK_POOL_WIDEST_ROW);
    _Alignas(PK_CACHE_LINE) float totals[MOST_COLUMN_TOTALS];
    int64_t tap_at[PK_POOL_WIDEST_ROW];
    const pk_pool_row *row = job->row;
    int64_t all = (row->outputs - 1) * row->stride + row->kernel;
    /* A piece has enough columns that it shares at most a quarter of them with the next. */
    int64_t least = pk_min(all, row->kernel + 3 * (row->kernel - row->stride));
    int64_t room = row->kernel > 3 ? MOST_COLUMN_TOTALS : TOTALS;
    int64_t vectors = pk_max(1, room / PK_LANES / pk_max(least, row->kernel));
    int64_t width =
        pk_min(job->lanes.count,
               pk_even_piece(pk_ceil_div(job->lanes.count, PK_LANES), vectors) * PK_LANES);
    int64_t columns = room / width;
    int64_t outputs = pk_even_piece(row->outputs, (columns - row->kernel) / row->stride + 1);
    int64_t height = pk_max(1, columns / all);
    for (int64_t plane = 0; plane < job->planes.count; plane++)
        for (int64_t o = 0; o < row->outputs; o += outputs)
            for (int64_t lane = 0; lane < job->lanes.count; lane += width)
                for (int64_t line = 0; line < job->lines.count; line += height) {
                    piece p = {(const float *)job->in + plane * job->planes.in +
                                   line * job->lines.in + lane,
                               (float *)job->out + plane * job->planes.out + line * job->lines.out +
                                   lane,
                               pk_min(height, job->lines.count - line),
                               pk_min(width, job->lanes.count - lane),
                               o,
                               pk_min(o + outputs, row->outputs),
                               tap_at};
                    for (int64_t tap = 0; line == 0 && tap < row->kernel; tap++)
                        tap_at[tap] = tap * p.width;
                    pool_piece(job, &p, totals);
                }
}
