#include "kernels/vec/vec.h"

#include "common/integer.h"
#include "kernels/shared/element_inline.h"
#include "kernels/shared/live.h"
#include "kernels/vec/shuffle.h"
#include "kernels/winograd/transforms.h"

#include <math.h>

/* The integer coefficients are constants, so that most products become shifts or vanish. */
PK_INLINE const pk_points *exact_points(int count) {
    static const pk_points sets[] = {
        {.all = {-1}, .powers = {{1}, {1}, {1}, {1}}},
        {.all = {4, -5}, .others = {{-4}, {-1}}, .powers = {{1, 1}, {1, 2}, {1, 4}, {1, 8}}}};
    return &sets[count > 4];
}

/* Moves by that many floats or, in an 8-bit tensor, bytes. */
PK_INLINE float *moved(bool bytes, const float *pointer, int64_t step) {
    return (float *)((const char *)pointer + step * (PK_INTEGERS && bytes ? 1 : 4));
}

PK_INLINE float *stepped(const float *pointer, int64_t step) {
    return (float *)pk_opaque(pointer + step);
}

/* coefficient * x + sum, on inputs and on products. */
PK_INLINE pk_vec add_inputs(float coefficient, pk_vec x, pk_vec sum) {
    if (PK_INTEGERS && coefficient < 0)
        return (pk_vec)((pk_shorts)sum - (pk_shorts)x * (uint16_t)-coefficient);
    if (PK_INTEGERS)
        return (pk_vec)((pk_shorts)x * (uint16_t)coefficient + (pk_shorts)sum);
    return pk_fma(pk_splat(coefficient), x, sum);
}

PK_INLINE pk_vec add_products(float coefficient, pk_vec x, pk_vec sum) {
    if (PK_INTEGERS)
        return (pk_vec)((pk_words)x * (uint32_t)(int)coefficient + (pk_words)sum);
    return pk_fma(pk_splat(coefficient), x, sum);
}

/* The sum of coefficient[t] * x[2 * t] up to `degree`, whose coefficient is 1. */
PK_INLINE pk_vec even_terms(int degree, const float *coefficients, const pk_vec *x) {
    pk_vec sum = x[(int64_t)2 * degree];
    PK_UNROLL
    for (int64_t t = 0; t < degree; t++)
        sum = add_inputs(coefficients[t], x[2 * t], sum);
    return sum;
}

/* Returns the points' energy, in which only the first `long_lanes` lanes count the last point. */
PK_INLINE pk_vec forward_vector(int count, const pk_points *points, const pk_vec *cells, float *to,
                                int64_t step, int64_t long_lanes) {
    int zero = 1 - count % 2;
    int pairs = (count - 1) / 2;
    pk_vec energy = pk_splat(-0.0F);
    if (zero) {
        pk_vec value = even_terms(pairs, points->all, cells);
        pk_store(to, value);
        to = stepped(to, step);
        energy = value * value * pk_splat(points->gains[0]);
    }
    PK_UNROLL
    for (int i = 0; i < pairs; i++) {
        pk_vec even = even_terms(pairs - 1, points->others[i], cells + zero);
        pk_vec odd = even_terms(pairs - 1, points->others[i], cells + zero + 1);
        pk_vec plus = add_inputs(points->powers[1][i], even, odd);
        pk_vec minus = add_inputs(-points->powers[1][i], even, odd);
        pk_store(to, plus);
        to = stepped(to, step);
        pk_store(to, minus);
        to = stepped(to, step);
        energy = pk_fma(pk_fma(plus, plus, minus * minus), pk_splat(points->gains[zero + 2 * i]),
                        energy);
    }
    pk_vec value = even_terms(pairs, points->all, cells + zero);
    pk_store(to, value);
    if (__builtin_expect(long_lanes < PK_LANES, 0))
        value = pk_select(pk_lane_numbers() < (int32_t)pk_max(0, long_lanes), value, pk_zero());
    return pk_fma(value * value, pk_splat(points->gains[count - 1]), energy);
}

/* Where a forward pass stands. */
typedef struct {
    const float *from;
    float *to, *energies;
    int64_t line;
    uint32_t live;
} place;

/* What a forward pass's loops are compiled for. With `edge`, some cells or lanes may not be read.
 */
typedef struct {
    int count;
    bool edge, weighs, widens;
} kind;

/* A vector of words from the tensor's bytes, of which `count` or more exist. */
PK_INLINE pk_vec widened(const pk_pass *pass, const float *from, int64_t count) {
    pk_shorts bytes = count < PK_VEC_BYTES / 2 ? pk_widen_some(from, count) : pk_widen_half(from);
    return (pk_vec)((bytes ^ pass->flip) - pass->zero);
}

PK_INLINE void forward_line(kind loops, const pk_pass *pass, const pk_points *points,
                            const place *at) {
    for (int64_t channel = 0; channel < pass->channels; channel += PK_LANES) {
        pk_part part = pk_first_lanes(pk_min(PK_LANES, pass->channels - channel));
        int64_t bytes = loops.edge ? 2 * (pass->channels - channel) - pass->is_odd : PK_VEC_BYTES;
        pk_vec cells[PK_MAX_POINTS];
        const float *cell = moved(loops.widens, at->from, loops.widens ? 2 * channel : channel);
        PK_UNROLL
        for (int i = 0; i < loops.count; i++) {
            cells[i] = loops.edge && !(at->live >> i & 1) ? pk_zero()
                       : loops.widens                     ? widened(pass, cell, bytes)
                                                          : pk_load_if(loops.edge, cell, part);
            cell = stepped(moved(loops.widens, cell, pass->cells.from), 0);
        }
        pk_vec energy = forward_vector(loops.count, points, cells, at->to + channel, pass->cells.to,
                                       pass->long_channels - channel);
        if (loops.weighs) {
            float *total = at->energies + channel;
            pk_store(total, pk_fma(energy, pk_splat(pass->line_gains[at->line]),
                                   at->line ? pk_load(total) : pk_splat(PK_LEAST_ENERGY)));
        }
    }
}

PK_INLINE uint32_t live_bits(const pk_pass *pass, int64_t turn, int64_t cells) {
    return pk_live_bits(pass->live, pass->moves ? turn * pass->cells.count : 0, cells);
}

/* The turns whose first `cells` cells are all live, with whole vectors. */
PK_INLINE pk_range interior(const pk_pass *pass, int64_t cells) {
    bool stays_in_scratch = PK_INTEGERS && !pass->widens && !pass->finishes;
    if ((pass->channels % PK_LANES && !stays_in_scratch) || pass->is_odd || pass->silent ||
        pass->epilogue.wide_bias || pass->live.end < cells)
        return (pk_range){0, 0};
    if (!pass->moves)
        return (pk_range){0, pass->live.begin > 0 ? 0 : pass->outer.count};
    int64_t end = pass->outer.count;
    while (end > 0 && (end - 1) * pass->cells.count + cells > pass->live.end)
        end--;
    int64_t begin = 0;
    while (begin < end && begin * pass->cells.count < pass->live.begin)
        begin++;
    return (pk_range){begin, end};
}

PK_INLINE pk_range outside(const pk_pass *pass, pk_range inside, int side) {
    return side ? (pk_range){inside.end, pass->outer.count} : (pk_range){0, inside.begin};
}

PK_INLINE void forward_turns(kind loops, const pk_pass *pass, const pk_points *points,
                             pk_range turns) {
    for (int64_t turn = turns.begin; turn < turns.end; turn++) {
        place at = {moved(loops.widens, pass->from, turn * pass->outer.from),
                    pass->to + turn * pass->outer.to,
                    loops.weighs ? pass->energies + turn * pass->energy_step : NULL, 0,
                    loops.edge ? live_bits(pass, turn, loops.count) : 0};
        do {
            forward_line(loops, pass, points, &at);
            at.from = moved(loops.widens, at.from, pass->inner.from);
            at.to += pass->inner.to;
        } while (++at.line < pass->inner.count);
    }
}

PK_INLINE void forward_pass(int count, const pk_pass *given) {
    /* The compiler can see that no store changes these copies. */
    const pk_pass pass = *given;
    const pk_points copy = *given->points;
    const pk_points *points = PK_INTEGERS ? exact_points(count) : &copy;
    pk_range inside = interior(&pass, count);
    bool weighs = !PK_INTEGERS && pass.energies;
    bool widens = PK_INTEGERS && pass.widens;
    if (weighs || widens)
        forward_turns((kind){count, false, !PK_INTEGERS, PK_INTEGERS}, &pass, points, inside);
    else
        forward_turns((kind){count}, &pass, points, inside);
    for (int side = 0; side < 2; side++)
        if (widens)
            forward_turns((kind){count, true, false, true}, &pass, points,
                          outside(&pass, inside, side));
        else
            forward_turns((kind){count, true, weighs}, &pass, points, outside(&pass, inside, side));
}

/* What an inverse line does with its sums: stores them, adds the bias, applies the whole epilogue,
 * or does that for only the live cells and lanes. For integers, TO_OUTPUT rounds to bytes. */
typedef enum { TO_SCRATCH, TO_OUTPUT, TO_CLAMPED, TO_EDGE } ending;

typedef struct {
    const float *from, *residual;
    float *to;
    uint32_t live;
    pk_activation clamp; /* Its bounds are infinite where the epilogue has no clamp. */
    bool narrows;
    pk_narrowing narrowing;
} line;

/* A line with each pair of points replaced by its sum, which the even outputs use, and its
 * difference, which the odd ones use. */
typedef struct {
    pk_vec zero, infinity, folded[2][PK_MAX_PAIRS];
} folds;

PK_INLINE folds fold(int count, const float *from, int64_t step) {
    folds y = {.zero = pk_zero()};
    if (count % 2 == 0) {
        y.zero = pk_load(from);
        from = stepped(from, step);
    }
    PK_UNROLL
    for (int i = 0; i < (count - 1) / 2; i++) {
        pk_vec plus = pk_load(from);
        from = stepped(from, step);
        pk_vec minus = pk_load(from);
        from = stepped(from, step);
        y.folded[0][i] = pk_add_as(PK_INTEGERS, plus, minus);
        y.folded[1][i] = PK_INTEGERS ? add_products(-1, minus, plus) : (pk_vec)(plus - minus);
    }
    y.infinity = pk_load(from);
    if (PK_INTEGERS && count > 1) {
        pk_exact_factors factors = pk_exact_factors_of(count);
        y.folded[0][0] = add_products((float)factors.first_pair, y.folded[0][0], pk_zero());
        y.folded[1][0] = add_products((float)factors.first_pair, y.folded[1][0], pk_zero());
        y.infinity = add_products((float)factors.infinity, y.infinity, pk_zero());
    }
    return y;
}

PK_INLINE pk_vec output_of(int count, const pk_points *points, const folds *y, int j, pk_vec sum) {
    PK_UNROLL
    for (int i = 0; i < (count - 1) / 2; i++)
        if (j == 0)
            sum = pk_add_as(PK_INTEGERS, sum, y->folded[0][i]);
        else
            sum = add_products(points->powers[j][i], y->folded[j % 2][i], sum);
    return sum;
}

/* Divides an integer sum, adds the bias, and scales it if the epilogue has scales. */
PK_INLINE pk_vec recovered(ending end, const pk_pass *pass, int64_t channel, pk_vec sum,
                           pk_vec bias) {
    sum = (pk_vec)((pk_bits)((pk_words)sum * pass->reciprocal) >> pass->shift);
    sum = pk_add_as(true, sum, bias);
    if (end == TO_OUTPUT || pass->epilogue.scales)
        pk_scale_sums(1, 1, PK_BY_LANE, end == TO_EDGE, &pass->epilogue, channel, 0, &sum);
    return sum;
}

/* Stores output j of a line, from that channel on. */
PK_INLINE void store_output(ending end, const pk_pass *pass, const line *at, int64_t channel, int j,
                            float *to, pk_vec sum) {
    int64_t lanes = pk_min(PK_LANES, pass->channels - channel);
    if (PK_INTEGERS && end == TO_EDGE && at->narrows) {
        pk_byte_rows row = {(char *)to, .count = 1, .width = lanes};
        if (PK_FREE_PARTS || lanes < PK_LANES)
            pk_finish_bytes(1, 1, true, false, &at->narrowing, &sum, row);
        else
            pk_finish_bytes(1, 1, false, false, &at->narrowing, &sum, row);
        return;
    }
    pk_tile_place residual = {end != TO_OUTPUT && at->residual
                                  ? at->residual + channel + j * pass->cells.residual
                                  : NULL};
    bool is_int32 = PK_INTEGERS && !pass->epilogue.scales;
    pk_finish(
        (pk_tile_shape){1, 1, end == TO_EDGE ? PK_CUT_LAST : PK_CUT_NONE, 1, pk_first_lanes(lanes)},
        residual, end == TO_OUTPUT || is_int32 ? NULL : &at->clamp, (pk_tile_place){to}, &sum);
}

PK_INLINE void inverse_vector(int count, ending end, const pk_pass *pass, const pk_points *points,
                              const line *at, int64_t channel) {
    enum { MOST_TILE = PK_INTEGERS ? PK_MAX_EXACT_TILE : PK_MAX_TILE };
    folds y = fold(count, at->from + channel, pass->cells.from);
    const float *bias_at = pass->epilogue.bias;
    pk_vec bias = end != TO_SCRATCH && bias_at ? pk_load(bias_at + channel) : pk_zero();
    pk_vec start = PK_INTEGERS ? pk_zero() : end == TO_SCRATCH ? pk_splat(-0.0F) : bias;
    float *to = moved(at->narrows, at->to, channel);
    int most = count == 1 ? 1 : count - 1 < MOST_TILE ? count - 1 : MOST_TILE;
    pk_vec held[MOST_TILE] = {0}; /* A line's bytes are rounded together. */
    bool holds = PK_INTEGERS && end == TO_OUTPUT;
    PK_UNROLL
    for (int j = 0; j < most; j++) {
        bool is_last = j == most - 1 || (j > 0 && j == pass->cells.count - 1);
        pk_vec sum = output_of(count, points, &y, j, start);
        if (j == 0 && count % 2 == 0)
            sum = pk_add_as(PK_INTEGERS, sum, y.zero);
        if (is_last)
            sum = pk_add_as(PK_INTEGERS, sum, y.infinity);
        if (PK_INTEGERS && end != TO_SCRATCH)
            sum = recovered(end, pass, channel, sum, bias);
        if (holds)
            held[j] = sum;
        else if (end == TO_SCRATCH)
            pk_store(to, sum);
        else if (end != TO_EDGE || at->live >> j & 1)
            store_output(end, pass, at, channel, j, to,
                         end == TO_EDGE && pass->silent >> j & 1 ? bias : sum);
        if (is_last)
            break;
        to = holds ? to : stepped(moved(at->narrows, to, pass->cells.to), 0);
    }
    if (holds)
        pk_finish_bytes(most, 1, false, true, &at->narrowing, held,
                        (pk_byte_rows){(char *)to, false, NULL, pass->cells.to, pass->cells.count});
}

PK_INLINE void inverse_turns(int count, ending end, const pk_pass *pass, const pk_points *points,
                             pk_range turns) {
    const pk_activation *given = pass->epilogue.activation;
    line at = {.clamp = {PK_ACT_CLAMP, pk_clamps(given) ? given->min : -INFINITY,
                         pk_clamps(given) ? given->max : INFINITY}};
    at.narrows = PK_INTEGERS && (end == TO_OUTPUT || (end == TO_EDGE && pass->epilogue.narrowing));
    if (at.narrows)
        at.narrowing = *pass->epilogue.narrowing;
    for (int64_t turn = turns.begin; turn < turns.end; turn++) {
        at.from = pass->from + turn * pass->outer.from;
        at.to = moved(at.narrows, pass->to, turn * pass->outer.to);
        at.live = end == TO_EDGE ? live_bits(pass, turn, pass->cells.count) : 0;
        if (end >= TO_CLAMPED && pass->epilogue.residual)
            at.residual = pass->epilogue.residual + turn * pass->outer.residual;
        int64_t left = pass->inner.count;
        do {
            for (int64_t channel = 0; channel < pass->channels; channel += PK_LANES)
                inverse_vector(count, end, pass, points, &at, channel);
            at.from += pass->inner.from;
            at.to = moved(at.narrows, at.to, pass->inner.to);
            at.residual = at.residual ? at.residual + pass->inner.residual : NULL;
        } while (--left > 0);
    }
}

PK_INLINE void inverse_pass(int count, const pk_pass *given) {
    const pk_pass pass = *given;
    const pk_points copy = *given->points;
    const pk_points *points = PK_INTEGERS ? exact_points(count) : &copy;
    if (!pass.finishes) {
        inverse_turns(count, TO_SCRATCH, &pass, points, (pk_range){0, pass.outer.count});
        return;
    }
    pk_range inside = interior(&pass, pass.cells.count);
    if (PK_INTEGERS ? !pass.epilogue.narrowing
                    : pk_clamps(pass.epilogue.activation) || pass.epilogue.residual)
        inverse_turns(count, TO_CLAMPED, &pass, points, inside);
    else
        inverse_turns(count, TO_OUTPUT, &pass, points, inside);
    for (int side = 0; side < 2; side++)
        inverse_turns(count, TO_EDGE, &pass, points, outside(&pass, inside, side));
}

#define DEFINE_PASSES(count)                                                                       \
    static void forward_##count(const pk_pass *pass) {                                             \
        forward_pass(count, pass);                                                                 \
    }                                                                                              \
    static void inverse_##count(const pk_pass *pass) {                                             \
        inverse_pass(count, pass);                                                                 \
    }
#define NAME_PASSES(count) [count] = {forward_##count, inverse_##count},
#if PK_INTEGERS
#define EACH_COUNT(X) X(1) X(3) X(4) X(5) X(6)
#else
#define EACH_COUNT(X) X(1) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(12)
#endif

EACH_COUNT(DEFINE_PASSES)

static const struct {
    void (*forward)(const pk_pass *pass);
    void (*inverse)(const pk_pass *pass);
} passes[PK_MAX_POINTS + 1] = {EACH_COUNT(NAME_PASSES)};

static void forward(const pk_pass *pass) {
    assert(pk_has_points(pass->points->count) && pass->inner.count >= 1);
    passes[pass->points->count].forward(pass);
}

static void inverse(const pk_pass *pass) {
    assert(pk_has_points(pass->points->count) && pass->inner.count >= 1);
    assert(pass->cells.count <= (PK_INTEGERS ? PK_MAX_EXACT_TILE : PK_MAX_TILE));
    assert(pk_is_epilogue(&pass->epilogue, PK_INTEGERS));
    passes[pass->points->count].inverse(pass);
}

const pk_winograd_kernels PK_TYPED(pk_winograd) = {forward, inverse};
