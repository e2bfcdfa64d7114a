#include "kernels/vec/vec.h"

#include "common/integer.h"
#include "kernels/shared/epilogue_inline.h"
#include "kernels/shared/live.h"
#include "kernels/vec/shuffle.h"
#include "kernels/winograd/transforms.h"

#include <math.h>

PK_INLINE float *stepped(const float *pointer, int64_t step) {
    return (float *)pk_opaque(pointer + step);
}

/* The sum of coefficient[t] * x[2 * t] up to `degree`, whose coefficient is 1. */
PK_INLINE pk_vec even_terms(int degree, const float *coefficients, const pk_vec *x) {
    pk_vec sum = x[(int64_t)2 * degree];
    PK_UNROLL
    for (int64_t t = 0; t < degree; t++)
        sum = pk_fma(pk_splat(coefficients[t]), x[2 * t], sum);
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
        pk_vec point = pk_splat(points->powers[1][i]);
        pk_vec plus = pk_fma(point, even, odd);
        pk_vec minus = pk_fma(-point, even, odd);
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

/* Transforms one line. With `edge`, some cells or lanes may not be read. */
PK_INLINE void forward_line(int count, bool edge, bool weighs, const pk_pass *pass,
                            const pk_points *points, const place *at) {
    for (int64_t channel = 0; channel < pass->channels; channel += PK_LANES) {
        pk_part part = pk_first_lanes(pk_min(PK_LANES, pass->channels - channel));
        pk_vec cells[PK_MAX_POINTS];
        const float *cell = at->from + channel;
        PK_UNROLL
        for (int i = 0; i < count; i++) {
            cells[i] = !edge || at->live >> i & 1 ? pk_load_if(edge, cell, part) : pk_zero();
            cell = stepped(cell, pass->cells.from);
        }
        pk_vec energy = forward_vector(count, points, cells, at->to + channel, pass->cells.to,
                                       pass->long_channels - channel);
        if (weighs) {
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
    if (pass->channels % PK_LANES || pass->silent || pass->live.end < cells)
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

PK_INLINE void forward_turns(int count, bool edge, bool weighs, const pk_pass *pass,
                             const pk_points *points, pk_range turns) {
    for (int64_t turn = turns.begin; turn < turns.end; turn++) {
        place at = {pass->from + turn * pass->outer.from, pass->to + turn * pass->outer.to,
                    weighs ? pass->energies + turn * pass->energy_step : NULL, 0,
                    edge ? live_bits(pass, turn, count) : 0};
        do {
            forward_line(count, edge, weighs, pass, points, &at);
            at.from += pass->inner.from;
            at.to += pass->inner.to;
        } while (++at.line < pass->inner.count);
    }
}

PK_INLINE void forward_pass(int count, const pk_pass *given) {
    /* The compiler can see that no store changes these copies. */
    const pk_pass pass = *given;
    const pk_points points = *given->points;
    pk_range inside = interior(&pass, count);
    if (pass.energies)
        forward_turns(count, false, true, &pass, &points, inside);
    else
        forward_turns(count, false, false, &pass, &points, inside);
    for (int side = 0; side < 2; side++)
        forward_turns(count, true, pass.energies != NULL, &pass, &points,
                      outside(&pass, inside, side));
}

/* What an inverse line does with its sums: stores them, adds the bias, applies the whole epilogue,
 * or does that for only the live cells and lanes. */
typedef enum { TO_SCRATCH, TO_OUTPUT, TO_CLAMPED, TO_EDGE } ending;

typedef struct {
    const float *from, *residual;
    float *to;
    uint32_t live;
    pk_activation clamp; /* Its bounds are infinite where the epilogue has no clamp. */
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
        y.folded[0][i] = plus + minus;
        y.folded[1][i] = plus - minus;
    }
    y.infinity = pk_load(from);
    return y;
}

PK_INLINE pk_vec output_of(int count, const pk_points *points, const folds *y, int j, pk_vec sum) {
    PK_UNROLL
    for (int i = 0; i < (count - 1) / 2; i++)
        if (j == 0)
            sum += y->folded[0][i];
        else
            sum = pk_fma(pk_splat(points->powers[j][i]), y->folded[j % 2][i], sum);
    return sum;
}

PK_INLINE void inverse_vector(int count, ending end, const pk_pass *pass, const pk_points *points,
                              const line *at, int64_t channel) {
    folds y = fold(count, at->from + channel, pass->cells.from);
    pk_part part = pk_first_lanes(pk_min(PK_LANES, pass->channels - channel));
    const float *bias_at = pass->epilogue.bias;
    pk_vec bias = end != TO_SCRATCH && bias_at ? pk_load(bias_at + channel) : pk_zero();
    float *to = at->to + channel;
    int most = count == 1 ? 1 : count - 1 < PK_MAX_TILE ? count - 1 : PK_MAX_TILE;
    PK_UNROLL
    for (int j = 0; j < most; j++) {
        bool is_last = j == most - 1 || (j > 0 && j == pass->cells.count - 1);
        pk_vec sum = output_of(count, points, &y, j, end == TO_SCRATCH ? pk_splat(-0.0F) : bias);
        if (j == 0 && count % 2 == 0)
            sum += y.zero;
        if (is_last)
            sum += y.infinity;
        if (end == TO_SCRATCH) {
            pk_store(to, sum);
        } else if (end != TO_EDGE || at->live >> j & 1) {
            if (end == TO_EDGE && pass->silent >> j & 1)
                sum = bias;
            pk_tile_place residual = {end != TO_OUTPUT && at->residual
                                          ? at->residual + channel + j * pass->cells.residual
                                          : NULL};
            pk_finish((pk_tile_shape){1, 1, end == TO_EDGE ? PK_CUT_LAST : PK_CUT_NONE, 1, part},
                      residual, end == TO_OUTPUT ? NULL : &at->clamp, (pk_tile_place){to}, &sum);
        }
        if (is_last)
            break;
        to = stepped(to, pass->cells.to);
    }
}

PK_INLINE void inverse_turns(int count, ending end, const pk_pass *pass, const pk_points *points,
                             pk_range turns) {
    const pk_activation *given = pass->epilogue.activation;
    line at = {.clamp = {PK_ACT_CLAMP, pk_clamps(given) ? given->min : -INFINITY,
                         pk_clamps(given) ? given->max : INFINITY}};
    for (int64_t turn = turns.begin; turn < turns.end; turn++) {
        at.from = pass->from + turn * pass->outer.from;
        at.to = pass->to + turn * pass->outer.to;
        at.live = end == TO_EDGE ? live_bits(pass, turn, pass->cells.count) : 0;
        if (end >= TO_CLAMPED && pass->epilogue.residual)
            at.residual = pass->epilogue.residual + turn * pass->outer.residual;
        int64_t left = pass->inner.count;
        do {
            for (int64_t channel = 0; channel < pass->channels; channel += PK_LANES)
                inverse_vector(count, end, pass, points, &at, channel);
            at.from += pass->inner.from;
            at.to += pass->inner.to;
            at.residual = at.residual ? at.residual + pass->inner.residual : NULL;
        } while (--left > 0);
    }
}

PK_INLINE void inverse_pass(int count, const pk_pass *given) {
    const pk_pass pass = *given;
    const pk_points points = *given->points;
    if (!pass.finishes) {
        inverse_turns(count, TO_SCRATCH, &pass, &points, (pk_range){0, pass.outer.count});
        return;
    }
    pk_range inside = interior(&pass, pass.cells.count);
    if (pk_clamps(pass.epilogue.activation) || pass.epilogue.residual)
        inverse_turns(count, TO_CLAMPED, &pass, &points, inside);
    else
        inverse_turns(count, TO_OUTPUT, &pass, &points, inside);
    for (int side = 0; side < 2; side++)
        inverse_turns(count, TO_EDGE, &pass, &points, outside(&pass, inside, side));
}

#define DEFINE_PASSES(count)                                                                       \
    static void forward_##count(const pk_pass *pass) {                                             \
        forward_pass(count, pass);                                                                 \
    }                                                                                              \
    static void inverse_##count(const pk_pass *pass) {                                             \
        inverse_pass(count, pass);                                                                 \
    }
#define NAME_PASSES(count) [count] = {forward_##count, inverse_##count},
#define EACH_COUNT(X) X(1) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(12)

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
    assert(pass->cells.count <= PK_MAX_TILE && pk_is_epilogue(&pass->epilogue, false));
    passes[pass->points->count].inverse(pass);
}

const pk_winograd_kernels PK_NAME(pk_winograd) = {forward, inverse};
