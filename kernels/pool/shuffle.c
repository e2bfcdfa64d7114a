/* Pooling with vectors along the row, for short windows. One or two vectors of columns are totalled
 * down the outer axes, and each tap of the row is then one permutation of those. */
#include "kernels/pool/shared_inline.h"

enum { PEELED = 3, CHUNK_BYTES = 16384 };

/* Constants that shape the loops. */
typedef struct {
    pk_pool_op op;
    int vectors;
    bool bytes;
} variant;

/* Vectors of outputs, under two loops, that all take their taps from the same lanes of their
 * columns, and so share one set of permutations. */
typedef struct {
    const char *in;
    char *out;
    loop outer, inner;
    int64_t live;   /* the columns to load */
    int64_t room;   /* lanes to store; the next store writes over those past row.lanes */
    pk_vec counted; /* each window's live columns */
    pk_bits index[PK_POOL_WIDEST_ROW]; /* of each tap; a dead one repeats the nearest live one */
    pk_bits is_live[PK_POOL_WIDEST_ROW];
} pattern;

PK_INLINE void load_columns(variant kind, const pk_pool_job *job, const char *from, int64_t live,
                            pk_vec *x) {
    PK_UNROLL
    for (int64_t v = 0; v < kind.vectors; v++) {
        int64_t count = v == 0 ? pk_min(live, PK_LANES) : pk_max(live - PK_LANES, 0);
        if (kind.bytes)
            x[v] = load_bytes(sign_bit(job->in_type), from + v * PK_LANES, count);
        else
            x[v] = term(kind.op, job,
                        pk_load_part((const float *)from + v * PK_LANES, pk_first_lanes(count)));
    }
}

PK_INLINE void add_columns(variant kind, const pk_pool_job *job, const char *from, int64_t live,
                           pk_vec *totals) {
    pk_vec x[2];
    load_columns(kind, job, from, live, x);
    PK_UNROLL
    for (int v = 0; v < kind.vectors; v++)
        totals[v] = combine(kind.op, totals[v], x[v]);
}

/* Prefetches where the next chunk lies in a dense tensor. A chunk is read one pattern at a time,
 * which is an order that the hardware's prefetcher does not follow. */
PK_INLINE void prefetch_columns(variant kind, const char *from) {
    __builtin_prefetch(from + CHUNK_BYTES);
    if (!kind.bytes && kind.vectors * PK_VEC_BYTES > PK_CACHE_LINE)
        __builtin_prefetch(from + CHUNK_BYTES + PK_CACHE_LINE);
}

PK_INLINE pk_vec pick(variant kind, const pk_vec *columns, pk_bits index, pk_bits is_live) {
    pk_vec x = pk_permute(columns[0], index);
    if (kind.vectors == 2)
        x = pk_permute_pair(columns[0], columns[1], index);
    return (pk_vec)(kind.op == PK_REDUCE_MAX ? (pk_bits)x : (pk_bits)x & is_live);
}

/* What turns totals into outputs. */
typedef struct {
    pk_vec zeros, divisor;
    int64_t room;
} ending;

PK_INLINE void finish(variant kind, const pk_pool_job *job, ending end, pk_vec x, char *out) {
    if (kind.bytes)
        x = (x - end.zeros) * job->finish.scale;
    if (kind.op == PK_REDUCE_SUM)
        x /= end.divisor;
    if (kind.op == PK_REDUCE_POWERS)
        x = PK_NAME(pk_pool_power)(x, job->finish.root);
    if (kind.bytes)
        pk_store_narrowed(out, quantize(job, x), end.room);
    else
        pk_store_if(PK_FREE_PARTS || end.room < PK_LANES, (float *)out, x,
                    pk_first_lanes(end.room));
}

/* The first few taps of each axis are held in registers, and have no loop. */
PK_INLINE void shuffle(variant kind, const pk_pool_job *given, const pattern *s) {
    const pk_pool_job job = *given;
    int64_t size = kind.bytes ? 1 : sizeof(float);
    int64_t kernel = job.row->kernel;
    int64_t live = s->live;
    loop outer = s->outer;
    loop inner = s->inner;
    ending end = {pk_splat(total_of_zeros(&job)), pk_splat(job.finish.divisor), s->room};
    if (kind.op == PK_REDUCE_SUM)
        end.zeros *= s->counted;
    if (job.row->counts)
        end.divisor *= s->counted;
    int64_t at[PEELED];
    pk_bits index[PEELED];
    pk_bits is_live[PEELED];
    PK_UNROLL
    for (int t = 0; t < PEELED; t++) {
        at[t] = job.tap_at[pk_min(t, job.taps - 1)] * size;
        index[t] = s->index[pk_min(t, kernel - 1)];
        is_live[t] = s->is_live[pk_min(t, kernel - 1)];
    }
    for (int64_t i = 0; i < outer.count; i++) {
        const char *in = s->in + i * outer.in * size;
        char *out = s->out + i * outer.out * size;
        for (int64_t j = inner.count; j > 0; j--, in += inner.in * size, out += inner.out * size) {
            pk_vec columns[2];
            load_columns(kind, &job, in, live, columns);
            PK_UNROLL
            for (int t = 1; t < PEELED; t++)
                if (t < job.taps)
                    add_columns(kind, &job, in + at[t], live, columns);
            for (int64_t t = PEELED; t < job.taps; t++)
                add_columns(kind, &job, in + job.tap_at[t] * size, live, columns);
            prefetch_columns(kind, in);
            if (kind.vectors == 2)
                prefetch_columns(kind, in + at[1]);
            pk_vec total = pick(kind, columns, index[0], is_live[0]);
            PK_UNROLL
            for (int t = 1; t < PEELED; t++)
                if (t < kernel)
                    total = combine(kind.op, total, pick(kind, columns, index[t], is_live[t]));
            for (int64_t t = PEELED; t < kernel; t++)
                total = combine(kind.op, total, pick(kind, columns, s->index[t], s->is_live[t]));
            finish(kind, &job, end, total, out);
        }
    }
}

/* clang-format off */
#define VARIANTS(X) \
    X(MAX, 1, 0) X(MAX, 2, 0) X(MAX, 1, 1) X(MAX, 2, 1) \
    X(SUM, 1, 0) X(SUM, 2, 0) X(SUM, 1, 1) X(SUM, 2, 1) \
    X(POWERS, 1, 0) X(POWERS, 2, 0)
/* clang-format on */
#define DEFINE(op, vectors, bytes)                                                                 \
    static void shuffle_##op##vectors##bytes(const pk_pool_job *job, const pattern *s) {           \
        if (PK_LANES >= PK_POOL_SHUFFLE_LANES)                                                     \
            shuffle((variant){PK_REDUCE_##op, vectors, bytes}, job, s);                            \
    }
#define ENTRY(op, vectors, bytes)                                                                  \
    [PK_REDUCE_##op][(vectors)-1][bytes] = shuffle_##op##vectors##bytes,
VARIANTS(DEFINE)
static void (*const shuffles[][2][2])(const pk_pool_job *, const pattern *) = {VARIANTS(ENTRY)};

/* Makes the pattern of the vector of outputs from `o` on, and returns its first live column. */
PK_INLINE int64_t lay_pattern(const pk_pool_row *row, int64_t o, pattern *s) {
    int64_t start = row->start + o * row->stride;
    int64_t first = pk_max(start, 0);
    s->live = pk_min(row->end - first, (int64_t)row->vectors * PK_LANES);
    s->room = pk_min(row->outputs - o, PK_LANES);
    pk_bits column = pk_lane_numbers() * (int32_t)row->stride + (int32_t)(start - first);
    pk_bits begin = {0}; /* each lane's live taps */
    pk_bits end = {0};
    int64_t output = row->first + o;
    for (const pk_region *region = row->regions;; region++) {
        int32_t lane = (int32_t)pk_max(region->outputs.begin - output, 0);
        pk_bits here = pk_lane_numbers() >= lane;
        begin = (here & (int32_t)region->taps.begin) | (~here & begin);
        end = (here & (int32_t)region->taps.end) | (~here & end);
        if (region->outputs.end >= output + s->room)
            break;
    }
    pk_bits index = column + begin;
    for (int32_t tap = 0; tap < row->kernel; tap++) {
        s->index[tap] = index;
        s->is_live[tap] = (begin <= tap) & (end > tap);
        index -= s->is_live[tap] & (end > tap + 1); /* a true mask is -1 */
    }
    s->counted = __builtin_convertvector(end - begin, pk_vec);
    return first;
}

/* How many vectors of outputs from `o` on have the same pattern. */
PK_INLINE int64_t count_alike(const pk_pool_row *row, int64_t o) {
    int64_t start = row->start + o * row->stride;
    int64_t spare_columns = row->end - start - (int64_t)row->vectors * PK_LANES;
    int64_t spare_outputs = row->outputs - o - PK_LANES;
    if (start < 0 || spare_columns < 0 || spare_outputs < 0)
        return 1;
    return 1 + pk_min(spare_columns / (row->stride * row->lanes), spare_outputs / row->lanes);
}

static void shuffle_chunk(const pk_pool_job *job, const char *in, char *out, loop planes,
                          loop lines) {
    const pk_pool_row *row = job->row;
    int64_t size = size_of(job->in_type);
    pattern s;
    for (int64_t o = 0; o < row->outputs;) {
        loop steps = {count_alike(row, o), row->lanes * row->stride, row->lanes};
        bool along = steps.count > 1;
        int64_t first = lay_pattern(row, o, &s);
        s.outer = along ? lines : planes;
        s.inner = along ? steps : lines;
        for (int64_t plane = 0; plane < (along ? planes.count : 1); plane++) {
            s.in = in + (plane * planes.in + first) * size;
            s.out = out + (plane * planes.out + o) * size;
            shuffles[job->op][row->vectors - 1][size == 1](job, &s);
        }
        o += steps.count * row->lanes;
    }
}

/* The ends of a row have patterns of their own, and each pattern takes a pass over the lines. The
 * lines therefore go in chunks that stay in the cache. */
void PK_NAME(pk_pool_shuffle)(const pk_pool_job *job) {
    assert(is_sound(job) && PK_LANES >= PK_POOL_SHUFFLE_LANES && job->op != PK_REDUCE_ARGMAX);
    assert(job->lanes.count == 1 && job->row->in == 1 && job->row->kernel <= PK_POOL_WIDEST_ROW);
    int64_t size = size_of(job->in_type);
    int64_t line_bytes =
        (job->row->end - job->row->start) * size * pk_min(job->taps, job->row->stride);
    int64_t height = pk_even_piece(job->lines.count, pk_max(1, CHUNK_BYTES / line_bytes));
    int64_t depth = pk_max(1, CHUNK_BYTES / line_bytes / job->lines.count);
    for (int64_t plane = 0; plane < job->planes.count; plane += depth)
        for (int64_t line = 0; line < job->lines.count; line += height)
            shuffle_chunk(
                job, job->in + (plane * job->planes.in + line * job->lines.in) * size,
                job->out + (plane * job->planes.out + line * job->lines.out) * size,
                (loop){pk_min(depth, job->planes.count - plane), job->planes.in, job->planes.out},
                (loop){pk_min(height, job->lines.count - line), job->lines.in, job->lines.out});
}
