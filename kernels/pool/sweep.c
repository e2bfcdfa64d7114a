/* The kernels that keep a tile of totals in registers while they walk the list of taps. */
#include "kernels/pool/shared_inline.h"

enum { PACKED_LANES = sizeof(pk_bits), LONG_RUN = 16 * PK_LANES };

/* How the taps of a vector of outputs reach its lanes. */
typedef enum {
    WHOLE,   /* adjacent floats */
    PART,    /* the same, fewer than a vector */
    WIDENED, /* adjacent bytes, as floats */
    PACKED,  /* adjacent bytes, four to a lane */
    PACKED_PART,
    PICKED, /* floats a short step apart; those between are pooled too, and then dropped */
    GATHERED,
    RUNS, /* vectors run along each output's own taps, and are then reduced across lanes */
    WIDENED_RUNS
} access;

/* A tile is TILE vectors of outputs, side by side in one line or in adjacent lines. Where there are
 * fewer, the spare ones repeat the last. A line's last tile overlaps the one before it, so that
 * only lines shorter than a vector need partial loads. */
typedef struct {
    int64_t lanes;         /* in each vector */
    int64_t width, height; /* outputs of a line, and lines */
    pk_pool_loop at[TILE]; /* each vector's offsets from the first */
} tiling;

/* The tile that is being computed. */
typedef struct {
    const char *in;
    char *out;
    int64_t lanes;
    const pk_pool_loop *at;
    int32_t sign_bit;
} tile;

typedef uint16_t halves __attribute__((vector_size(sizeof(pk_bits))));
typedef int64_t longs __attribute__((vector_size(sizeof(pk_bits))));
typedef uint32_t words __attribute__((vector_size(sizeof(pk_bits))));

PK_INLINE pk_vec gather(const pk_pool_job *job, const char *from, int64_t count) {
    pk_vec x = pk_zero();
    int64_t step = job->lanes.in;
    if (job->in_type != PK_FLOAT32) {
        for (int64_t lane = 0; lane < count; lane++)
            x[lane] = (float)((uint8_t)from[lane * step] ^ sign_bit(job->in_type));
        return x;
    }
    PK_UNROLL
    for (int lane = 0; lane < PK_LANES; lane++)
        x[lane] = ((const float *)from)[(lane < count ? lane : 0) * step];
    return x;
}

static __attribute__((noinline)) pk_vec load_any(const pk_pool_job *job, const char *from,
                                                 int64_t count) {
    if (job->lanes.in != 1)
        return count == PK_LANES ? gather(job, from, PK_LANES) : gather(job, from, count);
    if (job->in_type == PK_FLOAT32)
        return pk_load_part((const float *)from, pk_first_lanes(count));
    return load_bytes(sign_bit(job->in_type), from, count);
}

PK_INLINE pk_vec load(access how, const pk_pool_job *job, const tile *t, const char *from,
                      int64_t at, int64_t count) {
    if (how == GATHERED)
        return load_any(job, from + at * size_of(job->in_type), count);
    if (how == WIDENED)
        return load_bytes(t->sign_bit, from + at, count);
    return pk_load_if(how == PART, (const float *)from + at, pk_first_lanes(count));
}

/* The totals of the outputs whose taps lie `skip` elements further on. */
PK_INLINE void reduce_taps(pk_pool_op op, access how, const pk_pool_job *job, const tile *t,
                           int64_t skip, pk_vec *totals) {
    int64_t size = size_of(how == GATHERED || how == WIDENED ? job->in_type : PK_FLOAT32);
    const char *from = t->in + skip * size;
    PK_UNROLL
    for (int i = 0; i < TILE; i++)
        totals[i] = term(op, job, load(how, job, t, from, t->at[i].in, t->lanes));
    for (int64_t tap = 1; tap < job->taps; tap++) {
        const char *next = from + job->tap_at[tap] * size;
        PK_UNROLL
        for (int i = 0; i < TILE; i++)
            totals[i] = combine(op, totals[i],
                                term(op, job, load(how, job, t, next, t->at[i].in, t->lanes)));
    }
}

PK_INLINE void reduce_picking(pk_pool_op op, const pk_pool_job *job, const tile *t,
                              pk_vec *totals) {
    pk_bits source = pk_lane_numbers() * (int32_t)job->lanes.in;
    int64_t last = (t->lanes - 1) * job->lanes.in;
    PK_UNROLL
    for (int i = 0; i < TILE; i++)
        totals[i] = pk_zero();
    for (int32_t skip = 0; skip <= last; skip += PK_LANES) {
        pk_vec dense[TILE];
        reduce_taps(op, WHOLE, job, t, skip, dense);
        PK_UNROLL
        for (int i = 0; i < TILE; i++)
            totals[i] = pk_select(source >= skip, pk_permute(dense[i], source), totals[i]);
    }
}

/* Lane i of the result is the total of the lanes of vectors[i]. */
PK_INLINE pk_vec reduce_lanes(pk_pool_op op, pk_vec *vectors) {
    PK_UNROLL
    for (int half = PK_LANES / 2; half > 0; half /= 2) {
        pk_bits low = (pk_lane_numbers() & half) == 0;
        PK_UNROLL
        for (int i = 0; i < half; i++) {
            pk_vec moved = pk_select(low, vectors[i + half], vectors[i]);
            vectors[i] = combine(op, pk_select(low, vectors[i], vectors[i + half]),
                                 pk_permute(moved, pk_lane_numbers() ^ half));
        }
    }
    return vectors[0];
}

/* Vectors of partial totals, for the TILE outputs from lane `first` on. */
PK_INLINE void reduce_runs(pk_pool_op op, bool widened, const pk_pool_job *job, const tile *t,
                           int64_t first, pk_vec *totals) {
    int64_t whole = job->run - job->run % PK_LANES;
    pk_bits in_tail = pk_lane_numbers() < (int32_t)(job->run - whole);
    int64_t at[TILE];
    pk_vec sums[TILE];
    PK_UNROLL
    for (int i = 0; i < TILE; i++) {
        at[i] = pk_min(first + i, t->lanes - 1) * job->lanes.in;
        sums[i] = identity(op);
    }
    for (int64_t tap = 0; tap < job->taps; tap++) {
        int64_t size = widened ? 1 : sizeof(float);
        const char *from = t->in + job->tap_at[tap] * size;
        for (int64_t j = 0; j < whole; j += PK_LANES, from += PK_LANES * size) {
            PK_UNROLL
            for (int i = 0; i < TILE; i++) {
                pk_vec x = load(widened ? WIDENED : WHOLE, job, t, from, at[i], PK_LANES);
                sums[i] = combine(op, sums[i], term(op, job, x));
            }
        }
        if (whole == job->run)
            continue;
        PK_UNROLL
        for (int i = 0; i < TILE; i++) {
            pk_vec x = load(widened ? WIDENED : PART, job, t, from, at[i], job->run - whole);
            sums[i] = combine(op, sums[i], pk_select(in_tail, term(op, job, x), identity(op)));
        }
    }
    PK_UNROLL
    for (int i = 0; i < TILE; i++)
        totals[i] = sums[i];
}

/* One output's partial totals. Long runs are read faster one at a time than TILE at a time. */
PK_INLINE pk_vec reduce_long_runs(pk_pool_op op, const pk_pool_job *job, const float *in) {
    const int64_t step = (int64_t)TILE * PK_LANES;
    pk_vec sums[TILE] = {identity(op), identity(op), identity(op), identity(op)};
    for (int64_t tap = 0; tap < job->taps; tap++) {
        const float *from = in + job->tap_at[tap];
        int64_t left = job->run;
        for (; left >= step; left -= step, from += step) {
            PK_UNROLL
            for (int64_t i = 0; i < TILE; i++)
                sums[i] = combine(op, sums[i], term(op, job, pk_load(from + i * PK_LANES)));
        }
        for (; left > 0; left -= PK_LANES, from += PK_LANES) {
            pk_vec x = term(op, job, pk_load_part(from, pk_first_lanes(pk_min(left, PK_LANES))));
            sums[0] =
                combine(op, sums[0], pk_select(pk_lane_numbers() < (int32_t)left, x, identity(op)));
        }
    }
    return combine(op, combine(op, sums[0], sums[1]), combine(op, sums[2], sums[3]));
}

PK_INLINE pk_vec reduce_along_taps(pk_pool_op op, bool widened, const pk_pool_job *job,
                                   const tile *t) {
    pk_vec partial[PK_LANES];
    bool is_long = !widened && op != PK_REDUCE_POWERS && job->run >= LONG_RUN;
    for (int64_t lane = 0; is_long && lane < PK_LANES; lane++) {
        partial[lane] = pk_zero();
        if (lane < t->lanes)
            partial[lane] = reduce_long_runs(op, job, (const float *)t->in + lane * job->lanes.in);
    }
    for (int64_t first = 0; !is_long && first < PK_LANES; first += TILE)
        if (first < t->lanes)
            reduce_runs(op, widened, job, t, first, partial + first);
        else
            for (int i = 0; i < TILE; i++)
                partial[first + i] = pk_zero();
    return reduce_lanes(op, partial);
}

PK_INLINE void store_indices(const pk_pool_job *job, bool narrow, pk_bits best, int64_t first,
                             int64_t *to, int64_t lanes) {
    int64_t step = job->lanes.index;
    if (!narrow || lanes < PK_LANES) {
        for (int64_t lane = 0; lane < lanes; lane++)
            to[lane] = first + lane * step + (narrow ? best[lane] : job->index_at[best[lane]]);
        return;
    }
    pk_vec parts[2]; /* a zero above each lane widens it */
    pk_zip(PK_WEAVE_FLOATS, (pk_vec)(best + pk_lane_numbers() * (int32_t)step), pk_zero(),
           &parts[0], &parts[1]);
    pk_store_bytes((char *)to, (pk_vec)((longs)parts[0] + first));
    pk_store_bytes((char *)to + PK_VEC_BYTES, (pk_vec)((longs)parts[1] + first));
}

/* Each lane tracks its best tap by that tap's offset in the indices, if all such offsets fit 32
 * bits, and otherwise by its place in the list of taps. */
PK_INLINE void reduce_with_indices(access how, const pk_pool_job *job, const tile *t,
                                   int64_t *indices, int64_t first, pk_vec *totals) {
    bool narrow = job->index_at[job->taps - 1] + job->lanes.index * (t->lanes - 1) <= INT32_MAX;
    pk_bits best[TILE] = {{0}};
    PK_UNROLL
    for (int i = 0; i < TILE; i++)
        totals[i] = load(how, job, t, t->in, t->at[i].in, t->lanes);
    for (int64_t tap = 1; tap < job->taps; tap++) {
        pk_vec mark = (pk_vec)pk_splat_bits((int32_t)(narrow ? job->index_at[tap] : tap));
        PK_UNROLL
        for (int i = 0; i < TILE; i++) {
            pk_vec x = load(how, job, t, t->in, job->tap_at[tap] + t->at[i].in, t->lanes);
            pk_bits better = ~(x <= totals[i]) & ~pk_is_nan(totals[i]);
            totals[i] = pk_select(better, x, totals[i]);
            best[i] = (pk_bits)pk_select(better, mark, (pk_vec)best[i]);
        }
    }
    PK_UNROLL
    for (int i = 0; i < TILE; i++)
        store_indices(job, narrow, best[i], first + t->at[i].index, indices + t->at[i].out,
                      t->lanes);
}

/* What the packed loops need of a job. */
typedef struct {
    pk_bits flip;
    pk_vec zeros, divisor;
    pk_octets zero_point;
    bool saturates;
} packing;

PK_INLINE packing packing_of(const pk_pool_job *job) {
    return (packing){(pk_bits)((pk_octets){0} + (uint8_t)sign_bit(job->in_type)),
                     pk_splat(total_of_zeros(job)), pk_splat(job->finish.divisor),
                     (pk_octets){0} + (uint8_t)job->finish.zero_point,
                     job->finish.scale != 1 || job->finish.zero_point != job->in_zero_point ||
                         (job->op == PK_REDUCE_SUM && job->finish.divisor < (float)job->taps)};
}

/* Requantizes the totals of bytes 0 and 2 of each lane, and of bytes 1 and 3. An average that keeps
 * its input's scale cannot saturate. */
PK_INLINE pk_bits finish_packed(const pk_pool_job *job, const packing *how, words even, words odd) {
    words totals[] = {even & 0xFFFF, odd & 0xFFFF, even >> 16, odd >> 16};
    pk_vec x[4];
    words bytes = {0};
    PK_UNROLL
    for (int byte = 0; byte < 4; byte++)
        x[byte] = __builtin_convertvector((pk_bits)totals[byte], pk_vec) - how->zeros;
    PK_UNROLL
    for (int byte = 0; byte < 4; byte++) {
        if (how->saturates)
            x[byte] = saturate(job, x[byte] * job->finish.scale / how->divisor);
        else
            x[byte] /= how->divisor;
        bytes |= ((words)(x[byte] + PK_ROUNDER) & 0xFF) << 8 * byte;
    }
    return (pk_bits)((pk_octets)bytes + how->zero_point);
}

/* Stores the totals as floats. This loop is slow, so it serves only windows with many taps. */
static __attribute__((noinline)) void store_unpacked(const pk_pool_job *job, halves even,
                                                     halves odd, float *to, int64_t count) {
    float zeros = total_of_zeros(job);
    for (int64_t i = 0; i < count; i++)
        to[i] = (float)(i % 2 ? odd[i / 2] : even[i / 2]) - zeros;
}

PK_INLINE void pool_packed(pk_pool_op op, const pk_pool_job *job, const packing *how, const tile *t,
                           int64_t count) {
    pk_bits flip = how->flip;
    pk_bits totals[TILE] = {{0}};
    halves odd[TILE] = {{0}};
    for (int64_t tap = 0; tap < job->taps; tap++) {
        const char *from = t->in + job->tap_at[tap];
        PK_UNROLL
        for (int i = 0; i < TILE; i++) {
            pk_bits x = pk_load_packed(from + t->at[i].in, count) ^ flip;
            totals[i] = op == PK_REDUCE_MAX ? pk_max_bytes(totals[i], x)
                                            : (pk_bits)((halves)totals[i] + (halves)x);
            odd[i] += (halves)x >> 8;
        }
    }
    PK_UNROLL
    for (int i = 0; i < TILE; i++) {
        halves high = op == PK_REDUCE_SUM ? odd[i] : (halves)totals[i] >> 8;
        halves low = (halves)totals[i] - (high << 8);
        pk_bits bytes = totals[i] ^ flip;
        if (job->out_type == PK_FLOAT32) {
            store_unpacked(job, low, high, (float *)t->out + t->at[i].out, count);
            continue;
        }
        if (op == PK_REDUCE_SUM || how->saturates)
            bytes = finish_packed(job, how, (words)low, (words)high);
        pk_store_packed(t->out + t->at[i].out, bytes, count);
    }
}

static __attribute__((noinline)) void finish_any(const pk_pool_job *job, char *out,
                                                 const tiling *shape, int count, int64_t divisor_at,
                                                 const pk_vec *totals) {
    for (int i = 0; i < count; i++) {
        pk_vec divisor = pk_splat(job->finish.divisor);
        if (job->finish.divisors) {
            const float *each = job->finish.divisors + divisor_at + shape->at[i].divisor;
            divisor *= job->lanes.divisor ? pk_load(each) : pk_splat(*each);
        }
        pk_vec x = totals[i] - (job->in_type == PK_FLOAT32 ? 0 : total_of_zeros(job));
        x *= job->finish.scale;
        if (job->op == PK_REDUCE_SUM)
            x /= divisor;
        if (job->finish.root != 1)
            x = PK_NAME(pk_pool_power)(x, job->finish.root);
        if (job->out_type == PK_FLOAT32)
            pk_store_if(shape->lanes < PK_LANES, (float *)out + shape->at[i].out, x,
                        pk_first_lanes(shape->lanes));
        else
            pk_store_narrowed(out + shape->at[i].out, quantize(job, x), shape->lanes);
    }
}

PK_INLINE void store_plain(pk_pool_op op, access how, const pk_pool_job *job, const tile *t,
                           int count, pk_vec *totals) {
    PK_UNROLL
    for (int i = 0; i < count; i++)
        if (!pk_pool_takes_max(op) && job->finish.divisor != 1)
            totals[i] /= job->finish.divisor;
    PK_UNROLL
    for (int i = 0; i < count; i++)
        pk_store_if(how != WHOLE && (PK_FREE_PARTS || t->lanes < PK_LANES),
                    (float *)t->out + t->at[i].out, totals[i], pk_first_lanes(t->lanes));
}

/* Pools one turn of the job's outermost loop, whose offsets are in `plane`. */
PK_INLINE void sweep(pk_pool_op op, access how, const pk_pool_job *restrict job,
                     const tiling *restrict shape, const pk_pool_loop *restrict plane) {
    bool packed = how == PACKED || how == PACKED_PART;
    bool floats = how == WHOLE || how == PART || how == PICKED || how == RUNS;
    bool plain = pk_pool_is_plain(job);
    packing bytes = packing_of(job);
    int64_t size = floats ? (int64_t)sizeof(float) : how == GATHERED ? size_of(job->in_type) : 1;
    int count = how >= RUNS ? 1 : TILE;
    pk_pool_loop at[TILE] = {shape->at[0], shape->at[1], shape->at[2], shape->at[3]};
    at[0] = (pk_pool_loop){0};
    tile t = {.lanes = how == WHOLE ? PK_LANES : shape->lanes,
              .at = at,
              .sign_bit = sign_bit(job->in_type)};
    for (int64_t next = 0; next < job->lines.count; next += shape->height) {
        int64_t line = pk_min(next, job->lines.count - shape->height);
        const char *in = job->in + (plane->in + line * job->lines.in) * size;
        int64_t out = plane->out + line * job->lines.out;
        for (int64_t step = 0; step < job->lanes.count; step += shape->width) {
            int64_t lane = pk_min(step, job->lanes.count - shape->width);
            pk_vec totals[TILE];
            t.in = in + lane * (how >= PICKED ? job->lanes.in : 1) * size;
            t.out = job->out + (out + lane) * size_of(job->out_type);
            if (packed) {
                pool_packed(op, job, &bytes, &t, how == PACKED ? PACKED_LANES : t.lanes);
                continue;
            }
            if (op == PK_REDUCE_ARGMAX)
                reduce_with_indices(
                    how, job, &t, job->indices + out + lane,
                    plane->index + line * job->lines.index + lane * job->lanes.index, totals);
            else if (how >= RUNS)
                totals[0] = reduce_along_taps(op, how == WIDENED_RUNS, job, &t);
            else if (how == PICKED)
                reduce_picking(op, job, &t, totals);
            else
                reduce_taps(op, how, job, &t, 0, totals);
            if (plain && how != GATHERED && how != WIDENED && how != WIDENED_RUNS)
                store_plain(op, how, job, &t, count, totals);
            else
                finish_any(
                    job, t.out, shape, count,
                    plane->divisor + line * job->lines.divisor + lane * job->lanes.divisor,
                    (pk_vec[]){totals[0], totals[1 % count], totals[2 % count], totals[3 % count]});
        }
    }
}

/* The plan chose the kernel. What is left is its form for the type, and for lines that are shorter
 * than a vector. */
static access access_of(const pk_pool_job *job) {
    bool floats = job->in_type == PK_FLOAT32;
    switch (job->kernel) {
    case PK_POOL_ADJACENT:
        assert(floats && job->lanes.in == 1);
        return job->lanes.count >= PK_LANES ? WHOLE : PART;
    case PK_POOL_WIDENED:
    case PK_POOL_PACKED:
        assert(!floats && job->lanes.in == 1 && job->op <= PK_REDUCE_SUM);
        if (job->kernel == PK_POOL_PACKED && job->lanes.count >= PACKED_LANES)
            return PACKED;
        return job->kernel == PK_POOL_PACKED && PK_FREE_PARTS ? PACKED_PART : WIDENED;
    case PK_POOL_PICKED:
        assert(floats && job->has_slack && job->lanes.in > 0 && job->lanes.in <= PK_LANES);
        return PICKED;
    case PK_POOL_RUNS:
        assert(job->op != PK_REDUCE_ARGMAX);
        return floats ? RUNS : WIDENED_RUNS;
    default:
        return GATHERED;
    }
}

/* The pairs that have a loop of their own, and on which ISAs. The others are gathered. */
/* clang-format off */
#define VARIANTS(X) \
    X(MAX, WHOLE, !PK_FREE_PARTS) X(SUM, WHOLE, !PK_FREE_PARTS) \
    X(POWERS, WHOLE, true) X(ARGMAX, WHOLE, true) \
    X(MAX, PART, PK_LANES > 4) X(SUM, PART, PK_LANES > 4) \
    X(MAX, WIDENED, PK_LANES > 4) X(SUM, WIDENED, true) \
    X(MAX, PACKED, !PK_FREE_PARTS) X(SUM, PACKED, !PK_FREE_PARTS) \
    X(MAX, PACKED_PART, PK_FREE_PARTS) X(SUM, PACKED_PART, PK_FREE_PARTS) \
    X(MAX, PICKED, true) X(SUM, PICKED, true) \
    X(MAX, RUNS, true) X(SUM, RUNS, true) \
    X(POWERS, RUNS, true) X(MAX, WIDENED_RUNS, true) \
    X(SUM, WIDENED_RUNS, true) X(ARGMAX, GATHERED, true)
/* clang-format on */

PK_INLINE pk_pool_loop times(pk_pool_loop step, int64_t count) {
    return (pk_pool_loop){0, step.in * count, step.out * count, step.index * count,
                          step.divisor * count};
}

static tiling tiling_of(const pk_pool_job *job, int64_t lanes, bool may_be_wide) {
    int64_t count = job->lanes.count;
    int64_t vectors = (count - 1) / lanes + 1;
    int64_t wide_work = pk_round_up(vectors, TILE) * job->lines.count;
    bool wide = may_be_wide && count > lanes &&
                wide_work * 8 <= pk_round_up(job->lines.count, TILE) * vectors * 9;
    tiling shape = {pk_min(lanes, count), pk_min(count, wide ? TILE * lanes : lanes),
                    wide ? 1 : pk_min(TILE, job->lines.count)};
    for (int i = 1; i < TILE; i++)
        shape.at[i] = wide ? times(job->lanes, pk_min(i * lanes, count - lanes))
                           : times(job->lines, pk_min(i, shape.height - 1));
    return shape;
}

typedef void plane_kernel(const pk_pool_job *job, const tiling *shape, const pk_pool_loop *plane);

#define DEFINE(op, how, wanted)                                                                    \
    static inline void sweep_##op##_##how(const pk_pool_job *restrict job,                         \
                                          const tiling *restrict shape,                            \
                                          const pk_pool_loop *restrict plane) {                    \
        sweep(PK_REDUCE_##op, how, job, shape, plane);                                             \
    }
VARIANTS(DEFINE)

#define ENTRY(op, how, wanted) [PK_REDUCE_##op][how] = (wanted) ? sweep_##op##_##how : NULL,
static plane_kernel *const sweeps[][WIDENED_RUNS + 1] = {VARIANTS(ENTRY)};

static void sweep_any(const pk_pool_job *job, const tiling *shape, const pk_pool_loop *plane) {
    if (job->op != PK_REDUCE_ARGMAX)
        sweep(job->op, GATHERED, job, shape, plane);
}

void PK_NAME(pk_pool_sweep)(const pk_pool_job *job) {
    assert(is_sound(job));
    access how = access_of(job);
    if (PK_FREE_PARTS && !sweeps[job->op][how] && (how == WHOLE || how == PACKED))
        how = how == WHOLE ? PART : PACKED_PART;
    how = sweeps[job->op][how] ? how : GATHERED;
    plane_kernel *kernel = sweeps[job->op][how] ? sweeps[job->op][how] : sweep_any;
    bool packed = how == PACKED || how == PACKED_PART;
    tiling shape = tiling_of(job, packed ? PACKED_LANES : PK_LANES, how < RUNS);
    shape.height = how < RUNS ? shape.height : 1;
    for (int64_t p = 0; p < job->planes.count; p++) {
        pk_pool_loop plane = times(job->planes, p);
        plane.index += job->first_index;
        kernel(job, &shape, &plane);
    }
}
