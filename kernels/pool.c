#include "kernels/pool.h"

#include <math.h>

#include "kernels/elementary.h"
#include "kernels/integer.h"
#include "kernels/vec/reduce.h"

enum { TILE = 4, PACKED_LANES = sizeof(pk_bits) };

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

/* TILE vectors of outputs, at these offsets from the first. Spare ones repeat the last. */
typedef struct {
    const char *in;
    char *out;
    int64_t lanes;
    int64_t index, divisor;
    pk_pool_loop at[TILE];
} tile;

typedef uint16_t halves __attribute__((vector_size(sizeof(pk_bits))));
typedef uint32_t words __attribute__((vector_size(sizeof(pk_bits))));

PK_INLINE int64_t size_of(pk_type type) {
    return type == PK_FLOAT32 ? sizeof(float) : 1;
}

/* Signed bytes are pooled as unsigned ones, with this bit flipped. */
PK_INLINE int32_t sign_bit(pk_type type) {
    return type == PK_INT8 ? 0x80 : 0;
}

PK_INLINE bool takes_max(pk_pool_op op) {
    return op == PK_REDUCE_MAX || op == PK_REDUCE_ARGMAX;
}

PK_INLINE pk_vec identity(pk_pool_op op) {
    return pk_splat(takes_max(op) ? -INFINITY : 0);
}

PK_INLINE pk_vec combine(pk_pool_op op, pk_vec total, pk_vec x) {
    if (takes_max(op))
        return pk_max_keeping_nan(total, x);
    return total + x;
}

static __attribute__((noinline)) pk_vec any_power(pk_vec x, float power) {
    x = (pk_vec)pk_magnitude(x);
    if (power == 1)
        return x;
    if (power == 3)
        return x * x * x;
    if (power != 0.5F)
        return pk_pow(x, power);
    for (int lane = 0; lane < PK_LANES; lane++)
        x[lane] = sqrtf(x[lane]);
    return x;
}

PK_INLINE pk_vec term(pk_pool_op op, const pk_pool_job *job, pk_vec x) {
    if (op != PK_REDUCE_POWERS)
        return x;
    if (job->power == 2)
        return x * x;
    return any_power(x, job->power);
}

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
    return __builtin_convertvector(pk_load_widened(from, count) ^ sign_bit(job->in_type), pk_vec);
}

PK_INLINE pk_vec load(access how, const pk_pool_job *job, const char *from, int64_t at,
                      int64_t count) {
    if (how == GATHERED)
        return load_any(job, from + at * size_of(job->in_type), count);
    if (how == WIDENED)
        return __builtin_convertvector(pk_load_widened(from + at, count) ^ sign_bit(job->in_type),
                                       pk_vec);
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
                                   pk_vec *totals) {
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
    int64_t *indices = job->indices + (t->out - job->out) / size_of(job->out_type);
    for (int i = 0; i < TILE; i++) {
        int64_t *to = indices + t->at[i].out;
        int64_t index = t->index + t->at[i].index;
        int64_t step = job->lanes.index;
        for (int64_t lane = 0, lanes = t->lanes; lane < lanes; lane++, index += step)
            to[lane] = index + job->index_at[best[i][lane]];
    }
}

/* What an 8-bit input's total holds when all its taps stand for 0. */
PK_INLINE float total_of_zeros(const pk_pool_job *job) {
    int64_t terms = takes_max(job->op) ? 1 : job->taps * job->run;
    return (float)((job->in_zero_point + sign_bit(job->in_type)) * terms);
}

/* The output's byte, in the low bits of each lane. */
PK_INLINE pk_bits quantize(const pk_pool_job *job, pk_vec x) {
    float lowest = (float)(-sign_bit(job->out_type) - job->finish.zero_point);
    x = pk_at_most(pk_at_least(x, pk_splat(lowest)), pk_splat(lowest + 255));
    return (pk_bits)(x + PK_ROUNDER) + job->finish.zero_point;
}

PK_INLINE pk_vec divide(const pk_pool_job *job, pk_vec total, int64_t at) {
    const pk_pool_finish *finish = &job->finish;
    if (!finish->divisors && finish->divisor == 1)
        return total;
    if (!finish->divisors)
        return total / finish->divisor;
    const float *each = finish->divisors + at;
    return total / ((job->lanes.divisor ? pk_load(each) : pk_splat(*each)) * finish->divisor);
}

PK_INLINE bool is_plain(const pk_pool_job *job) {
    return job->in_type == PK_FLOAT32 && job->out_type == PK_FLOAT32 && job->finish.root == 1;
}

PK_INLINE void store_floats(const tile *t, int i, pk_vec x) {
    float *to = (float *)t->out + t->at[i].out;
    pk_store_if(t->lanes < PK_LANES, to, x, pk_first_lanes(t->lanes));
}

static __attribute__((noinline)) void finish_any(const pk_pool_job *job, const tile *t, int count,
                                                 const pk_vec *totals) {
    for (int i = 0; i < count; i++) {
        pk_vec x = totals[i];
        if (job->in_type != PK_FLOAT32)
            x -= total_of_zeros(job);
        x = divide(job, x * job->finish.scale, t->divisor + t->at[i].divisor);
        if (job->finish.root != 1)
            x = any_power(x, job->finish.root);
        if (job->out_type == PK_FLOAT32)
            store_floats(t, i, x);
        else
            pk_store_narrowed(t->out + t->at[i].out, quantize(job, x), t->lanes);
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

PK_INLINE void pool_tile(pk_pool_op op, access how, bool plain, const pk_pool_job *job,
                         const tile *t) {
    int count = how >= RUNS ? 1 : TILE;
    pk_vec totals[TILE];
    if (how == PACKED || how == PACKED_PART) {
        pool_packed(op, job, t, how == PACKED ? PACKED_LANES : t->lanes);
        return;
    }
    if (op == PK_REDUCE_ARGMAX)
        reduce_with_indices(how, job, t, totals);
    else if (how >= RUNS)
        totals[0] = reduce_and_fold(op, how == WIDENED_RUNS, job, t);
    else if (how == PICKED)
        reduce_picking(op, job, t, totals);
    else
        reduce_taps(op, how, job, t, 0, totals);
    if (!plain) {
        tile copy = *t;
        pk_vec spilled[TILE];
        memcpy(spilled, totals, (size_t)count * sizeof *totals);
        finish_any(job, &copy, count, spilled);
        return;
    }
    PK_UNROLL
    for (int i = 0; i < count; i++)
        store_floats(t, i,
                     takes_max(op) ? totals[i]
                                   : divide(job, totals[i], t->divisor + t->at[i].divisor));
}

PK_INLINE pk_pool_loop times(pk_pool_loop step, int64_t count) {
    return (pk_pool_loop){0, step.in * count, step.out * count, step.index * count,
                          step.divisor * count};
}

/* Whether a tile's vectors should lie side by side in one line, and not in adjacent lines. */
PK_INLINE bool suits_wide_tiles(const pk_pool_job *job, int64_t lanes) {
    int64_t vectors = pk_ceil_div(job->lanes.count, lanes);
    return job->lanes.count >= TILE * lanes &&
           pk_round_up(vectors, TILE) * job->lines.count * 8 <=
               pk_round_up(job->lines.count, TILE) * vectors * 9;
}

/* A line's last tile overlaps the one before, so that only short lines need partial vectors. */
PK_INLINE void sweep(pk_pool_op op, access how, const pk_pool_job *given) {
    const pk_pool_job job = *given;
    bool plain = how < PACKED || how > PACKED_PART ? is_plain(&job) : false;
    int64_t lanes = how == PACKED || how == PACKED_PART ? PACKED_LANES : PK_LANES;
    bool wide = how < RUNS && suits_wide_tiles(&job, lanes);
    int64_t width = pk_min(job.lanes.count, wide ? TILE * lanes : lanes);
    int64_t height = wide || how >= RUNS ? 1 : pk_min(TILE, job.lines.count);
    tile t = {.lanes = how == WHOLE || how == PACKED ? lanes : pk_min(lanes, width)};
    PK_UNROLL
    for (int i = 0; i < TILE; i++)
        t.at[i] = wide ? times(job.lanes, i * lanes) : times(job.lines, pk_min(i, height - 1));
    for (int64_t plane = 0; plane < job.planes.count; plane++)
        for (int64_t line = 0; line < job.lines.count; line += height)
            for (int64_t lane = 0; lane < job.lanes.count; lane += width) {
                pk_pool_loop a = times(job.planes, plane);
                pk_pool_loop b = times(job.lines, pk_min(line, job.lines.count - height));
                pk_pool_loop c = times(job.lanes, pk_min(lane, job.lanes.count - width));
                t.in = job.in + (a.in + b.in + c.in) * size_of(job.in_type);
                t.out = job.out + (a.out + b.out + c.out) * size_of(job.out_type);
                t.index = job.first_index + a.index + b.index + c.index;
                t.divisor = a.divisor + b.divisor + c.divisor;
                pool_tile(op, how, plain, &job, &t);
            }
}

/* Windows with no tap. */
static void fill(const pk_pool_job *job) {
    tile t = {0};
    pk_vec empty = identity(job->op);
    for (int64_t plane = 0; plane < job->planes.count; plane++)
        for (int64_t line = 0; line < job->lines.count; line++)
            for (int64_t lane = 0; lane < job->lanes.count; lane += PK_LANES) {
                int64_t at = plane * job->planes.out + line * job->lines.out + lane;
                t.out = job->out + at * size_of(job->out_type);
                t.lanes = pk_min(PK_LANES, job->lanes.count - lane);
                if (job->out_type == PK_FLOAT32)
                    store_floats(&t, 0, empty);
                else
                    pk_store_narrowed(t.out, quantize(job, empty), t.lanes);
                for (int64_t i = 0; job->op == PK_REDUCE_ARGMAX && i < t.lanes; i++)
                    job->indices[at + i] = -1;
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
    X(MAX, WIDENED) X(MAX, PACKED) X(MAX, PACKED_PART) X(MAX, PICKED) X(MAX, GATHERED)             \
        X(MAX, RUNS) X(MAX, WIDENED_RUNS) X(SUM, WHOLE) X(SUM, PART) X(SUM, WIDENED)               \
            X(SUM, PACKED) X(SUM, PACKED_PART) X(SUM, PICKED) X(SUM, GATHERED) X(SUM, RUNS)        \
                X(SUM, WIDENED_RUNS) X(POWERS, WHOLE) X(POWERS, GATHERED) X(POWERS, RUNS)          \
                    X(ARGMAX, WHOLE) X(ARGMAX, GATHERED)

#define DEFINE(op, how)                                                                            \
    static void sweep_##op##_##how(const pk_pool_job *job) {                                       \
        if ((how) != PACKED_PART || PK_FREE_PARTS)                                                 \
            sweep(PK_REDUCE_##op, how, job);                                                       \
    }
VARIANTS(DEFINE)

#define ENTRY(op, how) [PK_REDUCE_##op][how] = sweep_##op##_##how,
static void (*const sweeps[][WIDENED_RUNS + 1])(const pk_pool_job *) = {VARIANTS(ENTRY)};

static void run(const pk_pool_job *job) {
    access how = choose_access(job);
    if (job->taps == 0)
        fill(job);
    else
        sweeps[job->op][sweeps[job->op][how] ? how : GATHERED](job);
}

const pk_pool_kernels PK_NAME(pk_pool) = {.run = run};
