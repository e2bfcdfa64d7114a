/* Pooling each output from its own list of taps. */
#include "kernels/pool_tile.h"

enum { PACKED_LANES = sizeof(pk_bits) };

/* How the taps of a vector of outputs reach its lanes. */
typedef enum {
    WHOLE,   /* adjacent floats */
    PART,    /* the same, fewer than a vector */
    WIDENED, /* adjacent bytes, as floats */
    PACKED,  /* adjacent bytes, four to a lane */
    PACKED_PART,
    PICKED, /* floats a short step apart: all are pooled, and the wanted ones picked */
    GATHERED,
    RUNS, /* vectors run along each output's own taps, and are then folded */
    WIDENED_RUNS
} access;

/* A tile, at its place. */
typedef struct {
    const char *in;
    char *out;
    int64_t lanes;
    const pk_pool_loop *at;
} tile;

typedef uint16_t halves __attribute__((vector_size(sizeof(pk_bits))));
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
    return load_bytes(job, from, count);
}

PK_INLINE pk_vec load(access how, const pk_pool_job *job, const char *from, int64_t at,
                      int64_t count) {
    if (how == GATHERED)
        return load_any(job, from + at * size_of(job->in_type), count);
    if (how == WIDENED)
        return load_bytes(job, from + at, count);
    return pk_load_if(how == PART, (const float *)from + at, pk_first_lanes(count));
}

/* The totals of the outputs whose taps lie `skip` elements further on. */
PK_INLINE void reduce_taps(pk_pool_op op, access how, const pk_pool_job *job, const tile *t,
                           int64_t skip, pk_vec *totals) {
    int64_t size = size_of(how == GATHERED || how == WIDENED ? job->in_type : PK_FLOAT32);
    const char *from = t->in + skip * size;
    PK_UNROLL
    for (int i = 0; i < TILE; i++)
        totals[i] = term(op, job, load(how, job, from, t->at[i].in, t->lanes));
    for (int64_t tap = 1; tap < job->taps; tap++) {
        const char *next = from + job->tap_at[tap] * size;
        PK_UNROLL
        for (int i = 0; i < TILE; i++)
            totals[i] =
                combine(op, totals[i], term(op, job, load(how, job, next, t->at[i].in, t->lanes)));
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

/* Lane i of the result is the total of vectors[i]. */
PK_INLINE pk_vec fold(pk_pool_op op, pk_vec *vectors) {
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
                pk_vec x = load(widened ? WIDENED : WHOLE, job, from, at[i], PK_LANES);
                sums[i] = combine(op, sums[i], term(op, job, x));
            }
        }
        if (whole == job->run)
            continue;
        PK_UNROLL
        for (int i = 0; i < TILE; i++) {
            pk_vec x = load(widened ? WIDENED : PART, job, from, at[i], job->run - whole);
            sums[i] = combine(op, sums[i], pk_select(in_tail, term(op, job, x), identity(op)));
        }
    }
    PK_UNROLL
    for (int i = 0; i < TILE; i++)
        totals[i] = sums[i];
}

PK_INLINE pk_vec reduce_and_fold(pk_pool_op op, bool widened, const pk_pool_job *job,
                                 const tile *t) {
    pk_vec partial[PK_LANES];
    for (int64_t first = 0; first < PK_LANES; first += TILE)
        if (first < t->lanes)
            reduce_runs(op, widened, job, t, first, partial + first);
        else
            for (int i = 0; i < TILE; i++)
                partial[first + i] = pk_zero();
    return fold(op, partial);
}

PK_INLINE void reduce_with_indices(access how, const pk_pool_job *job, const tile *t,
                                   int64_t *indices, int64_t first, pk_vec *totals) {
    pk_bits best[TILE] = {{0}};
    PK_UNROLL
    for (int i = 0; i < TILE; i++)
        totals[i] = identity(PK_REDUCE_MAX);
    for (int32_t tap = 0; tap < job->taps; tap++) {
        PK_UNROLL
        for (int i = 0; i < TILE; i++) {
            pk_vec x = load(how, job, t->in, job->tap_at[tap] + t->at[i].in, t->lanes);
            pk_bits better = ~(x <= totals[i]) & ~pk_is_nan(totals[i]);
            totals[i] = pk_select(better, x, totals[i]);
            best[i] = pk_max_bits(best[i], better & tap);
        }
    }

    for (int i = 0; i < TILE; i++) {
        int64_t *to = indices + t->at[i].out;
        int64_t index = first + t->at[i].index;
        int64_t step = job->lanes.index;
        for (int64_t lane = 0, lanes = t->lanes; lane < lanes; lane++, index += step)
            to[lane] = index + job->index_at[best[i][lane]];
    }
}

/* Requantizes the totals of bytes 0 and 2 of each lane, and of bytes 1 and 3. */
PK_INLINE pk_bits finish_packed(const pk_pool_job *job, words even, words odd) {
    words totals[] = {even & 0xFFFF, odd & 0xFFFF, even >> 16, odd >> 16};
    words bytes = {0};
    PK_UNROLL
    for (int byte = 0; byte < 4; byte++) {
        pk_vec x = __builtin_convertvector((pk_bits)totals[byte], pk_vec) - total_of_zeros(job);
        bytes |= ((words)quantize(job, x * job->finish.scale / job->finish.divisor) & 0xFF)
                 << 8 * byte;
    }
    return (pk_bits)bytes;
}

PK_INLINE void pool_packed(pk_pool_op op, const pk_pool_job *job, const tile *t, int64_t count) {
    pk_bits flip = (pk_bits)((words){0} + 0x01010101U * (uint32_t)sign_bit(job->in_type));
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
        pk_bits bytes = totals[i] ^ flip;
        if (op == PK_REDUCE_SUM)
            bytes = finish_packed(job, (words)((halves)totals[i] - (odd[i] << 8)), (words)odd[i]);
        else if (pk_pool_requantizes(job))
            bytes =
                finish_packed(job, (words)totals[i] & 0xFF00FF, (words)((halves)totals[i] >> 8));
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
        PK_NAME(pk_pool_finish)
        (job, totals[i], divisor, out + shape->at[i].out * size_of(job->out_type), shape->lanes);
    }
}

PK_INLINE void store_plain(pk_pool_op op, access how, const pk_pool_job *job, const tile *t,
                           int count, pk_vec *totals) {
    PK_UNROLL
    for (int i = 0; i < count; i++)
        if (!takes_max(op) && job->finish.divisor != 1)
            totals[i] /= job->finish.divisor;
    PK_UNROLL
    for (int i = 0; i < count; i++)
        pk_store_if(how != WHOLE && t->lanes < PK_LANES, (float *)t->out + t->at[i].out, totals[i],
                    pk_first_lanes(t->lanes));
}

/* One plane, whose offsets are in `plane`. */
PK_INLINE void sweep(pk_pool_op op, access how, const pk_pool_job *restrict job,
                     const tiling *restrict shape, const pk_pool_loop *restrict plane) {
    bool packed = how == PACKED || how == PACKED_PART;
    bool floats = how == WHOLE || how == PART || how == PICKED || how == RUNS;
    bool plain = is_plain(job);
    int64_t size = floats ? (int64_t)sizeof(float) : how == GATHERED ? size_of(job->in_type) : 1;
    int count = how >= RUNS ? 1 : TILE;
    pk_pool_loop at[TILE] = {shape->at[0], shape->at[1], shape->at[2], shape->at[3]};
    at[0] = (pk_pool_loop){0};
    tile t = {.lanes = how == WHOLE ? PK_LANES : shape->lanes, .at = at};
    for (int64_t next = 0; next < job->lines.count; next += shape->height) {
        int64_t line = pk_min(next, job->lines.count - shape->height);
        const char *in = job->in + (plane->in + line * job->lines.in) * size;
        int64_t out = plane->out + line * job->lines.out;
        for (int64_t step = 0; step < job->lanes.count; step += shape->width) {
            int64_t lane = pk_min(step, job->lanes.count - shape->width);
            pk_vec totals[TILE];
            t.in = in + lane * (how >= PICKED ? job->lanes.in : 1) * size;
            t.out = job->out + (out + lane) * (packed ? 1 : size_of(job->out_type));
            if (packed) {
                pool_packed(op, job, &t, how == PACKED ? PACKED_LANES : t.lanes);
                continue;
            }
            if (op == PK_REDUCE_ARGMAX)
                reduce_with_indices(
                    how, job, &t, job->indices + out + lane,
                    plane->index + line * job->lines.index + lane * job->lanes.index, totals);
            else if (how >= RUNS)
                totals[0] = reduce_and_fold(op, how == WIDENED_RUNS, job, &t);
            else if (how == PICKED)
                reduce_picking(op, job, &t, totals);
            else
                reduce_taps(op, how, job, &t, 0, totals);
            if (plain)
                store_plain(op, how, job, &t, count, totals);
            else
                finish_any(
                    job, t.out, shape, count,
                    plane->divisor + line * job->lines.divisor + lane * job->lanes.divisor,
                    (pk_vec[]){totals[0], totals[1 % count], totals[2 % count], totals[3 % count]});
        }
    }
}

static access choose_access(const pk_pool_job *job) {
    bool floats = job->in_type == PK_FLOAT32;
    if (job->run > 1)
        return floats ? RUNS : WIDENED_RUNS;
    if (job->lanes.in != 1)
        return job->has_slack && floats && job->lanes.in <= PK_LANES ? PICKED : GATHERED;
    if (floats)
        return job->lanes.count >= PK_LANES ? WHOLE : PART;
    if (job->out_type == PK_FLOAT32)
        return WIDENED;
    if (job->lanes.count >= PACKED_LANES)
        return PACKED;
    return PK_FREE_PARTS ? PACKED_PART : WIDENED;
}

/* Each pair that deserves a loop of its own. The rest gather. */
#define VARIANTS(X)                                                                                \
    X(MAX, WHOLE)                                                                                  \
    X(MAX, PART)                                                                                   \
    X(MAX, WIDENED)                                                                                \
    X(MAX, PACKED)                                                                                 \
    X(MAX, PACKED_PART)                                                                            \
    X(MAX, PICKED)                                                                                 \
    X(MAX, GATHERED)                                                                               \
    X(MAX, RUNS)                                                                                   \
    X(MAX, WIDENED_RUNS) X(SUM, WHOLE) X(SUM, PART) X(SUM, WIDENED) X(SUM, PACKED)                 \
        X(SUM, PACKED_PART) X(SUM, PICKED) X(SUM, GATHERED) X(SUM, RUNS) X(SUM, WIDENED_RUNS)      \
            X(POWERS, WHOLE) X(POWERS, GATHERED) X(POWERS, RUNS) X(ARGMAX, WHOLE)                  \
                X(ARGMAX, GATHERED)

typedef void plane_kernel(const pk_pool_job *job, const tiling *shape, const pk_pool_loop *plane);

#define DEFINE(op, how)                                                                            \
    static void sweep_##op##_##how(const pk_pool_job *restrict job, const tiling *restrict shape,  \
                                   const pk_pool_loop *restrict plane) {                           \
        if ((how) != PACKED_PART || PK_FREE_PARTS)                                                 \
            sweep(PK_REDUCE_##op, how, job, shape, plane);                                         \
    }
VARIANTS(DEFINE)

#define ENTRY(op, how) [PK_REDUCE_##op][how] = sweep_##op##_##how,
static plane_kernel *const sweeps[][WIDENED_RUNS + 1] = {VARIANTS(ENTRY)};

void PK_NAME(pk_pool_sweep)(const pk_pool_job *job) {
    access how = choose_access(job);
    how = sweeps[job->op][how] ? how : GATHERED;
    bool packed = how == PACKED || how == PACKED_PART;
    tiling shape = PK_NAME(pk_pool_tiling)(job, packed ? PACKED_LANES : PK_LANES, how < RUNS);
    shape.height = how < RUNS ? shape.height : 1;
    for (int64_t p = 0; p < job->planes.count; p++) {
        pk_pool_loop plane = times(job->planes, p);
        plane.index += job->first_index;
        sweeps[job->op][how](job, &shape, &plane);
    }
}
